"""Starts the product's executables, and leaves none of them running."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq

from support.client import Client, Message

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SHARDWISE_BIN", REPOSITORY / "build" / "bin")).resolve()
SHARDWISE = BIN / "shardwise"
WORKER = BIN / "shardwise-worker"

START_SECONDS = 120
STOP_SECONDS = 10
PRIVATE_LISTENERS = ("--listen", "tcp://127.0.0.1:0", "--http", "off")

Environment = Mapping[str, str] | None


def run_shardwise(
    *arguments: object, env: Environment = None, timeout: float = START_SECONDS, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs one command to its end. `env` adds to this process's environment."""
    return subprocess.run(
        [str(part) for part in (SHARDWISE, *arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


def wait_until(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


@dataclass
class Background:
    process: subprocess.Popen[bytes]
    log_path: Path

    def log(self) -> str:
        """What the process has written to stderr so far."""
        return self.log_path.read_text(errors="replace")


@contextmanager
def background(*command: object, env: Environment = None) -> Iterator[Background]:
    """Runs a command in a session of its own until the block ends, and then passes on its stderr.

    pytest shows that text if the test has failed.
    """
    with (
        tempfile.NamedTemporaryFile(suffix=".log") as log,
        subprocess.Popen(
            [str(part) for part in command],
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        running = Background(process, Path(log.name))
        try:
            yield running
        finally:
            _stop(process)
            sys.stderr.write(running.log())


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@dataclass
class Server(Background):
    ready: Message  # The line that it printed once it was listening.

    @property
    def endpoint(self) -> str:
        return self.ready["listen"]

    def client(self, kind: int = zmq.DEALER, timeout: float = 120) -> Client:
        return Client(self.endpoint, kind, timeout)

    def status(self) -> Message:
        with self.client() as client:
            return client.status()

    def ranks(self) -> list[Message]:
        return [rank for replica in self.status()["replicas"] for rank in replica["ranks"]]


@contextmanager
def _listening(
    command: str, model: object, options: tuple[object, ...], env: Environment
) -> Iterator[Server]:
    with background(SHARDWISE, command, model, *PRIVATE_LISTENERS, *options, env=env) as running:
        stdout = running.process.stdout
        assert stdout is not None
        line = stdout.readline() if select.select([stdout], [], [], START_SECONDS)[0] else b""
        if not line:
            raise RuntimeError(f"shardwise {command} printed no ready line:\n{running.log()}")
        yield Server(running.process, running.log_path, json.loads(line))


def serve(model: object, *options: object, env: Environment = None) -> AbstractContextManager[Server]:
    """`shardwise serve` on a free loopback port, ready for requests."""
    return _listening("serve", model, options, env)


def coordinator(model: object, *options: object, env: Environment = None) -> AbstractContextManager[Server]:
    """`shardwise coordinator` on a free loopback port, listening. Give `--workers` among the options."""
    return _listening("coordinator", model, options, env)


@contextmanager
def served_client(model: object, *options: object, env: Environment = None) -> Iterator[Client]:
    """A client of a server that lives as long as the block."""
    with serve(model, *options, env=env) as server, server.client() as client:
        yield client
