"""Times other toolkits' trainers on a workload, with its recipe put into their terms."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from benchmark import workloads
from benchmark.runs import OUTPUT, Finished, Timing, overall_rate, run, timed_steps

# Of OpenNMT-py and Eole: target tokens a batch, and a second.
REPORT = r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s"


def timing_of(finished: Finished, report: str) -> Timing:
    found = re.findall(report, finished.log.replace(",", ""))
    reports = [(float(tokens), float(rate)) for tokens, rate in found]
    return Timing(overall_rate(reports), finished.peak_bytes)


def time_opennmt_py(workload: str, environment: Mapping[str, str]) -> Timing:
    command = [Path(sys.executable).with_name("onmt_train"), "-config", workloads.recipe(workload)]
    finished = run(
        [*command, "-save_model", OUTPUT / "model", *timed_steps(workload)],
        {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", **environment},
    )
    return timing_of(finished, REPORT)


def launch(peer: str, options: dict[str, Any], environment: Mapping[str, str]) -> Finished:
    workloads.TEXT.mkdir(parents=True, exist_ok=True)
    recipe = workloads.TEXT / f"{peer}.yaml"
    recipe.write_text(yaml.safe_dump(options))
    return run([sys.executable, "-m", "benchmark.launch", peer, recipe], environment)


def time_eole(workload: str, dtype: str, environment: Mapping[str, str]) -> Timing:
    """With products in `dtype`, and fp32 weights."""
    options = workloads.options(workload)

    def kept(keys: str) -> dict[str, Any]:
        return {key: options[key] for key in keys.split()}

    steps = workloads.STEPS[workload]
    recipe = {
        **kept("src_vocab share_vocab src_vocab_size seed"),
        # Its length filter needs a tokenizer, and would drop nothing here.
        "data": {name: {**files, "transforms": []} for name, files in options["data"].items()},
        "report_every": steps,
        "model": {
            **kept("hidden_size heads transformer_ff share_embeddings share_decoder_embeddings"),
            "architecture": "transformer",
            "layers": options["enc_layers"],
            "embeddings": {
                "word_vec_size": options["word_vec_size"],
                "position_encoding_type": "SinusoidalInterleaved",
            },
        },
        "training": {
            **kept("dropout attention_dropout label_smoothing normalization max_grad_norm"),
            **kept("optim adam_beta2 decay_method learning_rate warmup_steps"),
            **kept("batch_type batch_size bucket_size num_workers"),
            **kept("valid_steps save_checkpoint_steps"),
            "param_init_method": "xavier_uniform",
            "compute_dtype": dtype,
            "use_amp": dtype != "fp32",
            "log_attention_entropy": False,
            "self_attn_backend": "pytorch",
            "model_path": str(OUTPUT / "model"),
            "train_steps": 4 * steps,
        },
    }
    return timing_of(launch("eole", recipe, environment), REPORT)


def time_marian(workload: str) -> Timing:
    """In fp32, its only type on the CPU. Each thread takes a share of the batch."""
    options = workloads.options(workload)
    vocabulary = workloads.TEXT / "marian-vocabulary.txt"
    tokens = [line.split("\t")[0] for line in workloads.read_lines(Path(options["src_vocab"]))]
    workloads.write_lines(vocabulary, ["</s>", "<unk>", "<s>", "<blank>", *tokens])
    corpus = options["data"]["corpus_1"]
    steps = workloads.STEPS[workload]
    recipe = {
        "type": "transformer",
        "model": str(OUTPUT / "model.npz"),
        "train-sets": [corpus["path_src"], corpus["path_tgt"]],
        "vocabs": [str(vocabulary)] * 2,
        "enc-depth": options["enc_layers"],
        "dec-depth": options["dec_layers"],
        "dim-emb": options["hidden_size"],
        "transformer-dim-ffn": options["transformer_ff"],
        "transformer-heads": options["heads"],
        "transformer-ffn-activation": "relu",
        "transformer-preprocess": "n",
        "transformer-postprocess": "da",
        "transformer-postprocess-top": "n",
        "tied-embeddings-all": True,
        "transformer-dropout": options["dropout"][0],
        "transformer-dropout-ffn": options["dropout"][0],
        "transformer-dropout-attention": options["attention_dropout"][0],
        "label-smoothing": options["label_smoothing"],
        "clip-norm": 0,
        # It counts source tokens without padding, and the recipes' batches hold about this many.
        "mini-batch-words": options["batch_size"] * 7 // 8,
        "mini-batch": 256,
        "maxi-batch": options["bucket_size"] // 256,
        "max-length": 192,
        "cpu-threads": len(os.sched_getaffinity(0)),
        "sync-sgd": True,
        "seed": options["seed"],
        "disp-freq": steps,
        "disp-label-counts": True,
        "after": f"{4 * steps}u",
    }
    finished = launch("marian", recipe, {"OMP_NUM_THREADS": "1"})
    return timing_of(finished, r"\* (\d+) @.* ([\d.]+) words/s")
