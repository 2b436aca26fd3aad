"""The commands: what they print, where, and with which exit status."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.processes import SHARDWISE, WORKER, run_shardwise, serve
from support.tiny_models import TINY_MODELS

PROMPT = "the river"
SHORT = ("--max-new-tokens", 12, "--ignore-eos")


@pytest.fixture(scope="module")
def server(tiny_llama):
    with serve(tiny_llama, "--ranks", 2, "--threads", 1, "--dtype", "f32", "--speculate", "off") as running:
        yield running


def ask(server, **fields):
    with server.client() as client:
        return client.generate(**{"prompt": PROMPT, "max_new_tokens": 12, "ignore_eos": True, **fields})


def output_of(*arguments, **options) -> str:
    """Read as bytes, because text mode would change a generated carriage return."""
    command = [str(part) for part in (SHARDWISE, *arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout.decode()


def test_version_and_help():
    assert re.fullmatch(r"shardwise \d+\.\d+\.\d+\n", output_of("--version"))
    for command in ("generate", "serve", "coordinator", "status", "download", "bench", "plan"):
        assert command in output_of("--help")
        assert f"shardwise {command}" in output_of(command, "--help")
    assert "--max-new-tokens" in output_of("generate", "--help")
    assert "--coordinator" in subprocess.check_output([WORKER, "--help"], text=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "a command is required"),
        ("generat", "generat"),
        ("generate", "MODEL"),
        ("generate ./m", "PROMPT"),
        ("generate ./m Hi there", "there"),
        ("generate ./m Hi --rank 2", "--rank"),
        ("generate ./m Hi --ranks 0", "--ranks"),
        ("generate ./m Hi --threads two", "--threads"),
        ("generate ./m Hi --dtype f8", "f32, f16, bf16"),
        ("generate ./m Hi --kv-memory lots", "--kv-memory"),
        ("generate ./m Hi --memory-fraction 1.5", "--memory-fraction"),
        ("generate ./m Hi --temperature warm", "--temperature"),
        ("generate ./m Hi --top-p 7", "top_p"),
        ("generate ./m Hi --num-return-sequences 3 --do-sample --max-samples 2", "--max-samples"),
        ("generate ./m Hi --connect ipc://s", "not both"),
        ("generate Hi --ranks 2 --connect ipc://s", "--ranks"),
        ("serve ./m --listen 5555", "--listen"),
        ("coordinator ./m", "--workers"),
        ("bench", "MODEL"),
        ("serve ./m --http 127.0.0.1:0", "not supported yet"),
        ("serve ./m --replicas 2", "not supported yet"),
        ("generate ./m Hi --gpus 0,0", "--gpus"),
        ("generate ./m Hi --gpus 0, --device cuda", "--gpus"),
        ("generate ./m Hi --gpus 0 --device cpu", "--device is cpu"),
        ("bench --connect ipc://s --random-weights", "--connect"),
        ("generate ./m Hi --quantize int4", "not supported yet"),
        ("plan ./m --assume-gpus 4x16", "4x16G"),
        ("plan ./m --assume-gpus 4x16G --device cpu", "--assume-gpus"),
    ],
)
def test_a_usage_error_comes_before_the_model_is_looked_for(arguments, cause, tmp_path):
    result = run_shardwise(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_prompt_that_is_not_utf8(tiny_llama):
    result = run_shardwise("generate", tiny_llama, os.fsdecode(b"caf\xe9"))
    assert result.returncode == 2
    assert "not valid UTF-8" in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_generate_prints_only_the_text(server, tiny_llama, tmp_path, ranks):
    folder = shutil.copytree(tiny_llama, tmp_path / "a model; $x {0}")
    with (tmp_path / "log").open("w+") as log:
        text = output_of("generate", folder, PROMPT, *SHORT, "--dtype", "f32", "--ranks", ranks, stderr=log)
    assert text == ask(server)["outputs"][0]["text"] + "\n"
    chosen, timings = (tmp_path / "log").read_text().splitlines()
    assert chosen.startswith(f"{ranks} rank")
    assert "12 generated" in timings


@pytest.mark.parametrize("prompt", ["status", "- a list", "[a,b]", "{}", "%s\n$(x) é"])
def test_a_prompt_arrives_as_it_was_typed(server, prompt):
    reply = json.loads(output_of("generate", "--connect", server.endpoint, prompt, *SHORT, "--json"))
    expected = ask(server, prompt=prompt)
    assert reply["outputs"] == expected["outputs"]
    assert reply["usage"]["prompt_tokens"] == expected["usage"]["prompt_tokens"]


def test_flags_are_the_request_fields_and_several_outputs_print_the_reply(server):
    flags = "--do-sample --seed 7 --top-k 20 --num-return-sequences 3 --stop e --stop a --logprobs --truncate"
    reply = json.loads(
        output_of("generate", *flags.split(), "--connect", server.endpoint, *SHORT, "--", "-x")
    )
    fields = {"do_sample": True, "seed": 7, "top_k": 20, "num_return_sequences": 3, "stop": ["e", "a"]}
    assert reply["outputs"] == ask(server, prompt="-x", logprobs=True, **fields)["outputs"]


def test_failures_exit_1_and_name_their_cause(tiny_llama, tmp_path):
    cut = TINY_MODELS["llama3"].write(tmp_path / "cut")
    os.truncate(cut / "model.safetensors", 20_000)
    for arguments, cause in [
        ((tiny_llama, PROMPT, "--ranks", 9), "8 query heads"),
        ((tiny_llama, "word " * 100, "--max-context", 20), "20"),
        ((tiny_llama, PROMPT, "--kv-memory", "900T", "--ranks", 2), "available"),
        ((tmp_path, PROMPT), "config.json"),
        ((cut, PROMPT), "model.safetensors"),
        ((cut, PROMPT, "--ranks", 2), "model.safetensors"),
    ]:
        result = run_shardwise("generate", *arguments)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr.splitlines()[-1]
        assert "-----" not in result.stderr


def test_a_closed_pipe_is_a_quiet_end_and_a_full_disk_is_not(tiny_llama):
    command = [str(SHARDWISE), "generate", str(tiny_llama), PROMPT, "--ignore-eos", "--log-level", "error"]
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (0, b"")
    with open("/dev/full", "w") as full:
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert failed.returncode == 1
    assert b"No space left" in failed.stderr


def test_the_ready_line_and_a_port_in_use(server, tiny_llama):
    assert server.ready == {"type": "ready", "listen": server.endpoint, "http": None}
    assert re.fullmatch(r"tcp://127\.0\.0\.1:[1-9]\d*", server.endpoint)
    result = run_shardwise("serve", tiny_llama, "--listen", server.endpoint)
    assert (result.returncode, result.stdout) == (1, "")
    assert "in use" in result.stderr


def test_status(server):
    status = json.loads(output_of("status", "--connect", server.endpoint, "--json"))
    assert status["ready"]
    assert status["replicas"][0]["ranks"] == server.ranks()
    text = output_of("status", "--connect", server.endpoint)
    assert all(f"pid {rank['pid']}, 1 thread" in text for rank in server.ranks())


def test_a_connection_that_gets_no_answer_gives_up(tmp_path):
    result = run_shardwise("status", "--connect", "ipc://nobody", cwd=tmp_path, timeout=20)
    assert result.returncode == 1
    assert "ipc://nobody" in result.stderr


def test_bench(server, tiny_llama):
    shape = ("--prompt-tokens", 20, "--output-tokens", 30, "--streams", 3)
    report = json.loads(output_of("bench", "--connect", server.endpoint, *shape, "--json"))
    assert report["weight_bytes"] == sum(rank["weight_bytes"] for rank in server.ranks())
    assert (report["ranks"], report["threads"], report["streams"]) == (2, 2, 3)
    weight_rate = report["weight_bytes"] / report["token_seconds"]
    assert report["bandwidth_share"] == pytest.approx(weight_rate / report["memory_bytes_per_second"])
    assert "in 3 streams of 30 tokens" in output_of("bench", tiny_llama, *shape)
