"""transformers, asked in Shardwise's terms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from reference.questions import TOLERANCE

_LISTED_TOKENS = 64
_OLD_GPT2_BUFFERS = (".attn.bias", ".attn.masked_bias")
_SINUSOIDS = ".embed_positions.weight"


class NearTie(Exception):
    """Rounding alone could change this answer, so no test may rely on it."""


@dataclass
class Greedy:
    token_ids: list[int]
    logprobs: torch.Tensor  # [tokens, vocabulary], before any penalty.

    def answer(self) -> dict[str, Any]:
        return {"token_ids": self.token_ids, "logprobs": rounded(chosen(self.logprobs, self.token_ids))}


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 5) for value in values.tolist()]


def chosen(logprobs: torch.Tensor, tokens: list[int]) -> torch.Tensor:
    return logprobs[range(len(tokens)), tokens]


def _openai_penalties(prompt_length: int, frequency: float, presence: float) -> Any:
    """transformers lacks these two, which count generated tokens only."""

    def process(history: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        counts = torch.bincount(history[0, prompt_length:], minlength=scores.shape[-1])
        return scores - frequency * counts - presence * (counts > 0)

    return process


class Oracle:
    def __init__(self, folder: Path, dtype: str = "float32") -> None:
        self.has_encoder = AutoConfig.from_pretrained(folder).is_encoder_decoder
        loader = AutoModelForSeq2SeqLM if self.has_encoder else AutoModelForCausalLM
        # Both transformers 4 and 5 know the argument by this name.
        self.model, report = loader.from_pretrained(
            folder, torch_dtype=getattr(torch, dtype), attn_implementation="eager", output_loading_info=True
        )
        missing = [name for name in report["missing_keys"] if not name.endswith(_SINUSOIDS)]
        unexpected = [name for name in report["unexpected_keys"] if not name.endswith(_OLD_GPT2_BUFFERS)]
        if unexpected or missing or report["mismatched_keys"]:
            raise ValueError(f"{folder} does not hold the tensors that its config.json describes: {report}")

    def next_token_logprobs(self, prompt: list[int]) -> torch.Tensor:
        """[prompt tokens after the first, vocabulary]"""
        return self.model(torch.tensor([prompt])).logits[0, :-1].float().log_softmax(-1)

    def prompt_logprobs(self, prompt: list[int]) -> torch.Tensor:
        return chosen(self.next_token_logprobs(prompt), prompt[1:])

    def output_logprobs(self, source: list[int], output: list[int]) -> torch.Tensor:
        """Of an encoder-decoder's given output."""
        start = self.model.generation_config.decoder_start_token_id
        result = self.model(torch.tensor([source]), decoder_input_ids=torch.tensor([[start, *output[:-1]]]))
        return chosen(result.logits[0].float().log_softmax(-1), output)

    def history_length(self, prompt: list[int]) -> int:
        """The tokens before the first generated one, which `max_length` and `min_length` count."""
        return 1 if self.has_encoder else len(prompt)

    def greedy(self, prompt: list[int], **fields: Any) -> Greedy:
        result = self.generate(prompt, do_sample=False, num_beams=1, **fields)
        best = torch.cat(result.scores).topk(2).values
        margin = (best[:, 0] - best[:, 1]).min()
        if margin < 3 * TOLERANCE:
            raise NearTie(f"a greedy choice under {fields} wins by only {margin:.5f}")
        tokens = result.sequences[0, self.history_length(prompt) :].tolist()
        return Greedy(tokens, torch.cat(result.logits).log_softmax(-1))

    def first_token_distribution(self, prompt: list[int], **fields: Any) -> dict[str, Any]:
        """The likeliest tokens, and whether they are all that can be drawn."""
        scores = self.generate(prompt, do_sample=True, max_new_tokens=1, **fields).scores[0][0]
        possible = int(scores.isfinite().sum())
        best = scores.softmax(-1).topk(min(possible, _LISTED_TOKENS))
        return {
            "token_ids": best.indices.tolist(),
            "probabilities": rounded(best.values),
            "complete": possible <= _LISTED_TOKENS,
        }

    def generate(self, prompt: list[int], copies: int = 1, **fields: Any) -> Any:
        if fields.pop("ignore_eos", False):
            fields["eos_token_id"] = self.model.config.vocab_size  # An id that is never drawn.
        if bias := fields.pop("logit_bias", None):
            fields["sequence_bias"] = {(int(token),): value for token, value in bias.items()}
        penalties = fields.pop("frequency_penalty", 0), fields.pop("presence_penalty", 0)
        if any(penalties):
            fields["logits_processor"] = [_openai_penalties(self.history_length(prompt), *penalties)]
        inputs = torch.tensor([prompt] * copies)
        outputs = dict.fromkeys(("return_dict_in_generate", "output_scores", "output_logits"), True)
        return self.model.generate(inputs, attention_mask=torch.ones_like(inputs), **outputs, **fields)
