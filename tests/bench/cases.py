"""The work that every engine is given."""

from dataclasses import dataclass, field
from typing import Any

from support.english import SENTENCES, TEXT, encode, english_tokens
from support.real_models import BART_LARGE_CNN, FLAN_T5_BASE, GPT2, SMOLLM2_1_7B, SMOLLM2_135M, T5_SMALL

TOP_K = 50

_QUESTION = (
    "Why do the tides arrive a little later every day, and how can a stretch of salt marsh protect a small "
    "coastal village better than a higher wall? Please explain."
)

Prompts = list[list[int]]


@dataclass(frozen=True)
class DecoderCase:
    name: str
    model: str
    prompt_lengths: tuple[int, ...]
    new_tokens: int  # For each prompt, exactly: end tokens do not end an output.
    sampled: bool = True
    temperature: float = 1.0
    text: str = TEXT

    def prompts(self, lap: int) -> Prompts:
        """Each prompt of each lap opens with words of its own, so that no cache answers."""
        words = self.text.split(" ")
        spare_words = max(1, len(words) - max(self.prompt_lengths))
        prompts = []
        for index, length in enumerate(self.prompt_lengths):
            opening = encode(self.model, f"{index + 1}.{lap} ")
            passage = " ".join(words[index * 53 % spare_words :])
            prompts.append(opening + english_tokens(self.model, length - len(opening), passage))
        return prompts

    def is_complete(self, lengths: list[int], new_tokens: int) -> bool:
        return lengths == [new_tokens] * len(self.prompt_lengths)


@dataclass(frozen=True)
class EncoderDecoderCase:
    name: str
    model: str
    inputs: int
    new_tokens: int  # At most.
    fewest_tokens: int = 0
    task: str = ""  # What each input starts with.
    input_tokens: int | None = None  # Without it, an input is one sentence.
    in_turn: bool = False  # Whether each input waits for the answer to the one before.
    settings: dict[str, Any] = field(default_factory=dict)  # In transformers' terms.

    def prompts(self, lap: int) -> Prompts:
        prompts = []
        for index in range(self.inputs):
            text = TEXT if self.input_tokens else SENTENCES[index % len(SENTENCES)]
            *tokens, end = encode(self.model, f"{self.task}{index + 1}.{lap} {text}")
            prompts.append([*tokens[: self.input_tokens and self.input_tokens - 1], end])
        return prompts

    def batches(self, prompts: Prompts) -> list[Prompts]:
        return [[prompt] for prompt in prompts] if self.in_turn else [prompts]

    def fields(self, new_tokens: int) -> dict[str, Any]:
        lengths = {"max_new_tokens": new_tokens, "min_new_tokens": min(self.fewest_tokens, new_tokens)}
        return {"num_beams": 1, "num_return_sequences": 1, **self.settings, **lengths}

    def is_complete(self, lengths: list[int], new_tokens: int) -> bool:
        fields = self.fields(new_tokens)
        outputs = self.inputs * fields["num_return_sequences"]
        return len(lengths) == outputs and min(lengths) >= fields["min_new_tokens"]


Case = DecoderCase | EncoderDecoderCase


def _spread(shortest: int, longest: int, count: int) -> tuple[int, ...]:
    return tuple(shortest + (longest - shortest) * index // (count - 1) for index in range(count))


_DECODERS = [
    DecoderCase("chat", SMOLLM2_1_7B, (30,), new_tokens=200, text=_QUESTION),
    DecoderCase("document", SMOLLM2_1_7B, (1000,), new_tokens=1, sampled=False),
    DecoderCase("crowd", SMOLLM2_135M, _spread(30, 190, 64), new_tokens=128),
    DecoderCase("abstracts", GPT2, _spread(130, 330, 4), new_tokens=30, temperature=0.92),
]
_ENCODER_DECODERS = [
    EncoderDecoderCase(
        "beams",
        T5_SMALL,
        inputs=128,
        new_tokens=255,
        task="translate English to German: ",
        settings={"num_beams": 5, "num_return_sequences": 5},
    ),
    # These are the model's defaults, spelled out for the engines that do not read them.
    EncoderDecoderCase(
        "summary",
        BART_LARGE_CNN,
        inputs=1,
        new_tokens=141,
        fewest_tokens=55,
        input_tokens=370,
        settings={"num_beams": 4, "length_penalty": 2.0, "no_repeat_ngram_size": 3, "early_stopping": True},
    ),
    EncoderDecoderCase(
        "paraphrase",
        FLAN_T5_BASE,
        inputs=3,
        new_tokens=24,
        fewest_tokens=24,
        task="paraphrase: ",
        in_turn=True,
        settings={"do_sample": True, "top_k": TOP_K, "top_p": 0.95, "num_return_sequences": 10},
    ),
]
GROUPS: dict[str, list[Case]] = {"decoders": [*_DECODERS], "encoder-decoders": [*_ENCODER_DECODERS]}
CASES = {case.name: case for cases in GROUPS.values() for case in cases}
