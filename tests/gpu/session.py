"""What the steps of one run share."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from support.processes import run_shardwise
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS

ON_ONE_GPU = ("--device", "cuda", "--ranks", 1)
# Left alone, a tiny model's cache would take the whole GPU, and the time to clear it.
SMALL_CACHE = ("--kv-memory", "64M")


class Skipped(Exception):
    """This machine lacks what the step needs."""


def has_transformers() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers"))


def json_output(*arguments: object) -> Any:
    result = run_shardwise(*arguments, "--json", timeout=1800)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip())
    return json.loads(result.stdout)


@dataclass
class Session:
    scratch: Path
    results: Path
    is_small: bool  # Few and tiny models: enough to try the steps themselves.
    checkpoint: Path | None

    def tiny_model(self, name: str) -> Path:
        folder = self.scratch / name
        return folder if folder.exists() else (TINY_MODELS | TINY_ENCODER_DECODERS)[name].write(folder)

    @cached_property
    def gpu_count(self) -> int:
        """Raises, with the product's own advice, if none can be used."""
        return json_output("plan", self.tiny_model("llama3"), *ON_ONE_GPU)["gpus"]
