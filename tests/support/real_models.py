"""The published models that the tests and the benchmark use."""

from functools import cache
from pathlib import Path

GPT2 = "openai-community/gpt2"
SMOLLM2_135M = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_1_7B = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
T5_SMALL = "google-t5/t5-small"
FLAN_T5_BASE = "google/flan-t5-base"
BART_LARGE_CNN = "facebook/bart-large-cnn"

_REQUIRED_FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json"]
_FILES = [*_REQUIRED_FILES, "tokenizer_config.json"]


@cache
def real_model(name: str) -> Path:
    """The model's folder in the standard hub cache. Only what the cache lacks is downloaded."""
    # Not at the top: the GPU bundle has only numpy.
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        if all((folder / file).exists() for file in _REQUIRED_FILES):
            return folder
    except LocalEntryNotFoundError:
        pass
    return Path(snapshot_download(name, allow_patterns=_FILES))
