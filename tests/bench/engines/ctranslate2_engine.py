import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from bench.cases import TOP_K, Case, Prompts
from bench.engines.engine import Engine, Lap, timed
from bench.peers_folder import made_once, run_tool
from support.english import tokenizer
from support.real_models import real_model


class CTranslate2(Engine):
    """It has no bf16 on CPUs, so exact precision is fp32."""

    name = "ctranslate2"

    def version(self) -> str:
        return version("ctranslate2")

    def prepare(self, model: str) -> Path:
        def convert(folder: Path) -> None:
            converter = (sys.executable, "-m", "ctranslate2.converters.transformers")
            run_tool(*converter, "--model", real_model(model), "--output_dir", folder, "--force")

        return made_once(f"models/ctranslate2/{model}", convert)

    def setups(self, case: Case) -> list[str]:
        several = len(case.prompt_lengths) > 1
        return ["one batch", "a worker per core", "one prompt at a time"] if several else ["one batch"]

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        import ctranslate2

        workers = threads if setup == "a worker per core" else 1
        batch_size = 1 if setup == "one prompt at a time" else math.ceil(len(case.prompt_lengths) / workers)
        generator = ctranslate2.Generator(
            str(self.prepare(case.model)),
            compute_type="float32",
            inter_threads=workers,
            intra_threads=threads // workers,
        )
        token_text = tokenizer(case.model).id_to_token

        def generate(prompts: Prompts, new_tokens: int) -> list[int]:
            # A batch's prompts run at once only as far as its shortest, so like lengths go together.
            ordered = sorted(prompts, key=len)
            pending = []
            for start in range(0, len(ordered), batch_size):
                batch = ordered[start : start + batch_size]
                pending += generator.generate_batch(
                    [[token_text(token) for token in prompt] for prompt in batch],
                    min_length=new_tokens,
                    max_length=new_tokens,
                    include_prompt_in_result=False,
                    sampling_topk=TOP_K if case.sampled else 1,
                    sampling_temperature=case.temperature,
                    asynchronous=True,
                )
            return [len(output.result().sequences_ids[0]) for output in pending]

        yield timed(generate)
