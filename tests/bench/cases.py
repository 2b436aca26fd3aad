"""The work that every engine is given."""

from dataclasses import dataclass

from support.english import TEXT, encode, english_tokens
from support.real_models import GPT2, SMOLLM2_1_7B, SMOLLM2_135M

TOP_K = 50

_QUESTION = (
    "Why do the tides arrive a little later every day, and how can a stretch of salt marsh protect a small "
    "coastal village better than a higher wall? Please explain."
)

Prompts = list[list[int]]


@dataclass(frozen=True)
class Case:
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


def _spread(shortest: int, longest: int, count: int) -> tuple[int, ...]:
    return tuple(shortest + (longest - shortest) * index // (count - 1) for index in range(count))


CASES = {
    case.name: case
    for case in (
        Case("chat", SMOLLM2_1_7B, (30,), new_tokens=200, text=_QUESTION),
        Case("document", SMOLLM2_1_7B, (1000,), new_tokens=1, sampled=False),
        Case("crowd", SMOLLM2_135M, _spread(30, 190, 64), new_tokens=128),
        Case("abstracts", GPT2, _spread(130, 330, 4), new_tokens=30, temperature=0.92),
    )
}
