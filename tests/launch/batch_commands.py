"""Batch files, and runs of `generate --input`."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from support.client import Message
from support.processes import Server, run_shardwise

SHORT = ("--max-new-tokens", 4, "--ignore-eos")


def write_requests(path: Path, requests: Iterable[Message]) -> Path:
    path.write_text("".join(json.dumps(request) + "\n" for request in requests))
    return path


def replies_in(output: str) -> list[Message]:
    return [json.loads(line) for line in output.split("\n")[:-1]]


def run_batch(
    server: Server, source: object, *options: object, **run: Any
) -> subprocess.CompletedProcess[str]:
    return run_shardwise("generate", "--connect", server.endpoint, "--input", source, *SHORT, *options, **run)
