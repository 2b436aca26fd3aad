import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.cases import TOP_K, Case, Prompts
from bench.engines.engine import Engine, Lap, left_padded, timed
from bench.peers_folder import made_once, run_tool, stored_in_bfloat16
from support.real_models import real_model

_ATTENTION_BACKENDS = {"paged attention": "PA", "plain attention": "SDPA"}


class OpenVino(Engine):
    name = "openvino"

    def version(self) -> str:
        return version("openvino-genai")

    def prepare(self, model: str) -> Path:
        def convert(folder: Path) -> None:
            # The exporter has no bf16 format. Given none, it quantises a large model.
            weights = "fp16" if stored_in_bfloat16(model) else "fp32"
            exporter = (sys.executable, "-m", "optimum.commands.optimum_cli", "export", "openvino")
            options = ("--task", "text-generation-with-past", "--weight-format", weights)
            run_tool(*exporter, "--model", real_model(model), *options, folder)

        return made_once(f"models/openvino/{model}", convert)

    def setups(self, case: Case) -> list[str]:
        return list(_ATTENTION_BACKENDS)

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        import openvino
        import openvino_genai

        properties = {"INFERENCE_NUM_THREADS": threads, "ATTENTION_BACKEND": _ATTENTION_BACKENDS[setup]}
        if not stored_in_bfloat16(case.model):
            # It would otherwise drop to bf16 and an 8-bit cache.
            properties |= {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
        pipeline = openvino_genai.LLMPipeline(self.prepare(case.model), "CPU", **properties)

        def generate(prompts: Prompts, new_tokens: int) -> list[int]:
            ids, mask = (openvino.Tensor(np.array(rows, dtype=np.int64)) for rows in left_padded(prompts))
            config = openvino_genai.GenerationConfig(
                max_new_tokens=new_tokens,
                ignore_eos=True,
                do_sample=case.sampled,
                top_k=TOP_K,
                temperature=case.temperature,
            )
            outputs = pipeline.generate(openvino_genai.TokenizedInputs(ids, mask), config)
            return [len(tokens) for tokens in outputs.tokens]

        yield timed(generate)
