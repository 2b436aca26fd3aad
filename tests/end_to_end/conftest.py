"""Models for the end-to-end tests. The code that starts and talks to the product is in tests/support."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from support.gpus import hide_real_gpus
from support.real_models import GPT2, SMOLLM2_135M, real_model
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS

hide_real_gpus()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    """The folder of a tiny model, by name. Tests share it: to change a model, write it elsewhere."""
    models = TINY_MODELS | TINY_ENCODER_DECODERS
    return cache(lambda name: models[name].write(tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def tiny_llama(tiny_model: Callable[[str], Path]) -> Path:
    """8 query heads, 2,048 positions, one bf16 file. It may draw its end token unless `ignore_eos` is set."""
    return tiny_model("llama3")


@pytest.fixture(scope="session")
def gpt2() -> Path:
    return real_model(GPT2)


@pytest.fixture(scope="session")
def smollm2() -> Path:
    return real_model(SMOLLM2_135M)
