"""Runs clang-tidy over a build's sources, several at a time in one translation unit.

Nearly all of its time goes on the library headers, which the files of one target share. A batch that does not
pass is checked again file by file, so that only what a file shows on its own is reported.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 16  # In a batch: one finding costs a run over each of them.

_UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format puts the declarations of a namespace, and nothing else, at the start of a line.
_DECLARED_NAME = re.compile(
    r"^(?:(?:struct|class|enum class) (\w+)"
    r"|(?!using |template |TEST)[a-zA-Z\[][^(=\n]*? (\w+)(?:\[\w*\])?(?: =|[({]))",
    re.MULTILINE,
)
# What would change the meaning of the files after it.
_LEAKS = re.compile(r"^#\s*(?:define|undef)|^int main\(", re.MULTILINE)


@dataclass
class Batch:
    flags: tuple[str, ...]
    files: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)


def flags_by_file(build: Path) -> dict[Path, tuple[str, ...]]:
    """Kernels are checked as g++ compiles them for the emulator, since clang-tidy cannot follow nvcc."""
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        if Path(compiler).name != "nvcc":
            found[Path(entry["file"])] = tuple(words[: words.index("-o")])
    return found


def private_names(source: str) -> set[str]:
    bodies = "".join(_UNNAMED_NAMESPACE.findall(source))
    return {kind or other for kind, other in _DECLARED_NAME.findall(bodies)}


def make_batches(files: dict[Path, tuple[str, ...]]) -> list[Batch]:
    """Files go together if they have the same flags, and no private name in common."""
    alone = []
    by_flags: dict[tuple[str, ...], list[Batch]] = defaultdict(list)
    for file, flags in sorted(files.items()):
        source = file.read_text()
        if _LEAKS.search(source):
            alone.append(Batch(flags, [file]))
            continue
        names = private_names(source)
        batches = by_flags[flags]
        batch = next((b for b in batches if len(b.files) < MOST_FILES and not b.private_names & names), None)
        if batch is None:
            batches.append(batch := Batch(flags))
        batch.files.append(file)
        batch.private_names |= names
    together = [batch for batches in by_flags.values() for batch in batches]
    return sorted(together + alone, key=lambda batch: -len(batch.files))


def findings_in(file: Path, flags: tuple[str, ...]) -> str:
    options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    command = ["clang-tidy", *options, str(file), "--", *flags, "-Wno-unknown-warning-option", "-Wno-error"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else result.stdout or f"{file}: {result.stderr}"


def check(batch: Batch, joined: Path) -> str:
    together = ""
    if len(batch.files) > 1:
        joined.write_text("".join(f'#include "{file}"\n' for file in batch.files))
        together = findings_in(joined, batch.flags)
        if not together:
            return ""
    apart = "".join(findings_in(file, batch.flags) for file in batch.files)
    if together and not apart:
        print(f"Slow, since these files clash when joined: {together.splitlines()[0]}", flush=True)
    return apart


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("patterns", nargs="*", help="regular expressions that narrow the files")
    options = parser.parse_args()

    wanted = re.compile("|".join(options.patterns))
    files = {file: flags for file, flags in flags_by_file(options.build).items() if wanted.search(str(file))}
    batches = make_batches(files)
    folder = options.build / "tidy"
    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        findings = "".join(pool.map(check, batches, (folder / f"{n}.cpp" for n in range(len(batches)))))
    print(f"{findings}{len(files)} files in {len(batches)} batches")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
