"""scripts/bench translate: onmt-translate beside CTranslate2 and OpenNMT-py."""
