"""Rewrites tests/reference/answers from transformers.

It needs the packages of tests/bench/requirements.txt, which tests/bench/run installs:

    PYTHONPATH=tests ~/.cache/shardwise/peers/venv/bin/python -m reference.record [FILE ...]

Diverse beams left transformers in version 5, so they are recorded only when named, with an older one:

    python -m pip install --target OLD --no-deps transformers==4.55.4 'tokenizers<0.22' 'huggingface_hub<1'
    PYTHONPATH=tests:OLD python -m reference.record diverse-beams
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from reference.questions import ANSWERS
from reference.record_beams import record_beams, record_diverse_beams
from reference.record_encoder_decoders import record_encoder_decoders
from reference.record_real import record_real
from reference.record_tiny import record_tiny

# By the file that each writes. They are given a scratch folder.
_RECORDERS: dict[str, Callable[[Path], dict[str, Any]]] = {
    "tiny": record_tiny,
    "encoder-decoders": record_encoder_decoders,
    "beams": record_beams,
    "diverse-beams": record_diverse_beams,
    "gpt2": lambda _: record_real("gpt2"),
    "smollm2": lambda _: record_real("smollm2"),
}


def _formatted(value: Any, indent: str = "") -> str:
    """JSON with a whole list or request on each line, which keeps both the files and their diffs short."""
    if not isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    inner = indent + " "
    members = ",\n".join(
        f"{inner}{json.dumps(key)}: {json.dumps(item) if key == 'fields' else _formatted(item, inner)}"
        for key, item in value.items()
    )
    return f"{{\n{members}\n{indent}}}"


def main() -> None:
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    versions = f"transformers {transformers.__version__}, torch {torch.__version__}"
    for name in sys.argv[1:] or [name for name in _RECORDERS if name != "diverse-beams"]:
        with tempfile.TemporaryDirectory() as scratch:
            answers = _RECORDERS[name](Path(scratch))
        (ANSWERS / f"{name}.json").write_text(_formatted({"recorded_with": versions, **answers}) + "\n")
        print(f"recorded {name}")


if __name__ == "__main__":
    main()
