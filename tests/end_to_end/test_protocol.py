"""The coordinator's socket, as another process sees it. tests/coordinator covers the details."""

import json
import os
import random
import time
from pathlib import Path

import pytest
import zmq

from support.processes import run_shardwise, serve, wait_until

GREEDY = {"prompt": "the rain", "max_new_tokens": 40, "do_sample": False, "ignore_eos": True}
# Far more work than any test waits for.
ENDLESS = {"prompt": "the rain", "do_sample": True, "num_return_sequences": 1000, "ignore_eos": True}


@pytest.fixture(scope="module")
def server(tiny_llama):
    with serve(tiny_llama, "--ranks", 2, "--threads", 1) as running:
        yield running


@pytest.fixture
def client(server):
    with server.client() as connection:
        yield connection


def replica_of(client):
    return client.status()["replicas"][0]


def pids_of(server):
    return [server.process.pid, *(rank["pid"] for rank in server.ranks())]


def cpu_seconds(pids):
    times = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids]
    return sum(int(user) + int(system) for user, system in times) / os.sysconf("SC_CLK_TCK")


def test_req_dealer_and_stream_give_one_answer(server, client):
    with server.client(zmq.REQ) as req:
        output = req.generate(**GREEDY)["outputs"][0]
    deltas, done = client.stream(**GREEDY)
    assert done["outputs"] == [output]
    assert "".join(delta["text"] for delta in deltas) == output["text"]
    assert [token for delta in deltas for token in delta["token_ids"]] == output["token_ids"]
    assert done["usage"]["prompt_tokens"] == len(client.tokenize(GREEDY["prompt"]))


@pytest.mark.parametrize("ending", ["cancelled", "timeout"])
def test_a_request_ends_early(client, ending):
    client.send({**ENDLESS, "id": "a", "timeout": 0.2 if ending == "timeout" else None})
    if ending == "cancelled":
        client.send({"type": "cancel", "id": "a"})
    assert client.receive()["code"] == ending
    assert replica_of(client)["running"] == 0


@pytest.mark.parametrize(("kind", "stream"), [(zmq.REQ, False), (zmq.DEALER, True)])
def test_a_client_that_leaves_frees_its_work(server, client, kind, stream):
    with server.client(kind) as leaver:
        leaver.send({**ENDLESS, "stream": stream})
        wait_until(lambda: replica_of(client)["running"] == 1, 30, "the request to start")
        wait_until(lambda: replica_of(client)["blocks_in_use"] > 0, 30, "the request to take blocks")
    wait_until(lambda: replica_of(client)["running"] == 0, 3, "the request to end")
    wait_until(lambda: replica_of(client)["blocks_in_use"] == 0, 5, "the replica to report free blocks")


def test_mutated_requests_disturb_no_stream_and_no_process(server, client):
    neighbour = {**GREEDY, "max_new_tokens": 1500}
    expected, pids = client.generate(**neighbour)["outputs"], pids_of(server)
    valid = {"prompt": "the", "max_new_tokens": 2, "temperature": 0.5, "top_k": 9, "top_p": 0.9, "min_p": 0.1}
    valid |= {"logit_bias": {"3": 1}, "bad_words_ids": [[1, 2]], "stop": "a", "repetition_penalty": 1.5}
    odd_values: list[object] = [None, True, 0, -1, 1e-300, 1e9, 2**63, "", [], [[]], {}]
    generator = random.Random(5)

    def mutant():
        if generator.random() < 0.2:
            field = generator.choice([name for name in valid if name != "max_new_tokens"])
            return json.dumps({**valid, field: generator.choice(odd_values)}).encode()
        text = bytearray(json.dumps(valid).encode())
        text[generator.randrange(len(text))] = generator.randrange(256)
        return bytes(text)

    client.send({**neighbour, "id": "neighbour", "stream": True})
    endings = set()
    with server.client() as vandal:
        for _ in range(100):
            for _ in range(100):
                vandal.send(mutant())
            endings |= {vandal.receive().get("code", "done") for _ in range(100)}
        assert replica_of(vandal)["state"] == "ready"
    assert endings == {"done", "invalid_request"}
    assert client.final_replies(["neighbour"])["neighbour"]["outputs"] == expected
    assert pids_of(server) == pids


def test_an_oversized_request_gets_an_answer(client):
    reply = client.ask({"prompt": "a" * (20 << 20), "id": "large"})
    assert (reply["id"], reply["code"]) == ("large", "invalid_request")
    assert "--max-request-size" in reply["message"]


def test_an_idle_cluster_uses_under_one_percent_of_a_core(server, client):
    client.generate(**GREEDY)
    pids = pids_of(server)
    time.sleep(0.5)
    before = cpu_seconds(pids)
    time.sleep(5)
    assert cpu_seconds(pids) - before < 0.05


def test_listening_beyond_loopback_needs_the_flag(tiny_llama):
    result = run_shardwise("serve", tiny_llama, "--listen", "tcp://0.0.0.0:0", "--http", "off")
    assert result.returncode != 0
    assert "--allow-remote" in result.stderr
