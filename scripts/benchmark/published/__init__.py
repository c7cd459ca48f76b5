"""scripts/bench published: t5-small beside Transformers and CTranslate2, and NLLB-600M's shape."""
