import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.cases import TOP_K, Case, DecoderCase, EncoderDecoderCase, Prompts
from bench.engines.engine import Engine, Lap, timed
from bench.peers_folder import made_once, run_tool
from support.english import tokenizer
from support.real_models import real_model

_ONE_BATCH, _WORKERS, _ONE_AT_A_TIME = "one batch", "a worker per core", "one prompt at a time"


class CTranslate2(Engine):
    """It has no bf16 on CPUs, so exact precision is fp32."""

    name = "ctranslate2"

    def version(self) -> str:
        return version("ctranslate2")

    def prepare(self, case: Case) -> Path:
        model = case.model

        def convert(folder: Path) -> None:
            converter = (sys.executable, "-m", "ctranslate2.converters.transformers")
            run_tool(*converter, "--model", real_model(model), "--output_dir", folder, "--force")

        return made_once(f"models/ctranslate2/{model}", convert)

    def setups(self, case: Case) -> list[str]:
        if len(case.prompts(0)) == 1:
            return [_ONE_BATCH]
        if isinstance(case, EncoderDecoderCase) and case.in_turn:
            return [_ONE_BATCH, _WORKERS]
        return [_ONE_BATCH, _WORKERS, _ONE_AT_A_TIME]

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        import ctranslate2

        workers = threads if setup == _WORKERS else 1
        batch_size = 1 if setup == _ONE_AT_A_TIME else math.ceil(len(case.prompts(0)) / workers)
        folder = str(self.prepare(case))
        options = {"compute_type": "float32", "inter_threads": workers, "intra_threads": threads // workers}
        if isinstance(case, DecoderCase):
            yield _decoder_lap(case, ctranslate2.Generator(folder, **options), batch_size)
        else:
            yield _encoder_decoder_lap(case, ctranslate2.Translator(folder, **options), batch_size)


def _token_texts(case: Case, prompts: Prompts) -> list[list[str]]:
    return [[tokenizer(case.model).id_to_token(token) for token in prompt] for prompt in prompts]


def _decoder_lap(case: DecoderCase, generator: Any, batch_size: int) -> Lap:
    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        # A batch's prompts run at once only as far as its shortest, so like lengths go together.
        ordered = sorted(prompts, key=len)
        pending = []
        for start in range(0, len(ordered), batch_size):
            pending += generator.generate_batch(
                _token_texts(case, ordered[start : start + batch_size]),
                min_length=new_tokens,
                max_length=new_tokens,
                include_prompt_in_result=False,
                sampling_topk=TOP_K if case.sampled else 1,
                sampling_temperature=case.temperature,
                asynchronous=True,
            )
        return [len(output.result().sequences_ids[0]) for output in pending]

    return timed(case, generate)


def _encoder_decoder_lap(case: EncoderDecoderCase, translator: Any, batch_size: int) -> Lap:
    def shares(prompts: Prompts, outputs: int) -> list[tuple[Prompts, int]]:
        """Batches of equal cost, with the outputs for each prompt. Workers share a lone prompt."""
        if case.in_turn:
            workers = translator.num_translators
            return [
                (prompts, len(range(worker, outputs, workers))) for worker in range(min(workers, outputs))
            ]
        ordered, count = sorted(prompts, key=len), math.ceil(len(prompts) / batch_size)
        return [(ordered[start::count], outputs) for start in range(count)]

    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        fields = case.fields(new_tokens)
        lengths = []
        for batch in case.batches(prompts):
            pending = []
            for share, outputs in shares(batch, fields["num_return_sequences"]):
                pending += translator.translate_batch(
                    _token_texts(case, share),
                    beam_size=fields["num_beams"],
                    num_hypotheses=outputs,
                    length_penalty=fields.get("length_penalty", 1),
                    no_repeat_ngram_size=fields.get("no_repeat_ngram_size", 0),
                    min_decoding_length=fields["min_new_tokens"],
                    max_decoding_length=new_tokens,
                    sampling_topk=fields.get("top_k", 1),
                    sampling_topp=fields.get("top_p", 1),
                    return_end_token=True,
                    asynchronous=True,
                )
            lengths += [len(tokens) for output in pending for tokens in output.result().hypotheses]
        return lengths

    return timed(case, generate)
