"""Converts our checkpoint and serves it. Arguments: it, its CTranslate2 export, and the threads."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

import torch
from onmt.inference_engine import InferenceEnginePY
from onmt.opts import translate_opts
from onmt.utils.parse import ArgumentParser
from oracles.models import build, our_parts
from safetensors import safe_open

from benchmark.translate.peer import MAX_LENGTH, Sentences, serve

# Our options that OpenNMT-py has no flag for. A model that needs them fails the count of weights.
OURS_ALONE = ("norm_position", "generator_bias", "add_final_linear_bias")


def flags_of(options: dict[str, Any]) -> str:
    words = ["-self_attn_type scaled-dot", f"-word_vec_size {options['hidden_size']}"]
    if options["share_embeddings"]:
        words.append("-share_vocab")
    for key, value in options.items():
        if key not in OURS_ALONE and value is not False:
            words.append(f"-{key}" if value is True else f"-{key} {value}")
    return " ".join(words)


def convert(checkpoint: str, output: Path) -> None:
    with safe_open(checkpoint, "pt") as file:
        metadata = file.metadata()
        names = file.keys()
        ours = {name[6:]: file.get_tensor(name) for name in names if name.startswith("model.")}
    vocabulary = json.loads(metadata["vocabulary"])
    source, target = vocabulary["src"], vocabulary.get("tgt", vocabulary["src"])
    options, model = build(
        flags_of(json.loads(metadata["model"])), source["tokens"], target["tokens"]
    )
    theirs = dict(our_parts(options, {name: p.data for name, p in model.named_parameters()}))
    if theirs.keys() != ours.keys():
        sys.exit(f"error: OpenNMT-py cannot run this model: {sorted(theirs.keys() ^ ours.keys())}")
    for name, parts in theirs.items():
        for part, rows in zip(parts, ours[name].chunk(len(parts)), strict=True):
            part.copy_(rows)
    weights = model.state_dict()
    content = {
        "model": {name: each for name, each in weights.items() if "generator" not in name},
        "generator": model.generator.state_dict(),
        "vocab": {
            "src": source["tokens"],
            "tgt": target["tokens"],
            "data_task": "seq2seq",
            "decoder_start_token": target["tokens"][target["specials"]["start"]],
        },
        "opt": options,
        "optim": None,
    }
    torch.save(content, output)


def load(checkpoint: Path) -> Any:
    parser = ArgumentParser()
    translate_opts(parser)
    search = f"-max_length {MAX_LENGTH} -max_length_ratio 0 -length_penalty none -alpha 0"
    files = ["-model", str(checkpoint), "-src", os.devnull, "-output", os.devnull]
    options = parser.parse_args([*files, *search.split(), "-self_attn_type", "scaled-dot"])
    ArgumentParser.validate_translate_opts(options)
    ArgumentParser._get_all_transform_translate(options)
    ArgumentParser.validate_translate_opts_dynamic(options)
    return InferenceEnginePY(options)


def main(checkpoint: str, export: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    logging.disable(logging.INFO)
    converted = Path(export).with_name("opennmt-py.pt")
    convert(checkpoint, converted)
    engine = load(converted)

    def translate(sources: Sentences, beam: int, batch: int) -> Sentences:
        engine.opt.batch_size = batch
        engine.translator.beam_size = beam
        # Sampling from the best one is its greedy search; a beam of one does more work.
        engine.translator.sample_from_topk = 1 if beam == 1 else 0
        _, predictions = engine.infer_list([" ".join(tokens) for tokens in sources])
        return [best[0].split() for best in predictions]

    serve(Path(export), translate)


main(*sys.argv[1:])
