"""A pytest plug-in: a mock hub that holds a tiny model, and an empty cache that uses it."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from launch.mock_hub import MockHub, mock_hub


@pytest.fixture
def hub(tiny_llama: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[MockHub]:
    """Points the environment at itself, with the cache in `tmp_path / "hub"`, and with no real token."""
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with mock_hub() as running:
        running.publish(tiny_llama)
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        yield running
