"""transformers' beam search, watched for choices that rounding could change."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch

from reference.oracle import NearTie, Oracle

_SUM_MARGIN = 4e-4  # Between sums of log-probabilities. Two fp32 engines differ by about a tenth of it.
_SCORE_MARGIN = 1e-4  # Between final scores, as a fraction: the length penalty scales them.
_PLACEHOLDER = -1e8  # Beams that have not begun have sums below this.


def _watching_topk(vocabulary: int, ends: list[int]) -> Callable[..., Any]:
    """Each step ranks all candidates with torch.topk. Only the edges of what it keeps matter."""
    topk = torch.topk

    def watch(sums: torch.Tensor, k: int, **options: Any) -> Any:
        best = topk(sums, k, **options)
        if sums.shape[-1] >= vocabulary:
            beams = k // (1 + len(ends))
            unended = ~torch.isin(best.indices[0] % vocabulary, torch.tensor(ends))
            for ranked in (best.values[0], best.values[0][unended]):
                edge = ranked[beams - 1 : beams + 1]
                if len(edge) == 2 and edge[1] > _PLACEHOLDER and edge[0] - edge[1] < _SUM_MARGIN:
                    raise NearTie(f"a beam is kept by only {edge[0] - edge[1]:.6f}")
        return best

    return watch


def end_tokens(oracle: Oracle, fields: dict[str, Any]) -> list[int]:
    ends = fields.get("eos_token_id", oracle.model.generation_config.eos_token_id)
    return ends if isinstance(ends, list) else [ends]


def without_padding(tokens: list[int], ends: list[int]) -> list[int]:
    return tokens[: next((index + 1 for index, token in enumerate(tokens) if token in ends), None)]


def search(oracle: Oracle, prompt: list[int], fields: dict[str, Any]) -> dict[str, Any]:
    """The returned sequences, best first."""
    ends = end_tokens(oracle, fields)
    beams = fields.get("num_beams", oracle.model.generation_config.num_beams)
    returned = fields.get("num_return_sequences", 1)
    with patch("torch.topk", _watching_topk(oracle.model.config.vocab_size, ends)):
        result = oracle.generate(prompt, **fields | {"num_return_sequences": min(beams, returned + 1)})
    scores = result.sequences_scores
    sequences = [
        without_padding(row[oracle.history_length(prompt) :], ends) for row in result.sequences.tolist()
    ]
    for index in range(1, len(scores)):
        tied = scores[index - 1] - scores[index] < _SCORE_MARGIN * scores[index].abs()
        if tied and sequences[index - 1] != sequences[index]:
            raise NearTie(f"two sequences score {scores[index]:.6f}")
    sequences = sequences[:returned]
    return {
        "token_ids": sequences,
        "scores": [float(f"{score:.6g}") for score in scores[:returned].tolist()],
        "finish_reasons": ["stop" if tokens[-1] in ends else "length" for tokens in sequences],
    }
