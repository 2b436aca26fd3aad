"""What the race needs of an engine."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from bench.cases import Case, EncoderDecoderCase, Prompts
from support.real_models import real_model

# Generates up to so many tokens for each output, and returns the seconds that it took.
Lap = Callable[[Prompts, int], float]


class Engine(ABC):
    name: str
    is_peer = True

    @abstractmethod
    def version(self) -> str: ...

    def prepare(self, case: Case) -> Path:
        """The model in the engine's own format, at the precision of the checkpoint."""
        return real_model(case.model)

    def setups(self, case: Case) -> list[str]:
        """Ways to run the case that might be fastest, if it can at all. Its result is the best of them."""
        return ["default"]

    @abstractmethod
    def loaded(self, case: Case, setup: str, threads: int) -> AbstractContextManager[Lap]: ...


def timed(case: Case, generate: Callable[[Prompts, int], list[int]]) -> Lap:
    """`generate` returns the length of each output, so that no engine wins by doing less."""

    def lap(prompts: Prompts, new_tokens: int) -> float:
        start = time.perf_counter()
        lengths = generate(prompts, new_tokens)
        seconds = time.perf_counter() - start
        if not case.is_complete(lengths, new_tokens):
            raise RuntimeError(f"{case.name} was left unfinished: its outputs have {lengths} tokens")
        return seconds

    return lap


def padded(prompts: Prompts, *, left: bool) -> tuple[Prompts, Prompts]:
    """Token ids and their attention mask."""
    width = max(map(len, prompts))

    def pad(row: list[int]) -> list[int]:
        padding = [0] * (width - len(row))
        return padding + row if left else row + padding

    return [pad(prompt) for prompt in prompts], [pad([1] * len(prompt)) for prompt in prompts]


def encoder_decoder_lap(case: EncoderDecoderCase, model: Any) -> Lap:
    """For a model with transformers' `generate`."""
    import torch

    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        lengths = []
        for batch in case.batches(prompts):
            ids, mask = map(torch.tensor, padded(batch, left=False))
            with torch.inference_mode():
                outputs = model.generate(ids, attention_mask=mask, **case.fields(new_tokens))
            lengths += [outputs.shape[1] - 1] * len(outputs)
        return lengths

    return timed(case, generate)
