"""A model gives transformers' answers from every form of pytorch_model.bin, and no pickle runs code."""

import json
import os
import pickle
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors

from reference.comparisons import assert_tiny_model_matches
from support.processes import run_shardwise, served_client
from support.tiny_models import TINY_MODELS
from support.torch_files import View, write_older_form, write_zip64_form, write_zip_form

Layout = Callable[[str, np.ndarray], View]


def row_major(code: str, values: np.ndarray) -> View:
    storage = values.flatten()
    return View(code, storage, storage.reshape(values.shape))


def column_major(code: str, values: np.ndarray) -> View:
    view = row_major(code, values.T)
    return View(code, view.storage, view.values.T)


def cut_from_a_larger_tensor(code: str, values: np.ndarray) -> View:
    view = row_major(code, np.pad(values, 3))
    return View(code, view.storage, view.values[(slice(3, -3),) * values.ndim])


def every_other_element(code: str, values: np.ndarray) -> View:
    view = row_major(code, np.stack([np.zeros_like(values), values], axis=-1))
    return View(code, view.storage, view.values[..., 1])


def spaced_vectors(code: str, values: np.ndarray) -> View:
    return (every_other_element if values.ndim == 1 else cut_from_a_larger_tensor)(code, values)


def as_torch_folder(name: str, folder: Path, write: Callable, layout: Layout = row_major) -> Path:
    """A tiny model with a .bin file for each of its safetensors files."""
    TINY_MODELS[name].write(folder)
    for file in folder.glob("*.safetensors"):
        views = {}
        for key, tensor in safetensors.deserialize(file.read_bytes()):
            bits = np.frombuffer(tensor["data"], "<u4" if tensor["dtype"] == "F32" else "<u2")
            views[key] = layout(tensor["dtype"], bits.reshape(tensor["shape"]))
        if TINY_MODELS[name].config.get("tie_word_embeddings") and "model.embed_tokens.weight" in views:
            # torch saves both names of one storage.
            views["lm_head.weight"] = views["model.embed_tokens.weight"]
        write(folder / f"pytorch_{file.stem}.bin", views)
        file.unlink()
    for index in folder.glob("model.safetensors.index.json"):
        files = json.loads(index.read_text())["weight_map"]
        renamed = {key: f"pytorch_{Path(file).stem}.bin" for key, file in files.items()}
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": renamed}))
        index.unlink()
    return folder


def load_failure(folder: Path) -> str:
    result = run_shardwise("generate", folder, "Hello", "--ranks", 1)
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("name", "write", "layout", "ranks"),
    [
        ("gpt2", write_zip_form, row_major, 1),
        ("gpt2", write_older_form, column_major, 2),
        ("llama2", write_older_form, row_major, 1),
        ("llama2", write_zip64_form, column_major, 2),
        ("llama-biases", write_older_form, spaced_vectors, 2),
        ("qwen2", write_zip_form, column_major, 1),
        ("qwen3", write_zip64_form, cut_from_a_larger_tensor, 3),
    ],
)
def test_torch_files_give_transformers_answers(tmp_path, name, write, layout, ranks):
    folder = as_torch_folder(name, tmp_path, write, layout)
    with served_client(folder, "--dtype", "f32", "--ranks", ranks) as client:
        assert_tiny_model_matches(client, name)


def test_safetensors_come_first(tmp_path):
    TINY_MODELS["llama2"].write(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"stale")
    assert run_shardwise("generate", tmp_path, "Hello", "--ranks", 1).returncode == 0


def test_a_matrix_with_no_contiguous_axis_is_refused_by_name(tmp_path):
    failure = load_failure(as_torch_folder("gpt2", tmp_path, write_zip_form, every_other_element))
    assert ".weight' has strides" in failure


def test_a_compressed_archive_is_refused(tmp_path):
    deflated = partial(write_zip_form, compression=zipfile.ZIP_DEFLATED)
    assert "is compressed" in load_failure(as_torch_folder("gpt2", tmp_path, deflated))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_would_run_a_command_is_refused_by_name(tmp_path, zipped):
    witness = tmp_path / "witness"

    class Command:
        def __reduce__(self):
            return os.system, (f"touch {witness}",)

    def write(path, _views):
        content = pickle.dumps({"weight": Command()}, protocol=2).replace(b"cposix\n", b"cos\n")
        path.write_bytes(content)
        if zipped:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("archive/data.pkl", content)

    failure = load_failure(as_torch_folder("gpt2", tmp_path, write))
    assert "pytorch_model.bin" in failure
    assert '"os.system"' in failure
    assert not witness.exists()
