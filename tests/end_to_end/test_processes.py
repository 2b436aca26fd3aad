"""Starting, stopping and losing the processes of a cluster."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.processes import SHARDWISE, WORKER, background, coordinator, run_shardwise, serve, wait_until
from support.tiny_models import TINY_MODELS

ORPHAN_SECONDS = 35
ENDLESS = {"prompt": "a", "ignore_eos": True, "stream": True}


@pytest.fixture(scope="module")
def long_model(tmp_path_factory):
    """Its context takes minutes to fill, so that a request without a length is still running when we act."""
    model = TINY_MODELS["llama3"].with_config(max_position_embeddings=200_000)
    return model.write(tmp_path_factory.mktemp("long"))


def process_fields(pid: int) -> list[str]:
    """The state, the parent and so on; nothing once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def is_running(pid: int) -> bool:
    return process_fields(pid)[:1] not in ([], ["Z"])


def parent_of(pid: int) -> int:
    return int(process_fields(pid)[1])


def descendants(pid: int) -> list[int]:
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    children = [other for other in pids if process_fields(other)[1:2] == [str(pid)]]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def run_folder_of(rank: int) -> Path:
    return Path(re.findall(r"ipc://(.*?)/workers", Path(f"/proc/{rank}/cmdline").read_text())[0])


def shared_files_of(pid: int) -> set[Path]:
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return {Path(fields[5]) for fields in mappings if fields[1] == "rw-s"}


def listeners_of(pid: int) -> list[str]:
    """The local addresses of its listening TCP sockets, in the kernel's hexadecimal."""
    sockets = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def mpirun(ranks: int, *worker_arguments: object):
    flags = ("--allow-run-as-root", "--oversubscribe", "-np", ranks)
    return background("mpirun", *flags, WORKER, *worker_arguments)


def last_reply(client):
    while (reply := client.receive())["type"] == "delta":
        pass
    return reply


def test_several_ranks_run_under_mpirun_and_keep_to_themselves(tiny_llama):
    with serve(tiny_llama, "--ranks", 2) as server:
        ranks = [rank["pid"] for rank in server.ranks()]
        (launcher,) = {parent_of(rank) for rank in ranks}
        assert parent_of(launcher) == server.process.pid
        assert os.getpgid(launcher) != os.getpgid(server.process.pid)

        folder = run_folder_of(ranks[0])
        assert folder.stat().st_mode & 0o777 == 0o700
        assert all(path.is_relative_to(folder) for rank in ranks for path in shared_files_of(rank))
        addresses = {
            address for pid in (server.process.pid, launcher, *ranks) for address in listeners_of(pid)
        }
        assert addresses <= {"0100007F", "00000000000000000000000001000000"}


def test_the_users_mpi_settings_win(tiny_llama):
    result = run_shardwise("generate", tiny_llama, "a", "--ranks", 2, env={"OMPI_MCA_pml": "no_such_layer"})
    assert result.returncode == 1
    assert "mpirun exited with status" in result.stderr


def test_a_missing_mpirun_is_named(tiny_llama, tmp_path):
    result = run_shardwise("generate", tiny_llama, "a", "--ranks", 2, env={"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "cannot start mpirun" in result.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_sigterm_finishes_what_is_running_and_leaves_nothing(long_model, ranks):
    with serve(long_model, "--ranks", ranks) as server, server.client() as client:
        family = descendants(server.process.pid)
        folder = run_folder_of(server.ranks()[0]["pid"])
        assert client.ask({**ENDLESS, "max_new_tokens": 2000})["type"] == "delta"
        server.process.terminate()
        assert last_reply(client)["usage"]["completion_tokens"] == 2000
        assert server.process.wait(30) == 0
        assert server.process.communicate()[0] == b""
        assert not any(process_fields(pid) for pid in family)
        assert not folder.exists()


def test_ctrl_c_ends_a_servers_requests(long_model):
    with serve(long_model, "--ranks", 2) as server, server.client() as client:
        assert client.ask(ENDLESS)["type"] == "delta"
        os.killpg(server.process.pid, signal.SIGINT)
        assert last_reply(client)["code"] == "unavailable"
        assert server.process.wait(10) == 130


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_in_mid_answer(long_model, ranks):
    with background(SHARDWISE, "generate", long_model, "a", "--ignore-eos", "--ranks", ranks) as running:
        assert running.process.stdout and running.process.stdout.read(1)
        family = descendants(running.process.pid)
        os.killpg(running.process.pid, signal.SIGINT)
        running.process.communicate(timeout=10)
        assert running.process.returncode == 130
        assert not any(process_fields(pid) for pid in family)
        assert "error" not in running.log()


@pytest.mark.parametrize(("ranks", "victim"), [(1, 0), (2, 0), (2, 1), (2, "mpirun")])
def test_a_dead_replica_ends_the_requests_and_the_command(long_model, ranks, victim):
    with serve(long_model, "--ranks", ranks) as server, server.client() as client:
        pids = [rank["pid"] for rank in server.ranks()]
        assert client.ask(ENDLESS)["type"] == "delta"
        os.kill(parent_of(pids[0]) if victim == "mpirun" else pids[victim], signal.SIGKILL)
        assert last_reply(client)["code"] == "unavailable"
        assert server.process.wait(15) == 1
        assert "killed by signal 9" in server.log().splitlines()[-1]
        assert not any(process_fields(pid) for pid in pids)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_killed_launcher_leaves_no_rank_and_the_next_start_sweeps_its_files(tiny_llama, ranks):
    with serve(tiny_llama, "--ranks", ranks) as server:
        family = descendants(server.process.pid)
        folder = run_folder_of(server.ranks()[0]["pid"])
        server.process.kill()
        wait_until(lambda: not any(map(is_running, family)), ORPHAN_SECONDS, "the orphans to exit")
    assert run_shardwise("generate", tiny_llama, "a", "--max-new-tokens", 1).returncode == 0
    assert not folder.exists()


@pytest.mark.parametrize("workers_first", [False, True])
def test_a_cluster_started_by_hand_in_either_order(tiny_llama, tmp_path_factory, workers_first):
    endpoint = f"ipc://{tmp_path_factory.mktemp('s')}/w"
    options = ("--dtype", "f32", "--max-new-tokens", 8, "--json")
    alone = run_shardwise("generate", tiny_llama, "the river", *options)
    with ExitStack() as stack:
        starts = [
            lambda: coordinator(tiny_llama, "--workers", endpoint),
            lambda: mpirun(2, tiny_llama, "--coordinator", endpoint, "--dtype", "f32"),
        ]
        if workers_first:
            job = stack.enter_context(starts[1]())
            wait_until(lambda: len(descendants(job.process.pid)) >= 2, 30, "the ranks to start")
        server = stack.enter_context(starts[0]())
        if not workers_first:
            assert not server.status()["ready"]
            job = stack.enter_context(starts[1]())
        wait_until(lambda: server.status()["ready"], 60, "the replica to join")

        joined = run_shardwise("generate", "--connect", server.endpoint, "the river", *options[2:])
        assert joined.stdout == alone.stdout != ""
        server.process.terminate()
        assert (server.process.wait(30), job.process.wait(30)) == (0, 0)


def test_one_rank_under_mpiruns_default_binding_uses_every_core(tiny_llama):
    with serve(tiny_llama, "--ranks", 1) as unbound:
        threads = unbound.ranks()[0]["threads"]
    with (
        coordinator(tiny_llama, "--workers", "tcp://127.0.0.1:0") as server,
        mpirun(1, tiny_llama, "--coordinator", server.ready["workers"]),
    ):
        wait_until(lambda: server.status()["ready"], 60, "the replica to join")
        assert server.ranks()[0]["threads"] == threads


@pytest.mark.parametrize("victim", ["coordinator", "mpirun"])
def test_ranks_started_by_hand_do_not_outlive_what_they_depend_on(tiny_llama, victim):
    with (
        coordinator(tiny_llama, "--workers", "tcp://127.0.0.1:0") as server,
        mpirun(2, tiny_llama, "--coordinator", server.ready["workers"], "--orphan-timeout", 3) as job,
    ):
        wait_until(lambda: server.status()["ready"], 60, "the replica to join")
        ranks = [rank["pid"] for rank in server.ranks()]
        shared_files = {path for rank in ranks for path in shared_files_of(rank)}
        (server if victim == "coordinator" else job).process.kill()
        wait_until(lambda: not any(map(is_running, ranks)), 15, "the orphans to exit")
        segments = [path for path in shared_files if path.name.startswith(("vader_segment.", "sm_segment."))]
        assert segments
        wait_until(lambda: not any(path.exists() for path in segments), 15, "their shared memory to go")


def test_a_worker_needs_its_coordinator(tiny_llama):
    result = subprocess.run([WORKER, tiny_llama], capture_output=True, text=True)
    assert result.returncode == 2
    assert "--coordinator is required" in result.stderr
