"""Records beam searches of the published models and the tiny decoders, beam sampling, and diverse beams."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from reference.beam_oracle import end_tokens, search, without_padding
from reference.beam_settings import Fields, first_without_tie, random_search, tiny_searches
from reference.oracle import Oracle
from reference.questions import (
    BEAM_MODELS,
    BEAM_SAMPLING,
    BEAM_SAMPLING_INPUT,
    TINY_BEAM_DECODERS,
    TINY_DIVERSE_MODELS,
    beam_prompt,
    tiny_input,
)
from support.real_models import real_model
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS

_RANDOM_SEARCHES = {"t5-small": 32, "flan-t5-base": 5, "bart-large-cnn": 4, "gpt2": 10}
_DIVERSE_SEARCHES = {"t5-small": 10, "flan-t5-base": 2, "bart-large-cnn": 2, "gpt2": 3}
_LONG = {"num_beams": 3, "num_return_sequences": 2, "min_new_tokens": 132, "max_new_tokens": 150}

# Each has its sentences of input, and its fields.
_FIXED_SEARCHES: dict[str, dict[str, tuple[int, Fields]]] = {
    "t5-small": {
        "five-of-five": (1, {"num_beams": 5, "num_return_sequences": 5, "max_length": 256}),
        "long": (8, _LONG),
    },
    "flan-t5-base": {
        "four-beams": (1, {"num_beams": 4, "max_length": 64}),
        "long": (6, _LONG | {"no_repeat_ngram_size": 4}),
    },
    "bart-large-cnn": {
        "defaults": (15, {}),
        "max-length-under-min-length": (3, {"max_length": 12}),
        "long": (12, _LONG),
    },
    "gpt2": {"long": (2, _LONG | {"no_repeat_ngram_size": 3})},
}
# What the Parrot paraphraser asks for.
_TEN_DIVERSE = {
    "num_beams": 10,
    "num_return_sequences": 10,
    "num_beam_groups": 2,
    "diversity_penalty": 2.0,
    "early_stopping": True,
    "max_length": 64,
}
_SAMPLING_BATCHES, _SAMPLING_BATCH = 10, 4000
_LISTED_SEQUENCES = 40


class _Published:
    def __init__(self, name: str) -> None:
        self.name = name
        self.oracle = Oracle(real_model(BEAM_MODELS[name]))
        self.tokenizer = AutoTokenizer.from_pretrained(real_model(BEAM_MODELS[name]))

    def _prompt(self, passage: list[int]) -> list[int]:
        return self.tokenizer(beam_prompt(self.name, passage)).input_ids

    def fixed(self, sentences: int, fields: Fields, attempt: int) -> Fields:
        passage = [attempt, sentences]
        return {"passage": passage, "fields": fields, **search(self.oracle, self._prompt(passage), fields)}

    def random(self, count: int, grouped: bool) -> dict[str, Fields]:
        cases = {}
        for index in range(count):
            passage = [1 + index, 4 if self.name == "bart-large-cnn" else 1]
            longest = 48 if self.name == "t5-small" else 27
            answer = random_search(
                self.oracle, self._prompt(passage), f"{self.name} {index}", longest, grouped
            )
            cases[f"random-{index}"] = {"passage": passage, **answer}
        return cases

    def with_texts(self, case: Fields) -> Fields:
        return case | {"texts": self.tokenizer.batch_decode(case["token_ids"], skip_special_tokens=True)}


def _tiny_oracle(name: str, scratch: Path) -> Oracle:
    return Oracle((TINY_MODELS | TINY_ENCODER_DECODERS)[name].write(scratch / name))


def _sampled_shares(oracle: Oracle, prompt: list[int], fields: Fields) -> dict[str, Any]:
    """For each place in a reply, its likeliest sequences, with their shares and scores."""
    torch.manual_seed(0)
    places = fields["num_return_sequences"]
    counts: list[Counter[tuple[int, ...]]] = [Counter() for _ in range(places)]
    scores = {}
    for _ in range(_SAMPLING_BATCHES):
        result = oracle.generate(prompt, copies=_SAMPLING_BATCH, **fields)
        rows = result.sequences[:, oracle.history_length(prompt) :].tolist()
        for index, (row, score) in enumerate(zip(rows, result.sequences_scores.tolist(), strict=True)):
            tokens = tuple(without_padding(row, end_tokens(oracle, fields)))
            counts[index % places][tokens] += 1
            scores[tokens] = round(score, 5)
    listed = [place.most_common(_LISTED_SEQUENCES) for place in counts]
    return {
        str(place): {
            "token_ids": [tokens for tokens, _ in common],
            "shares": [count / counts[place].total() for _, count in common],
            "scores": [scores[tokens] for tokens, _ in common],
        }
        for place, common in enumerate(listed)
    }


def record_beams(scratch: Path) -> dict[str, Any]:
    answers: dict[str, Any] = {"published": {}, "tiny": {}, "sampling": {}}
    for name in TINY_BEAM_DECODERS:
        answers["tiny"][name] = tiny_searches(_tiny_oracle(name, scratch), name, count=16)
    for key, (name, fields) in BEAM_SAMPLING.items():
        prompt = tiny_input(name, BEAM_SAMPLING_INPUT)
        answers["sampling"][key] = _sampled_shares(_tiny_oracle(name, scratch), prompt, fields)
    for name, count in _RANDOM_SEARCHES.items():
        model = _Published(name)
        cases = {
            key: first_without_tie(partial(model.fixed, *case)) for key, case in _FIXED_SEARCHES[name].items()
        }
        cases |= model.random(count, grouped=False)
        answers["published"][name] = {key: model.with_texts(case) for key, case in cases.items()}
    return answers


def record_diverse_beams(scratch: Path) -> dict[str, Any]:
    """Needs transformers 4. It decodes text by other rules than 5, so none is kept."""
    answers: dict[str, Any] = {"published": {}, "tiny": {}}
    for name in TINY_DIVERSE_MODELS:
        answers["tiny"][name] = tiny_searches(_tiny_oracle(name, scratch), name, count=10, grouped=True)
    for name, count in _DIVERSE_SEARCHES.items():
        model = _Published(name)
        answers["published"][name] = cases = model.random(count, grouped=True)
        if name == "t5-small":
            cases["ten-in-two-groups"] = first_without_tie(partial(model.fixed, 1, _TEN_DIVERSE))
    return answers
