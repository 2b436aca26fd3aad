"""Speed on one GPU, with random weights of published shapes, and transformers beside it if it is here."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

from gpu.session import ON_ONE_GPU, Session, Skipped, has_transformers, json_output
from gpu.shapes import LLAMA_3_8B, T5_BASE
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS


@dataclass(frozen=True)
class Workload:
    config: dict[str, Any]
    streams: int
    beams: int = 1
    tokens: int = 128  # Of each prompt, and of each output.

    @property
    def has_encoder(self) -> bool:
        return self.config.get("is_encoder_decoder", False)


WORKLOADS = {
    "llama-8b": Workload(LLAMA_3_8B, streams=1024),
    "t5-base": Workload(T5_BASE, streams=128, beams=4),
}
# transformers holds a whole batch's cache and logits at once.
_MOST_PEER_STREAMS = 256


def _workload(session: Session, name: str) -> Workload:
    workload = WORKLOADS[name]
    if not session.is_small:
        return workload
    tiny = TINY_ENCODER_DECODERS["t5"] if workload.has_encoder else TINY_MODELS["llama3"]
    return replace(workload, config=tiny.config, streams=2, tokens=12)


def measure_shardwise(name: str, session: Session) -> Any:
    workload = _workload(session, name)
    config = session.scratch / f"{name}.json"
    config.write_text(json.dumps(workload.config))
    lengths = ("--prompt-tokens", workload.tokens, "--output-tokens", workload.tokens)
    load = ("--streams", workload.streams, "--num-beams", workload.beams)
    return json_output("bench", config, "--random-weights", *ON_ONE_GPU, *lengths, *load)


def measure_transformers(name: str, session: Session) -> dict[str, float]:
    if not has_transformers():
        raise Skipped("python3 has no torch and transformers")
    import torch
    import transformers

    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not session.is_small:
        raise Skipped("this torch cannot use the GPU")
    workload = _workload(session, name)
    kind = transformers.AutoModelForSeq2SeqLM if workload.has_encoder else transformers.AutoModelForCausalLM
    with torch.device(device):
        config = transformers.AutoConfig.for_model(**workload.config)
        model = kind.from_config(config, torch_dtype=torch.bfloat16).eval()

    def seconds(streams: int, new_tokens: int, beams: int = 1) -> float:
        prompts = torch.randint(2, config.vocab_size, (streams, workload.tokens), device=device)
        lengths = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
        start = time.perf_counter()
        mask = torch.ones_like(prompts)
        model.generate(prompts, attention_mask=mask, do_sample=False, num_beams=beams, **lengths).cpu()
        return time.perf_counter() - start

    seconds(1, 2)
    first = seconds(1, 1)
    streams = min(workload.streams, _MOST_PEER_STREAMS)
    return {
        "first_token_seconds": first,
        "token_seconds": (seconds(1, workload.tokens) - first) / (workload.tokens - 1),
        "streams": streams,
        "tokens_per_second": streams * workload.tokens / seconds(streams, workload.tokens, workload.beams),
    }


def measure_start(session: Session) -> dict[str, float]:
    """From the start of the process to its first token and its exit. The first run fills the file cache."""
    if session.checkpoint is None:
        raise Skipped("this needs --checkpoint")
    for _ in range(2):
        start = time.perf_counter()
        json_output("generate", session.checkpoint, "Hello", "--max-new-tokens", 1, *ON_ONE_GPU)
    return {"seconds": time.perf_counter() - start}
