"""What the race needs of an engine."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from bench.cases import Case, Prompts
from support.real_models import real_model

# Generates so many tokens for each prompt, and returns the seconds that it took.
Lap = Callable[[Prompts, int], float]


class Engine(ABC):
    name: str
    is_peer = True

    @abstractmethod
    def version(self) -> str: ...

    def prepare(self, model: str) -> Path:
        """The model in the engine's own format, at the precision of the checkpoint."""
        return real_model(model)

    def setups(self, case: Case) -> list[str]:
        """Ways to run the engine that might be fastest. Its result is the best of them."""
        return ["default"]

    @abstractmethod
    def loaded(self, case: Case, setup: str, threads: int) -> AbstractContextManager[Lap]: ...


def timed(generate: Callable[[Prompts, int], list[int]]) -> Lap:
    """`generate` returns the length of each output, so that no engine wins by doing less."""

    def lap(prompts: Prompts, new_tokens: int) -> float:
        start = time.perf_counter()
        lengths = generate(prompts, new_tokens)
        seconds = time.perf_counter() - start
        if lengths != [new_tokens] * len(prompts):
            raise RuntimeError(f"expected {len(prompts)} outputs of {new_tokens} tokens, got {lengths}")
        return seconds

    return lap


def left_padded(prompts: Prompts) -> tuple[Prompts, Prompts]:
    """Token ids and their attention mask."""
    width = max(map(len, prompts))
    return (
        [[0] * (width - len(prompt)) + prompt for prompt in prompts],
        [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts],
    )
