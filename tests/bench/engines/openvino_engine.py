import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.cases import TOP_K, Case, DecoderCase, Prompts
from bench.engines.engine import Engine, Lap, encoder_decoder_lap, padded, timed
from bench.peers_folder import made_once, run_tool, stored_in_bfloat16
from support.real_models import real_model

_ATTENTION_BACKENDS = {"paged attention": "PA", "plain attention": "SDPA"}
# An encoder-decoder searches in PyTorch, whose idle threads spin on the cores that the model needs.
_LONE_SEARCH = "search on one core"


class OpenVino(Engine):
    name = "openvino"

    def version(self) -> str:
        return version("openvino-genai")

    def prepare(self, case: Case) -> Path:
        model = case.model

        def convert(folder: Path) -> None:
            # The exporter has no bf16 format. Given none, it quantises a large model.
            weights = "fp16" if stored_in_bfloat16(model) else "fp32"
            exporter = (sys.executable, "-m", "optimum.commands.optimum_cli", "export", "openvino")
            task = "text" if isinstance(case, DecoderCase) else "text2text"
            options = ("--task", f"{task}-generation-with-past", "--weight-format", weights)
            run_tool(*exporter, "--model", real_model(model), *options, folder)

        return made_once(f"models/openvino/{model}", convert)

    def setups(self, case: Case) -> list[str]:
        return (
            list(_ATTENTION_BACKENDS)
            if isinstance(case, DecoderCase)
            else ["search on all cores", _LONE_SEARCH]
        )

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        properties: dict[str, object] = {"INFERENCE_NUM_THREADS": threads}
        if not stored_in_bfloat16(case.model):
            # It would otherwise drop to bf16 and an 8-bit cache.
            properties |= {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
        folder = self.prepare(case)
        if isinstance(case, DecoderCase):
            yield _decoder_lap(case, folder, properties | {"ATTENTION_BACKEND": _ATTENTION_BACKENDS[setup]})
        else:
            import torch
            from optimum.intel import OVModelForSeq2SeqLM

            torch.set_num_threads(1 if setup == _LONE_SEARCH else threads)
            yield encoder_decoder_lap(case, OVModelForSeq2SeqLM.from_pretrained(folder, ov_config=properties))


def _decoder_lap(case: DecoderCase, folder: Path, properties: dict[str, object]) -> Lap:
    import openvino
    import openvino_genai

    pipeline = openvino_genai.LLMPipeline(folder, "CPU", **properties)

    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        ids, mask = (openvino.Tensor(np.array(rows, dtype=np.int64)) for rows in padded(prompts, left=True))
        config = openvino_genai.GenerationConfig(
            max_new_tokens=new_tokens,
            ignore_eos=True,
            do_sample=case.sampled,
            top_k=TOP_K,
            temperature=case.temperature,
        )
        outputs = pipeline.generate(openvino_genai.TokenizedInputs(ids, mask), config)
        return [len(tokens) for tokens in outputs.tokens]

    return timed(case, generate)
