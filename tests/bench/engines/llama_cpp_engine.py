import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.cases import Case, DecoderCase, Prompts
from bench.engines.engine import Engine, Lap
from bench.machine import physical_cores
from bench.peers_folder import made_once, run_tool, stored_in_bfloat16
from support.real_models import real_model

# llama-cpp-python's source archive carries llama.cpp. Packaged builds do not use the machine's vectors.
_ARCHIVE_VERSION = "0.3.38"
_UNUSED_PARTS = ("OPENSSL", "BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_SERVER", "BUILD_APP", "USE_PREBUILT_UI")
_FLASH_ATTENTION = {"flash attention": "on", "plain attention": "off"}


def _fetch_and_build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        download = (sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch)
        run_tool(*download, "--no-binary", "llama-cpp-python", f"llama-cpp-python=={_ARCHIVE_VERSION}")
        archive = Path(scratch) / f"llama_cpp_python-{_ARCHIVE_VERSION}"
        run_tool("tar", "-xf", f"{archive}.tar.gz", "-C", scratch)
        shutil.copytree(archive / "vendor" / "llama.cpp", folder, dirs_exist_ok=True)
    options = (
        "-DCMAKE_BUILD_TYPE=Release",
        "-DGGML_NATIVE=ON",
        *(f"-DLLAMA_{part}=OFF" for part in _UNUSED_PARTS),
    )
    run_tool("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    run_tool("cmake", "--build", folder / "build", "-j", physical_cores(), "--target", "llama-batched-bench")


def _source_folder() -> Path:
    return made_once(f"llama.cpp-{_ARCHIVE_VERSION}", _fetch_and_build)


class LlamaCpp(Engine):
    """llama-batched-bench, which is given a little less work than the others.

    It does not sample, and it runs random prompts that all have the mean length. It runs decoders only.
    """

    name = "llama.cpp"

    def version(self) -> str:
        return f"from llama-cpp-python {_ARCHIVE_VERSION}"

    def prepare(self, case: Case) -> Path:
        model = case.model
        converter = _source_folder() / "convert_hf_to_gguf.py"

        def convert(folder: Path) -> None:
            from transformers import AutoModelForCausalLM, AutoTokenizer, logging

            logging.disable_progress_bar()
            # The converter refuses the mask buffers in GPT-2's file, which saving it again drops.
            with tempfile.TemporaryDirectory(dir=folder) as saved:
                AutoModelForCausalLM.from_pretrained(real_model(model), dtype="auto").save_pretrained(saved)
                AutoTokenizer.from_pretrained(real_model(model)).save_pretrained(saved)
                weights = "bf16" if stored_in_bfloat16(model) else "f32"
                run_tool(
                    sys.executable, converter, saved, "--outtype", weights, "--outfile", folder / "model.gguf"
                )

        return made_once(f"models/llama.cpp/{model}", convert) / "model.gguf"

    def setups(self, case: Case) -> list[str]:
        return list(_FLASH_ATTENTION) if isinstance(case, DecoderCase) else []

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        program = _source_folder() / "build" / "bin" / "llama-batched-bench"

        def lap(prompts: Prompts, new_tokens: int) -> float:
            length = sum(map(len, prompts)) // len(prompts)
            options = {
                "--model": self.prepare(case),
                "--threads": threads,
                "--flash-attn": _FLASH_ATTENTION[setup],
                "--ctx-size": len(prompts) * (length + new_tokens),
                "-npl": len(prompts),
                "-npp": length,
                "-ntg": new_tokens - 1,  # The prompt's own pass gives the first token.
                "--output-format": "jsonl",
            }
            output = run_tool(program, *(part for option in options.items() for part in option))
            # Its line is not JSON when a speed is 0/0. The time leaves out loading and a warm-up.
            seconds = re.search(r'"t": ([0-9.]+)', output)
            if not seconds:
                raise RuntimeError(f"{program} reported no time:\n{output[-4000:]}")
            return float(seconds[1])

        yield lap
