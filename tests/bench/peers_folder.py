"""The folder, outside the repository, that keeps what is slow to make."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from support.real_models import real_model


def peers_folder() -> Path:
    return Path(os.environ["SHARDWISE_PEERS"])


def made_once(name: str, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills. An interrupted attempt is begun again."""
    folder = peers_folder() / name
    marker = folder / ".complete"
    if not marker.exists():
        print(f"preparing {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        marker.touch()
    return folder


def run_tool(*command: object) -> str:
    """Returns what it wrote to stdout and stderr, which is shown only if it fails."""
    arguments = [str(part) for part in command]
    result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{result.stdout[-4000:]}")
    return result.stdout


def stored_in_bfloat16(model: str) -> bool:
    """The other models of the race are stored in fp32."""
    config = json.loads((real_model(model) / "config.json").read_text())
    return (config.get("dtype") or config.get("torch_dtype")) == "bfloat16"
