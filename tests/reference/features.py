"""Checks that a missing feature could not give a tiny model's recorded answers."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from reference.oracle import Oracle
from reference.questions import TOLERANCE
from support.checkpoints import TinyModel

_CLEAR_CHANGE = 10 * TOLERANCE

# A misreading of each config field: mostly the value that it has when it is ignored.
_MISREADINGS: dict[str, Any] = {
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "layer_norm_epsilon": 1e-5,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000.0,
    "factor": 1.0,
    "low_freq_factor": 2.0,
    "high_freq_factor": 3.0,
    "original_max_position_embeddings": 2048,
    "attention_factor": None,
    "beta_fast": 32,
    "beta_slow": 1,
    "mscale": None,
    "mscale_all_dim": None,
    "truncate": True,
    "layer_types": None,
    "relative_attention_max_distance": 128,
    "scale_decoder_outputs": True,
    "scale_embedding": False,
    "activation_function": "gelu",
}


def _misread_configs(config: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each misread field, with the change to the config's top level that it makes."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from ((inner, {key: value | change}) for inner, change in _misread_configs(value))
        elif key in _MISREADINGS:
            yield key, {key: _MISREADINGS[key]}
    if config.get("use_sliding_window") is False:
        yield "use_sliding_window", {"use_sliding_window": True}
    elif window := config.get("sliding_window"):
        yield from (("sliding_window", {"sliding_window": window + step}) for step in (-1, 1))
        if "max_window_layers" in config and "layer_types" not in config:
            yield "max_window_layers", {"max_window_layers": 0}


def _broken_oracles(model: TinyModel, folder: Path) -> Iterator[tuple[str, Oracle]]:
    for feature, change in _misread_configs(model.config):
        yield feature, Oracle(model.with_config(**change).write(folder))
    oracle = Oracle(model.write(folder))
    for tensor_name, tensor in oracle.model.state_dict().items():
        # Softmax cancels a key's bias, unless RoPE turns it.
        if model.has_encoder and tensor_name.endswith("k_proj.bias"):
            continue
        if tensor.squeeze().dim() == 1 and tensor.any():
            kept = tensor.clone()
            tensor.fill_(0 if tensor_name.endswith("bias") else 1)
            yield tensor_name, oracle
            tensor.copy_(kept)


def check_features(name: str, model: TinyModel, logprobs_from: Callable[[Oracle], torch.Tensor]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        logprobs = logprobs_from(Oracle(model.write(Path(scratch))))
        for feature, broken in _broken_oracles(model, Path(scratch)):
            change = (logprobs_from(broken) - logprobs).abs().max()
            if change < _CLEAR_CHANGE:
                raise ValueError(f"{name} does not test {feature}: answers move by only {change:.5f}")
