"""`generate --input`: what goes in, and what comes out."""

import json
import os
import pty
import select
import subprocess

import pytest

from launch.batch_commands import SHORT, replies_in, run_batch, write_requests
from support.processes import SHARDWISE, run_shardwise, serve

PROMPTS = ["the rain", "café au lait ", "{not json", "the rain"]


@pytest.fixture(scope="module")
def server(tiny_llama):
    with serve(tiny_llama, "--threads", 1) as running:
        yield running


def test_lines_override_flags_and_replies_keep_their_order(server, tiny_llama, tmp_path):
    requests = [
        {"prompt": "slow", "max_new_tokens": 300, "id": "twice"},
        {"input_ids": [5, 6], "id": "twice", "max_new_tokens": None, "stream": True},
        {"prompt": "beams", "num_beams": 3, "num_return_sequences": 2, "id": 7},
        {"prompt": "drawn", "temperature": 1.5},
    ]
    source = write_requests(tmp_path / "in.jsonl", requests)
    result = run_shardwise("generate", tiny_llama, "--input", source, *SHORT, "--seed", 1)
    assert result.returncode == 0, result.stderr
    replies = replies_in(result.stdout)
    flags = {"max_new_tokens": 4, "ignore_eos": True, "seed": 1}
    with server.client() as client:
        alone = client.generate_all([flags | {k: v for k, v in line.items() if v} for line in requests])
    assert [reply["outputs"] for reply in replies] == [reply["outputs"] for reply in alone]
    assert [reply.get("id") for reply in replies] == ["twice", "twice", 7, None]
    assert "4/4 lines (100%)" in result.stderr


@pytest.mark.parametrize("kind", ["txt", "jsonl"])
def test_a_file_gives_one_output_however_it_was_saved(server, tmp_path, kind):
    clean = run_batch(
        server, write_requests(tmp_path / "clean.jsonl", ({"prompt": p} for p in PROMPTS))
    ).stdout
    assert len(replies_in(clean)) == len(PROMPTS)
    lines = PROMPTS if kind == "txt" else [json.dumps({"prompt": p}, ensure_ascii=False) for p in PROMPTS]
    source = tmp_path / f"in.{kind}"
    for text in ("\ufeff" + "\r\n".join(lines) + "\r\n", "\n" + "\n \n\n".join(lines), "\r".join(lines)):
        source.write_bytes(text.encode())
        assert run_batch(server, source).stdout == clean
        assert run_batch(server, "-", input=text).stdout == clean


def test_a_bad_line_gets_an_error_and_the_rest_goes_on(server, tmp_path):
    causes = {
        b'{"prompt": ': "not valid JSON",
        b'{"prompt": "caf\xe9"}': "UTF-8",
        b'{"prompt": "' + b"a" * (17 << 20) + b'"}': "--max-request-size",
        b'{"prompt": ' + b"[" * 100_000: "--max-request-depth",
        b'["a"]': "JSON array",
        b'"a"': "JSON object",
        b'{"type": "cancel", "id": "0"}': "only requests to generate",
        b'{"prompt": "a", "max_tokens": 1}': "max_new_tokens",
        b'{"prompt": "a", "max_new_tokens": 9999}': "2048",
    }
    source = tmp_path / "in.jsonl"
    source.write_bytes(b"".join(line + b'\n\n{"prompt": "a"}\n' for line in causes))
    result = run_batch(server, source)
    replies = replies_in(result.stdout)
    assert result.returncode == 1
    assert "9 of 18 lines failed" in result.stderr
    assert [reply["type"] for reply in replies] == ["error", "done"] * len(causes)
    for index, (error, cause) in enumerate(zip(replies[::2], causes.values(), strict=True)):
        assert (error["line"], error["code"]) == (3 * index + 1, "invalid_request")
        assert cause in error["message"]


def test_text_that_is_not_utf8_fails_alone(server, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"caf\xe9\ncafe\n")
    error, done = replies_in(run_batch(server, tmp_path / "in.txt").stdout)
    assert ("UTF-8" in error["message"], done["type"]) == (True, "done")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"prompt": "a"}\n'.encode("utf-16"), "UTF-16"),
        ('{"prompt": "a"}\n'.encode("utf-16-be"), "UTF-16"),
        (json.dumps([{"prompt": "a"}]).encode(), "JSON array"),
        (json.dumps([{"prompt": "a"}], indent=2).encode(), "JSON array"),
    ],
)
def test_an_unreadable_file_is_named_before_a_model_is_looked_for(tmp_path, content, cause):
    (tmp_path / "in.jsonl").write_bytes(content)
    result = run_shardwise("generate", "./absent", "--input", tmp_path / "in.jsonl")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    "arguments", ["Hi --input a", "Hi --output a", "--input a --resume", "--input a --top-p 7"]
)
def test_usage_errors(arguments, tmp_path):
    assert run_shardwise("generate", "./absent", *arguments.split(), cwd=tmp_path).returncode == 2


def test_stdin_is_answered_as_it_comes(server):
    command = [SHARDWISE, "generate", "--connect", server.endpoint, "--input", "-", "--max-new-tokens", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin
        assert process.stdout
        for prompt in (b"one\n", b"two\n"):
            process.stdin.write(prompt)
            assert select.select([process.stdout], [], [], 60)[0]
            assert json.loads(process.stdout.readline())["type"] == "done"
    assert process.returncode == 0


def test_a_batch_waits_for_a_busy_coordinator(tiny_llama, tmp_path):
    source = write_requests(tmp_path / "in.jsonl", ({"prompt": "a", "id": index} for index in range(300)))
    result = run_shardwise("generate", tiny_llama, "--input", source, *SHORT, "--max-requests", 16)
    assert result.returncode == 0, result.stderr
    assert [reply["id"] for reply in replies_in(result.stdout)] == list(range(300))


def test_a_terminal_gets_a_bar(server, tmp_path):
    source = write_requests(tmp_path / "in.jsonl", [{"prompt": "a", "max_new_tokens": 2}])
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        command = [SHARDWISE, "generate", "--connect", server.endpoint, "--input", source]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=stderr, check=True, timeout=60)
        assert b"[############] 1/1 lines" in shown.read(1 << 16)
