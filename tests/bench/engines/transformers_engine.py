from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from bench.cases import TOP_K, Case, DecoderCase, Prompts
from bench.engines.engine import Engine, Lap, encoder_decoder_lap, padded, timed


class Transformers(Engine):
    name = "transformers"

    def version(self) -> str:
        return f"{version('transformers')} (torch {version('torch')})"

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        import torch
        import transformers

        torch.set_num_threads(threads)
        transformers.logging.disable_progress_bar()
        folder = self.prepare(case)
        if isinstance(case, DecoderCase):
            yield _decoder_lap(case, transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto"))
        else:
            yield encoder_decoder_lap(
                case, transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype="auto")
            )


def _decoder_lap(case: DecoderCase, model: Any) -> Lap:
    import torch

    sampling = {"top_k": TOP_K, "temperature": case.temperature} if case.sampled else {}

    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        ids, mask = map(torch.tensor, padded(prompts, left=True))
        with torch.inference_mode():
            outputs = model.generate(
                ids,
                attention_mask=mask,
                pad_token_id=0,
                min_new_tokens=new_tokens,
                max_new_tokens=new_tokens,
                do_sample=case.sampled,
                **sampling,
            )
        return [len(output) - ids.shape[1] for output in outputs]

    return timed(case, generate)
