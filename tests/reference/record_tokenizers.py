"""Records what transformers makes of the folders that have no tokenizer.json. It is run as record.py is."""

import json
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, __version__

from reference.questions import ANSWERS
from support.tokenizer_folders import FOLDERS, TEXTS


def record_tokenizers(scratch: Path) -> dict[str, Any]:
    answers = {}
    for name, write in FOLDERS.items():
        folder = scratch / name
        folder.mkdir()
        write(folder)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        ids = [tokenizer.encode(text) for text in TEXTS]
        texts = [tokenizer.decode(tokens, skip_special_tokens=True) for tokens in ids]
        answers[name] = {"ids": ids, "decoded": texts}
    return answers


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        answers = {"recorded_with": f"transformers {__version__}", **record_tokenizers(Path(scratch))}
    lines = (
        f" {json.dumps(name)}: {json.dumps(item, separators=(',', ':'))}" for name, item in answers.items()
    )
    (ANSWERS / "tokenizers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
