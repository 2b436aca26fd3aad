"""Seeded random settings for beam search."""

import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from reference.beam_oracle import end_tokens, search
from reference.oracle import NearTie, Oracle
from reference.questions import tiny_input

Fields = dict[str, Any]

_ATTEMPTS = 30


def _aimed_fields(oracle: Oracle, prompt: list[int], draw: random.Random, grouped: bool) -> Fields:
    """Bans and end tokens taken from the greedy output, since others would seldom be met."""
    plain = (
        oracle.generate(prompt, num_beams=1, max_new_tokens=8, min_new_tokens=8).sequences[0, -8:].tolist()
    )
    own_ends = end_tokens(oracle, {})
    fields: Fields = {}
    if draw.random() < 0.3:
        start = draw.randrange(1, 5)
        fields["bad_words_ids"] = [[plain[draw.randrange(1, 6)]], plain[start : start + 2]]
    ends = sorted(set(draw.sample(plain[2:7], 2)) - set(own_ends))
    if ends and draw.random() < 0.5:
        # Whichever of several end tokens closes a diverse beam, transformers writes the first.
        fields["eos_token_id"] = ends[:1] if grouped else own_ends + ends[: draw.randint(1, 2)]
    return fields


def _random_fields(
    oracle: Oracle, prompt: list[int], draw: random.Random, longest: int, grouped: bool
) -> Fields:
    history, new_tokens = oracle.history_length(prompt), draw.randint(longest // 3, longest)
    beams = draw.choice([2, 3, 4, 5, 7])
    fields: Fields = {}
    if grouped:
        groups = draw.choice([2, 2, 3])
        beams = groups * draw.choice([1, 2, 3])
        fields = {"num_beam_groups": groups, "diversity_penalty": draw.choice([0.3, 1.0, 2.0])}
    fields |= {
        "num_beams": beams,
        "num_return_sequences": draw.choice([beams, draw.randint(1, beams)]),
        "length_penalty": draw.choice([-0.5, 0.0, 0.6, 1.0, 1.0, 2.0]),
        "early_stopping": draw.choice([True, False, "never"]),
        "no_repeat_ngram_size": draw.choice([0, 0, 2, 3]),
        "repetition_penalty": draw.choice([1.0, 1.0, 1.3, 2.5]),
        "min_length": draw.choice([0, history + draw.randint(1, new_tokens - 1)]),
        **draw.choice([{"max_length": history + new_tokens}, {"max_new_tokens": new_tokens}]),
    }
    return fields | _aimed_fields(oracle, prompt, draw, grouped)


def random_search(
    oracle: Oracle, prompt: list[int], seed: str, longest: int, grouped: bool = False
) -> Fields:
    """The fields and the answer of the first settings that meet no near-tie."""

    def attempt(number: int) -> Fields:
        fields = _random_fields(oracle, prompt, random.Random(f"{seed} {number}"), longest, grouped)
        return {"fields": fields, **search(oracle, prompt, fields)}

    return first_without_tie(attempt)


def tiny_searches(oracle: Oracle, name: str, count: int, grouped: bool = False) -> dict[str, Fields]:
    cases = {}
    for index in range(count):
        length = 5 + 31 * index % 100
        answer = random_search(oracle, tiny_input(name, length), f"{name} {index}", 36, grouped)
        cases[f"random-{index}"] = {"input_length": length, **answer}
    return cases


def first_without_tie(attempt: Callable[[int], Fields]) -> Fields:
    for number in range(_ATTEMPTS):
        with suppress(NearTie):
            return attempt(number)
    raise ValueError(f"{_ATTEMPTS} attempts all met a near-tie")
