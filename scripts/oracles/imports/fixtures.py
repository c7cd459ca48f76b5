"""Writes tiny models from made-up text, and their toolkits' answers, for the C++ tests."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch

from oracles.imports.marian import Marian
from oracles.imports.marian_npz import NPZ_VARIANTS, marian_translations, train_marian
from oracles.imports.opennmt_py import OpennmtPy, prepare
from oracles.imports.peer import Pair, Peer
from oracles.imports.recorded import Recorded, eole_model
from oracles.toy_models import make_pairs

FOLDER = Path("tests/fixtures/import")
SIZE = 18
LENGTH = 6
TRANSFORMER = (
    "-encoder_type transformer -decoder_type transformer -layers 1 -hidden_size 8 -word_vec_size 8 "
    "-heads 2 -transformer_ff 12 -self_attn_type scaled-dot -max_relative_positions 2 "
    "-pos_ffn_activation_fn gated-gelu -add_qkvbias -share_vocab -share_embeddings"
)
RNN = (
    "-encoder_type brnn -layers 1 -hidden_size 6 -src_word_vec_size 4 -tgt_word_vec_size 5 -bridge "
    "-save_format safetensors"
)


def record(peer: Peer, pair: Pair) -> dict[str, Any]:
    ids = peer.ids(pair)
    logits = [round(logit, 5) for logit in peer.logits(ids).flatten().tolist()]
    return {"pair": pair, "ids": ids, "logits": logits}


def write_fixtures(scratch: Path) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "opennmt-py").mkdir(parents=True)
    pairs = make_pairs(300, seed=1)
    pair = ("kalo mipé x", "MIPÉ KALO")
    expected = {}

    folder = scratch / "opennmt-py"
    prepare(folder, pairs, SIZE)
    for name, coding, flags in [("transformer", "tags", TRANSFORMER), ("rnn", "bpe", RNN)]:
        peer = OpennmtPy(folder, name, coding, flags)
        expected[f"opennmt-py/{peer.path.name}"] = record(peer, pair)
    for path in [*folder.glob("*_step_2.*"), folder / "src.spm", folder / "merges.txt"]:
        shutil.copy(path, FOLDER / "opennmt-py")

    # A table of sinusoids would take 160 KB, so these have none.
    early = "-layers 1 -rnn_size 6 -word_vec_size 4"
    for name, toolkit, options in [
        ("first", "1", early),
        ("second", "2", early),
        ("eole", "eole", eole_model(layers=1, positions="Rotary")),
    ]:
        recorded = Recorded(folder, name, toolkit, options, [pair])
        if toolkit == "eole":
            shutil.copytree(recorded.path, FOLDER / name, ignore=shutil.ignore_patterns("*.pt"))
        else:
            shutil.copy(recorded.path, FOLDER / "opennmt-py")
        expected[name if toolkit == "eole" else f"opennmt-py/{recorded.path.name}"] = record(
            recorded, pair
        )
    shutil.copy(folder / "tgt.spm", FOLDER / "opennmt-py")
    path = train_marian(FOLDER / "marian-npz", pairs, NPZ_VARIANTS[0], width=8, layers=1)
    text, score = marian_translations(path, [pair[0]])[0]
    expected["marian-npz"] = {"line": pair[0], "text": text, "score": score}

    tagged = (f">>nld<< {pair[0]}", pair[1])
    torch.manual_seed(0)
    separate = Marian(
        FOLDER / "marian-separate",
        pairs,
        SIZE,
        form="older",
        width=8,
        layers=1,
        share_encoder_decoder_embeddings=False,
    )
    expected[separate.path.name] = record(separate, tagged)
    # Weights are drawn until the source's end token wins some attention, which the test needs.
    while True:
        shutil.rmtree(FOLDER / "marian-joint", ignore_errors=True)
        joint = Marian(FOLDER / "marian-joint", pairs, SIZE, width=8, layers=1)
        greedy = {"line": tagged[0], **joint.translate(tagged[0], LENGTH)}
        if greedy.pop("attends_to_end") and len(set(greedy["tokens"]) - {"<unk>"}) > 1:
            break
    expected[joint.path.name] = {**record(joint, tagged), "greedy": greedy}
    for path in FOLDER.glob("*/generation_config.json"):
        path.unlink()

    entries = ",\n".join(f"{json.dumps(key)}: {json.dumps(each)}" for key, each in expected.items())
    (FOLDER / "expected.json").write_text(f"{{\n{entries}\n}}\n")
    print(f"Wrote {FOLDER}")
