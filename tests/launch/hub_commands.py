"""Commands on the mock hub's model, and checks of what they leave."""

import subprocess
from pathlib import Path
from typing import Any

from launch.mock_hub import REPOSITORY
from support.processes import run_shardwise

WEIGHTS = "model.safetensors"


def download(*options: object, **run_options: Any) -> Path:
    result = run_shardwise("download", REPOSITORY, *options, **run_options)
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.removesuffix("\n"))


def generate(*options: object, **run_options: Any) -> subprocess.CompletedProcess[str]:
    return run_shardwise("generate", REPOSITORY, "Hi", "--max-new-tokens", 1, *options, **run_options)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_fails(result: subprocess.CompletedProcess[str], cause: str) -> None:
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert cause in result.stderr, result.stderr
