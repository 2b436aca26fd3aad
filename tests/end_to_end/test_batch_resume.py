"""A batch's output file: through kills, failures and full disks, and never another file's ruin."""

import os
import resource
import signal
from contextlib import contextmanager

import pytest

from launch.batch_commands import replies_in, run_batch, write_requests
from support.processes import SHARDWISE, background, run_shardwise, serve, wait_until

SAMPLED = ("--max-new-tokens", 40, "--ignore-eos", "--temperature", 1, "--seed", 9)
# With so little cache only a few lines run at once, so that a signal finds most of them waiting.
NARROW = ("--threads", 1, "--kv-memory", "256K")
LINES = 1000
STRETCH = 300  # Lines that each stopped run adds. Three times as many fit in a pipe.


@pytest.fixture(scope="module")
def server(tiny_llama):
    with serve(tiny_llama, *NARROW) as running:
        yield running


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    requests = ({"prompt": f"line {index}"} for index in range(LINES))
    return write_requests(tmp_path_factory.mktemp("batch") / "in.jsonl", requests)


@pytest.fixture(scope="module")
def undisturbed(server, source):
    result = run_batch(server, source, *SAMPLED)
    assert (result.returncode, len(replies_in(result.stdout))) == (0, LINES)
    return result.stdout


@contextmanager
def endless_start_of(source, line_count, folder):
    """A pipe with the first lines of `source` that stays open, so that no run ends before it is stopped."""
    pipe = folder / f"pipe-{line_count}"
    os.mkfifo(pipe)
    with pipe.open("r+b", buffering=0) as writer:
        writer.write(b"".join(source.read_bytes().splitlines(keepends=True)[:line_count]))
        yield pipe


def wait_for_more_than(line_count, output):
    wait_until(lambda: output.read_bytes().count(b"\n") > line_count, 120, "more replies")


@pytest.mark.parametrize(
    "endings",
    [[(signal.SIGKILL, -signal.SIGKILL)] * 3, [(signal.SIGINT, 130), (signal.SIGTERM, 1)]],
    ids=["killed", "interrupted"],
)
def test_a_stopped_batch_resumes_to_the_undisturbed_output(
    tiny_llama, source, undisturbed, tmp_path, endings
):
    output = tmp_path / "out.jsonl"
    output.touch()
    command = ("generate", tiny_llama, *NARROW, "--output", output, "--resume", *SAMPLED, "--input")
    for attempt, (ending, status) in enumerate(endings):
        with (
            endless_start_of(source, (attempt + 1) * STRETCH, tmp_path) as pipe,
            background(SHARDWISE, *command, pipe) as running,
        ):
            wait_for_more_than(attempt * STRETCH, output)
            running.process.send_signal(ending)
            assert running.process.wait(60) == status
        assert undisturbed.encode().startswith(output.read_bytes())
    assert run_shardwise(*command, source).returncode == 0
    assert output.read_text() == undisturbed


def test_a_failed_replica_leaves_no_error_lines(tiny_llama, source, undisturbed, tmp_path):
    output = tmp_path / "out.jsonl"
    output.touch()
    with serve(tiny_llama, *NARROW) as doomed, endless_start_of(source, STRETCH, tmp_path) as pipe:
        rank = doomed.ranks()[0]["pid"]
        options = ("--connect", doomed.endpoint, "--input", pipe, "--output", output, *SAMPLED)
        with background(SHARDWISE, "generate", *options) as running:
            wait_for_more_than(0, output)
            os.kill(rank, signal.SIGKILL)
            assert running.process.wait(60) == 1
            assert "--resume" in running.log()
    assert undisturbed.startswith(output.read_text())


def test_a_full_disk_is_an_error_and_its_torn_line_is_repaired(server, source, undisturbed, tmp_path):
    output = tmp_path / "out.jsonl"
    room = len(undisturbed.encode()) - 1000

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = run_batch(server, source, *SAMPLED, "--output", output, preexec_fn=limit_files)
    assert result.returncode == 1
    assert f"cannot write to {output}" in result.stderr
    assert run_batch(server, source, *SAMPLED, "--output", output, "--resume").returncode == 0
    assert output.read_text() == undisturbed


def test_earlier_errors_still_count_and_a_finished_batch_needs_no_model(server, tmp_path):
    source = write_requests(tmp_path / "in.jsonl", [{"prompt": "a"}, {"prompt": 5}])
    output = tmp_path / "out.jsonl"
    assert run_batch(server, source, "--output", output).returncode == 1
    before = output.read_text()
    result = run_shardwise("generate", "./absent", "--input", source, "--output", output, "--resume")
    assert result.returncode == 1
    assert "1 of 2 lines failed" in result.stderr
    assert output.read_text() == before


def test_no_file_is_overwritten(server, tmp_path):
    source = write_requests(tmp_path / "in.jsonl", [{"prompt": "a"}, {"prompt": "b"}])
    other = write_requests(tmp_path / "other.jsonl", [{"prompt": "a"}, {"prompt": "c"}])
    shorter = write_requests(tmp_path / "shorter.jsonl", [{"prompt": "a"}])
    output, notes, link = tmp_path / "out.jsonl", tmp_path / "notes", tmp_path / "link"
    assert run_batch(server, source, "--output", output).returncode == 0
    notes.write_text("no newline")
    link.symlink_to(source)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in [
        ((source, "--output", output), "--resume"),
        ((source, "--output", link, "--resume"), "both the input and the output"),
        ((other, "--output", output, "--resume"), "another input"),
        ((shorter, "--output", output, "--resume"), "another input"),
        ((source, "--output", notes, "--resume"), "not a reply"),
        ((source, "--output", other, "--resume"), "not a reply"),
    ]:
        result = run_batch(server, *arguments)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
