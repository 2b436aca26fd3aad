"""The op suite, and whole models against transformers, on one GPU."""

import subprocess

import numpy as np

from gpu.session import ON_ONE_GPU, SMALL_CACHE, Session, Skipped, has_transformers
from reference import comparisons
from reference.questions import recorded
from support.processes import BIN, served_client
from support.seeded import seeded_tokens
from support.tiny_encoder_decoders import TINY_ENCODER_DECODERS
from support.tiny_models import TINY_MODELS

_OPTIONS = (*ON_ONE_GPU, *SMALL_CACHE)
_NO_GPU_STATUS = 77


def run_op_suite(session: Session) -> str:
    with (session.results / "op-suite.txt").open("w") as log:
        status = subprocess.call([BIN / "gpu_kernels_test"], stdout=log, stderr=log, timeout=1800)
    if status == _NO_GPU_STATUS:
        raise RuntimeError("the op suite finds no real GPU")
    if status != 0:
        raise RuntimeError(f"the op suite ended with status {status}: see op-suite.txt")
    return "every case passed"


def _check_decoder(session: Session, name: str) -> None:
    with served_client(session.tiny_model(name), *_OPTIONS, "--dtype", "f32") as client:
        comparisons.assert_tiny_model_matches(client, name)
    if TINY_MODELS[name].dtype != "float32":
        with served_client(session.tiny_model(name), *_OPTIONS) as client:
            allowed = comparisons.DRIFT_ALLOWANCE * recorded("tiny")[name]["drift_in_stored_dtype"]
            np.testing.assert_array_less(comparisons.tiny_drift(client, name), allowed)


def _check_encoder_decoder(session: Session, name: str) -> None:
    comparisons.assert_encoder_decoder_matches(session.tiny_model(name), name, *_OPTIONS)
    if TINY_ENCODER_DECODERS[name].dtype != "float32":
        comparisons.assert_encoder_decoder_stays_near_fp32(session.tiny_model(name), name, *_OPTIONS)


def check_recorded_answers(session: Session) -> str:
    """Goes on after a mismatch, since time on a GPU is scarce."""
    names = ["llama3", "t5"] if session.is_small else [*TINY_MODELS, *TINY_ENCODER_DECODERS]
    failures = []
    for name in names:
        try:
            (_check_decoder if name in TINY_MODELS else _check_encoder_decoder)(session, name)
        except (AssertionError, RuntimeError, OSError) as error:
            failures.append(f"{name}: {error}")
    if failures:
        raise RuntimeError(f"{len(failures)} of {len(names)} models differ\n" + "\n".join(failures))
    return f"{len(names)} tiny models match"


def check_live_transformers(session: Session) -> dict[str, float]:
    """A seeded Llama with heads of a real size, against transformers on this machine's CPU."""
    if not has_transformers():
        raise Skipped("python3 has no torch and transformers")
    import torch
    import transformers

    hidden, length = (128, 40) if session.is_small else (2048, 700)
    sizes = {"num_attention_heads": max(hidden // 128, 2), "num_key_value_heads": 2, "vocab_size": 4 * hidden}
    model = TINY_MODELS["llama3"].with_config(hidden_size=hidden, intermediate_size=3 * hidden, **sizes)
    folder = model.write(session.scratch / "live")
    prompt = seeded_tokens("live", length)

    def theirs(dtype: torch.dtype) -> np.ndarray:
        peer = transformers.AutoModelForCausalLM.from_pretrained(folder, torch_dtype=dtype)
        with torch.inference_mode():
            logprobs = peer(torch.tensor([prompt])).logits[0, :-1].float().log_softmax(-1)
        return logprobs[range(length - 1), prompt[1:]].numpy()

    def ours(dtype: str) -> np.ndarray:
        with served_client(folder, *_OPTIONS, "--dtype", dtype) as client:
            reply = client.generate(input_ids=prompt, max_new_tokens=1, prompt_logprobs=True)
        return np.array(reply["prompt_logprobs"])

    exact = theirs(torch.float32)
    comparisons.assert_close(ours("f32").tolist(), exact.tolist(), "in fp32")
    drift, their_drift = (
        float(np.abs(found - exact).mean()) for found in (ours("auto"), theirs(torch.bfloat16))
    )
    np.testing.assert_array_less(drift, comparisons.DRIFT_ALLOWANCE * their_drift)
    return {"drift": drift, "transformers_drift": their_drift}
