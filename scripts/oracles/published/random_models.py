"""A folder of each family, with random weights, as Transformers saves it."""

import io
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
import torch
import transformers
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_LANGUAGES

from oracles.published.peer import Published

ENGLISH_GERMAN = {"src_lang": "en_XX", "tgt_lang": "de_DE"}


@dataclass(frozen=True)
class Material:
    lines: Sequence[str]  # Tokenizers are learned from these, with so many pieces.
    size: int
    width: int
    layers: int
    # Folders with published tokenizers, which take the place of learned ones.
    t5: Path | None = None
    bart: Path | None = None
    xlm_roberta: Path | None = None  # mBART has this SentencePiece model.

    def is_tiny(self) -> bool:
        return self.size < 100

    def write_pieces(self, path: Path, real: Path | None = None, **options: Any) -> list[str]:
        """A tiny model leaves out the 240 KB of NFKC's rules."""
        if real:
            shutil.copy(real / path.name, path)
        else:
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(self.lines),
                model_writer=model,
                vocab_size=self.size + len(options.get("user_defined_symbols", [])),
                hard_vocab_limit=False,
                normalization_rule_name="identity" if self.is_tiny() else "nmt_nfkc",
                num_threads=1,
                minloglevel=2,
                **options,
            )
            path.write_bytes(model.getvalue())
        pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
        return [pieces.id_to_piece(index) for index in range(len(pieces))]


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value))


def save_model(folder: Path, config: Any, form: str = "safetensors") -> None:
    """`form` is safetensors, shards for several files of bf16, or bin for pytorch_model.bin."""
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if not getattr(config, "scale_decoder_outputs", config.model_type != "mt5"):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = "norm" in name and name.endswith("weight")
            parameter.normal_(is_gain, 1 if "relative" in name else 1.5 * config.d_model**-0.5)
        # So that translations end, and differ in length.
        model.lm_head.weight[config.eos_token_id] *= 2
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(0, 0.3)
    model.generation_config.forced_eos_token_id = None
    if form == "shards":
        size = sum(parameter.numel() for parameter in model.parameters())
        model.bfloat16().save_pretrained(folder, max_shard_size=size)
    else:
        model.save_pretrained(folder)
    if form == "bin":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")


def load_tokenizer(folder: Path, kind: str, keeps_json: bool, **settings: Any) -> int:
    """Has Transformers convert the folder's files. Returns the number of tokens."""
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": kind, **settings})
    tokenizer = getattr(transformers, kind).from_pretrained(folder)
    if keeps_json:
        for path in folder.iterdir():
            if path.name != "tokenizer_config.json":
                path.unlink()
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return len(tokenizer)


def t5_config(kind: str, material: Material, rows: int, **options: Any) -> Any:
    width = material.width
    sizes = {"d_model": width, "d_kv": width // 4 + 1, "num_heads": 3, "d_ff": 2 * width}
    return getattr(transformers, kind)(
        vocab_size=rows + 3,
        num_layers=material.layers + 1,
        num_decoder_layers=material.layers,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=12,
        decoder_start_token_id=0,
        **sizes,
        **options,
    )


def bart_config(kind: str, material: Material, rows: int, **options: Any) -> Any:
    both = {"layers": material.layers, "ffn_dim": 2 * material.width, "attention_heads": 2}
    return getattr(transformers, kind)(
        vocab_size=rows,
        d_model=material.width,
        max_position_embeddings=32 if material.is_tiny() else 1024,
        **{f"{stack}_{key}": both[key] for stack in ("encoder", "decoder") for key in both},
        **{"decoder_start_token_id": 2, **options},
    )


def make_t5(folder: Path, material: Material, is_first: bool = True) -> Published:
    material.write_pieces(
        folder / "spiece.model", material.t5, pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    rows = load_tokenizer(folder, "T5Tokenizer", keeps_json=is_first, extra_ids=2)
    if is_first:
        save_model(folder, t5_config("T5Config", material, rows))
    else:
        save_model(folder, t5_config("MT5Config", material, rows), "shards")
    return Published(folder)


def make_madlad(folder: Path, material: Material) -> Published:
    tags = ["<2de>", "<2pt>", "<2pt_BR>", "<2zh>", "<2zh_Hant>"]
    pieces = material.write_pieces(folder / "spiece.model", user_defined_symbols=tags)
    scores = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spiece.model")).get_score
    (folder / "spiece.model").unlink()
    model = tokenizers.models.Unigram([(piece, scores(at)) for at, piece in enumerate(pieces)], 0)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.add_special_tokens(pieces[:3])
    steps = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), steps.Metaspace()])
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", None, [("</s>", 2)]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    specials = {"unk_token": "<unk>", "pad_token": "<s>", "eos_token": "</s>", "tgt_lang": "de"}
    write_json(
        folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", **specials}
    )
    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    save_model(
        folder,
        t5_config("T5Config", material, len(pieces), pad_token_id=1, eos_token_id=2, **options),
    )
    return Published(folder, tag="<2de> ")


def make_bart(folder: Path, material: Material) -> Published:
    if material.bart:
        for name in ("vocab.json", "merges.txt"):
            shutil.copy(material.bart / name, folder)
    else:
        learner = tokenizers.ByteLevelBPETokenizer()
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        learner.train_from_iterator(
            material.lines, 256 + material.size, special_tokens=specials, show_progress=False
        )
        learner.save_model(str(folder))
    rows = load_tokenizer(folder, "BartTokenizer", keeps_json=False)
    save_model(folder, bart_config("BartConfig", material, rows), "bin")
    return Published(folder)


def make_mbart(folder: Path, material: Material, is_50: bool) -> Published:
    pieces = material.write_pieces(folder / "sentencepiece.bpe.model", material.xlm_roberta)
    languages = FAIRSEQ_LANGUAGE_CODES[: 52 if is_50 else 25]
    kind = "MBart50Tokenizer" if is_50 else "MBartTokenizer"
    load_tokenizer(folder, kind, keeps_json=not is_50, **ENGLISH_GERMAN)
    rows = len(pieces) + len(languages) + 2
    save_model(
        folder,
        bart_config(
            "MBartConfig",
            material,
            rows,
            scale_embedding=True,
            activation_function="relu" if is_50 else "gelu",
        ),
    )
    return Published(folder, ENGLISH_GERMAN)


def make_m2m(folder: Path, material: Material) -> Published:
    pieces = material.write_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    # As in the published files, the order is another, and some pieces have no id.
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[4:])]
    write_json(folder / "vocab.json", {token: index for index, token in enumerate(tokens)})
    languages = {"src_lang": "en", "tgt_lang": "de"}
    load_tokenizer(folder, "M2M100Tokenizer", keeps_json=False, **languages)
    save_model(folder, bart_config("M2M100Config", material, len(tokens) + 108))
    return Published(folder, languages)


def make_nllb(folder: Path, material: Material, is_legacy: bool = False) -> Published:
    material.write_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}
    known = (
        ["deu_Latn", "eng_Latn", "zho_Hans", "zho_Hant"] if material.is_tiny() else NLLB_LANGUAGES
    )
    rows = load_tokenizer(
        folder,
        "NllbTokenizer",
        keeps_json=True,
        additional_special_tokens=known,
        legacy_behaviour=is_legacy,
        **languages,
    )
    save_model(
        folder,
        bart_config("M2M100Config", material, rows + 2),
        "bin" if is_legacy else "safetensors",
    )
    return Published(folder, languages)


FAMILIES: dict[str, Callable[[Path, Material], Published]] = {
    "t5": make_t5,
    "mt5": lambda folder, material: make_t5(folder, material, is_first=False),
    "madlad": make_madlad,
    "bart": make_bart,
    "mbart": lambda folder, material: make_mbart(folder, material, is_50=False),
    "mbart-50": lambda folder, material: make_mbart(folder, material, is_50=True),
    "m2m-100": make_m2m,
    "nllb": make_nllb,
    "nllb-legacy": lambda folder, material: make_nllb(folder, material, is_legacy=True),
}


def make_family(name: str, parent: Path, material: Material, seed: int = 1) -> Published:
    torch.manual_seed(seed)
    (parent / name).mkdir(parents=True)
    return FAMILIES[name](parent / name, material)
