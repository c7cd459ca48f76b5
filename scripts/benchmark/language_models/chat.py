"""Writes the template in a model's chat format. Arguments: the model's folder and the file."""

import sys
from pathlib import Path

import transformers

from benchmark.language_models.common import TEMPLATE


def main(folder: str, output: str) -> None:
    prompt = transformers.AutoTokenizer.from_pretrained(folder).apply_chat_template(
        [{"role": "user", "content": TEMPLATE}], add_generation_prompt=True, tokenize=False
    )
    Path(output).write_text(prompt, encoding="utf-8")


main(*sys.argv[1:])
