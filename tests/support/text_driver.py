"""Asks the product's tokenizer directly; tests/coordinator/text/driver says what can be asked."""

import json
import subprocess
from pathlib import Path
from typing import Any

from support.processes import BIN

_DRIVER = BIN.parent / "tests" / "bin" / "text_driver"


def drive(folder: Path, requests: list[dict[str, Any]]) -> list[Any]:
    lines = "".join(json.dumps(request) + "\n" for request in requests).encode()
    replies = subprocess.run([_DRIVER, folder], input=lines, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in replies.splitlines()]


def encode_all(folder: Path, texts: list[str]) -> list[list[int]]:
    return drive(folder, [{"text": text} for text in texts])


def decode_all(folder: Path, outputs: list[list[int]]) -> list[str]:
    """The joined pieces of each output, streamed with no prompt."""
    replies = drive(folder, [{"prompt": [], "tokens": tokens, "stop": []} for tokens in outputs])
    return ["".join(reply["pieces"]) for reply in replies]
