"""No fault of the network, the disk or the process leaves a file that looks complete."""

import json
import resource
import signal
import threading
from pathlib import Path

import pytest

from launch.hub_commands import WEIGHTS, assert_fails, contents, download, generate
from launch.mock_hub import REPOSITORY, Response
from support.processes import SHARDWISE, background, run_shardwise, wait_until

pytest_plugins = ["launch.hub_fixture"]

PART = 30_000  # Less than the tiny model's weights.


def partial_size(home: Path) -> int:
    return sum(path.stat().st_size for path in home.glob(f"hub/*/blobs/{'?' * 64}.incomplete"))


def assert_no_weights(home: Path) -> None:
    assert not list(home.glob(f"hub/*/snapshots/*/{WEIGHTS}"))
    assert not list(home.glob(f"hub/*/blobs/{'?' * 64}"))


def stall_first_download(hub) -> threading.Event:
    release = threading.Event()

    def stall(request, response):
        if request.at_store and len(hub.downloads(WEIGHTS)) == 1:
            response.cut_at, response.hold = PART, release

    hub.interfere = stall
    return release


def ranges(hub) -> list[str | None]:
    return [request.headers.get("Range") for request in hub.downloads(WEIGHTS)]


def test_a_line_that_keeps_breaking_resumes_each_time(hub, tiny_llama):
    weights = (tiny_llama / WEIGHTS).read_bytes()
    piece = len(weights) // 7 + 1

    def cut(request, response):
        response.cut_at = piece if request.at_store else None

    hub.interfere = cut
    assert (download() / WEIGHTS).read_bytes() == weights
    assert ranges(hub) == [None] + [f"bytes={piece * index}-" for index in range(1, 7)]


def test_a_server_that_cannot_resume_sends_it_all_again(hub, tiny_llama):
    weights = (tiny_llama / WEIGHTS).read_bytes()

    def ignore_range(request, response):
        if request.at_store:
            return Response(200, body=weights, cut_at=None if "Range" in request.headers else PART)

    hub.interfere = ignore_range
    assert (download() / WEIGHTS).read_bytes() == weights


def test_a_stalled_download_times_out_and_resumes(hub, tiny_llama):
    release = stall_first_download(hub)
    assert contents(download(env={"HF_HUB_DOWNLOAD_TIMEOUT": "1"}, timeout=40)) == contents(tiny_llama)
    release.set()


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_a_stopped_download_is_taken_up_by_the_next(hub, tiny_llama, tmp_path, stop, status):
    release = stall_first_download(hub)
    with background(SHARDWISE, "download", REPOSITORY) as running:
        wait_until(lambda: partial_size(tmp_path) == PART, 30, "the first part")
        running.process.send_signal(stop)
        assert running.process.wait(10) == status
    release.set()
    assert_no_weights(tmp_path)
    assert_fails(generate(env={"HF_HUB_OFFLINE": "1"}), "offline")
    assert contents(download()) == contents(tiny_llama)
    assert ranges(hub) == [None, f"bytes={PART}-"]


def test_two_downloads_at_once_fetch_each_byte_once(hub, tmp_path):
    release = stall_first_download(hub)
    with background(SHARDWISE, "download", REPOSITORY) as first:
        wait_until(lambda: partial_size(tmp_path) == PART, 30, "the first part")
        with background(SHARDWISE, "download", REPOSITORY) as second:
            wait_until(lambda: "waiting for another" in second.log(), 30, "the second to meet the lock")
            release.set()
            assert (first.process.wait(30), second.process.wait(30)) == (0, 0)
    assert ranges(hub) == [None, f"bytes={PART}-"]


def test_a_failed_write_is_reported_and_resumed_later(hub, tiny_llama, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (PART, PART))

    assert_fails(run_shardwise("download", REPOSITORY, preexec_fn=limit_file_size), f"cannot write {WEIGHTS}")
    assert_no_weights(tmp_path)
    assert contents(download()) == contents(tiny_llama)


def test_a_file_larger_than_the_disk_is_refused_before_its_first_byte(hub):
    def enlarge(request, response):
        if request.file == WEIGHTS:
            response.headers["X-Linked-Size"] = str(2**60)

    hub.interfere = enlarge
    assert_fails(run_shardwise("download", REPOSITORY), "not enough disk space")
    assert hub.downloads(WEIGHTS) == []


@pytest.mark.parametrize("file", [WEIGHTS, "tokenizer.json"])
def test_a_wrong_byte_is_caught(hub, tmp_path, file):
    def corrupt(request, response):
        if request.file == file and response.status == 200:
            response.body = response.body[:-1] + bytes([response.body[-1] ^ 1])

    hub.interfere = corrupt
    assert_fails(run_shardwise("download", REPOSITORY), f"{file} is corrupt")
    assert not list(tmp_path.glob(f"hub/*/snapshots/*/{file}"))


def test_a_damaged_part_is_thrown_away(hub, tiny_llama):
    blob = (download() / WEIGHTS).resolve()
    blob.unlink()
    blob.with_suffix(".incomplete").write_bytes(b"\xff" * PART)
    assert contents(download()) == contents(tiny_llama)


def test_an_update_that_fails_leaves_the_old_commit_in_use(hub, tiny_model):
    download()
    hub.publish(tiny_model("llama-biases"))
    hub.interfere = lambda request, response: Response(403) if request.at_store else None
    assert_fails(run_shardwise("download", REPOSITORY), "HTTP 403")
    assert generate(env={"HF_HUB_OFFLINE": "1"}).returncode == 0


def test_a_busy_hub_is_asked_again_but_not_for_ever(hub, tiny_llama):
    hub.interfere = lambda request, response: Response(429) if len(hub.requests) < 3 else None
    assert contents(download()) == contents(tiny_llama)
    hub.interfere = lambda request, response: Response(503)
    assert_fails(run_shardwise("download", REPOSITORY), "HTTP 503")


@pytest.mark.parametrize("header", ["X-Repo-Commit", "ETag"])
def test_a_header_cannot_name_a_path(hub, tmp_path, header):
    hub.interfere = lambda request, response: response.headers.update({header: "../../../outside"})
    assert_fails(run_shardwise("download", REPOSITORY), "no valid commit, etag and size")
    assert list(tmp_path.iterdir()) == []


def test_an_index_cannot_name_a_file_outside_its_snapshot(hub, tiny_model):
    files = hub.commits[hub.publish(tiny_model("llama2"))]
    files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": {"a": "../outside.safetensors"}}).encode()
    assert_fails(run_shardwise("download", REPOSITORY), "not a file inside the model's folder")
