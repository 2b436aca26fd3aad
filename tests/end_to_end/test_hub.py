"""Downloads, and the cache that they share with huggingface_hub."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from launch.hub_commands import WEIGHTS, assert_fails, contents, download, generate
from launch.mock_hub import REPOSITORY, Response
from support.processes import coordinator, run_shardwise
from support.tiny_models import TINY_MODELS

pytest_plugins = ["launch.hub_fixture"]


def test_only_the_needed_files_are_fetched_and_all_from_one_commit(hub, tiny_model):
    sharded = tiny_model("llama2")
    commit = hub.publish(sharded, "refs/pr/1")
    hub.commits[commit] |= {"consolidated.safetensors": b"x", "pytorch_model.bin": b"x", "README.md": b"x"}
    assert contents(download("--revision", "refs/pr/1")) == contents(sharded)
    assert {request.revision for request in hub.requests[1:]} == {commit}


def publish_with(hub, folder, removed, added):
    files = hub.commits[hub.publish(folder)]
    del files[removed]
    files |= added
    return files


@pytest.mark.parametrize(
    "parts",
    [
        ["spiece.model"],
        ["tokenizer.model"],
        ["source.spm", "target.spm", "vocab.json", "target_vocab.json"],
        ["vocab.json", "merges.txt"],
    ],
)
def test_a_tokenizers_parts_are_fetched_only_without_tokenizer_json(hub, tiny_llama, parts):
    added = {name: name.encode() for name in parts}
    hub.commits[hub.branches["main"]] |= added
    assert contents(download()) == contents(tiny_llama)
    files = publish_with(hub, tiny_llama, "tokenizer.json", added)
    assert contents(download()) == files


SHARD = "pytorch_model-00001-of-00001.bin"


@pytest.mark.parametrize(
    "weights",
    [
        {"pytorch_model.bin": b"x"},
        {"pytorch_model.bin.index.json": json.dumps({"weight_map": {"a": SHARD}}).encode(), SHARD: b"x"},
    ],
)
def test_an_old_repository_is_fetched_whole_and_then_costs_no_request(hub, tiny_llama, weights):
    files = publish_with(hub, tiny_llama, WEIGHTS, weights | {"spiece.model": b"y"})
    del files["tokenizer.json"]
    expected = dict(files)
    files["training_args.bin"] = b"z"
    folder = download()
    assert contents(folder) == expected
    # transformers would not have asked about these.
    for file in ("tokenizer.model", "source.spm", "merges.txt"):
        (folder.parents[1] / ".no_exist" / folder.name / file).unlink()
    hub.requests.clear()
    assert_fails(generate(), str(folder))
    assert hub.requests == []


def test_huggingface_hub_reads_our_cache(hub, tiny_llama, tmp_path):
    folder = download()
    cache = tmp_path / "hub"
    assert huggingface_hub.snapshot_download(REPOSITORY, cache_dir=cache, local_files_only=True) == str(
        folder
    )
    assert contents(folder) == contents(tiny_llama)
    absent = huggingface_hub.try_to_load_from_cache(REPOSITORY, "added_tokens.json", cache_dir=cache)
    assert absent is huggingface_hub._CACHED_NO_EXIST
    assert not huggingface_hub.scan_cache_dir(cache).warnings


def test_a_cache_that_huggingface_hub_filled_needs_no_request(hub, tiny_llama, tmp_path):
    # huggingface_hub tells the file store from the hub by its host name alone.
    hub.store_url = hub.store_url.replace("127.0.0.1", "localhost")
    absent = ["added_tokens.json", "special_tokens_map.json", "chat_template.jinja"]
    options = {"cache_dir": tmp_path / "hub", "endpoint": hub.url, "token": False}
    for file in contents(tiny_llama):
        huggingface_hub.hf_hub_download(REPOSITORY, file, **options)
    for file in absent:
        with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download(REPOSITORY, file, **options)
    hub.requests.clear()
    assert generate().returncode == 0
    assert hub.requests == []


def test_only_download_looks_for_a_newer_commit_and_it_reuses_blobs(hub, tiny_llama):
    assert generate().returncode == 0
    commit = hub.publish(tiny_llama)
    hub.commits[commit]["chat_template.jinja"] = b"{{ messages }}"
    hub.requests.clear()
    assert generate().returncode == 0
    assert hub.requests == []
    assert download().name == commit
    assert [request.file for request in hub.requests if request.method == "GET"] == ["chat_template.jinja"]


def test_the_cache_serves_while_the_hub_is_down(hub):
    shutil.rmtree(download().parents[1] / ".no_exist")
    hub.interfere = lambda request, response: Response(503)
    result = generate()
    assert result.returncode == 0
    assert "using the cached" in result.stderr


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_mode_makes_no_request(hub, variable):
    assert_fails(generate(env={variable: "Yes"}), "offline")
    assert hub.requests == []
    folder = download()
    shutil.rmtree(folder.parents[1] / ".no_exist")
    hub.requests.clear()
    assert generate(env={variable: "1"}).returncode == 0
    assert download(env={variable: "1"}) == folder
    assert hub.requests == []


@pytest.mark.parametrize(
    ("variables", "cache"),
    [
        ({"HF_HUB_CACHE": "~/a", "HUGGINGFACE_HUB_CACHE": "~/b"}, "a"),
        ({"HUGGINGFACE_HUB_CACHE": "~/b", "HF_HOME": "~/c"}, "b"),
        ({"HF_HOME": "~/with space", "XDG_CACHE_HOME": "~/d"}, "with space/hub"),
        ({"XDG_CACHE_HOME": "~/d"}, "d/huggingface/hub"),
        ({}, ".cache/huggingface/hub"),
    ],
)
def test_the_cache_variables(hub, tmp_path, variables, cache):
    folder = download(env={"HOME": str(tmp_path), "HF_HOME": "", "XDG_CACHE_HOME": "", **variables})
    assert folder.parent == tmp_path / cache / "models--acme--tiny" / "snapshots"


@pytest.mark.parametrize("from_file", [False, True])
def test_the_token_goes_to_the_hub_and_not_to_its_file_store(hub, tmp_path, from_file):
    (tmp_path / "token").write_bytes(b"from-file\r\n")
    download(env={} if from_file else {"HF_TOKEN": "from-variable"})
    expected = "Bearer from-file" if from_file else "Bearer from-variable"
    sent = {(request.at_store, request.headers.get("Authorization")) for request in hub.requests}
    assert sent == {(False, expected), (True, None)}


def test_a_renamed_repository_is_followed(hub, tiny_llama):
    result = run_shardwise("download", "old-name")
    assert contents(Path(result.stdout.strip())) == contents(tiny_llama)


def test_progress_goes_to_stderr_unless_it_is_turned_off(hub, tmp_path):
    assert f"{WEIGHTS}: 100%" in run_shardwise("download", REPOSITORY).stderr
    quiet = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_CACHE": str(tmp_path / "other")}
    assert run_shardwise("download", REPOSITORY, env=quiet).stderr == ""


def test_refusals_name_their_cause(hub):
    assert_fails(run_shardwise("download", "acme/other"), "'acme/other' not found")
    assert_fails(run_shardwise("download", REPOSITORY, "--revision", "v9"), "no revision 'v9'")
    del hub.commits[hub.branches["main"]][WEIGHTS]
    assert_fails(run_shardwise("download", REPOSITORY), f"neither {WEIGHTS}")
    hub.interfere = lambda request, response: Response(401, {"X-Error-Code": "GatedRepo"})
    assert_fails(run_shardwise("download", REPOSITORY), "gated")


@pytest.mark.parametrize("model", ["./absent", "../absent", "/absent", "absent/", "a/b/c", "~/absent"])
def test_a_missing_path_is_not_sent_to_the_hub(hub, tmp_path, model):
    assert_fails(run_shardwise("download", model, cwd=tmp_path), f"'{model}' does not exist")
    assert hub.requests == []


def test_an_unknown_architecture_costs_only_its_config(hub, tmp_path):
    unknown = TINY_MODELS["llama3"].with_config(model_type="mamba", architectures=["MambaForCausalLM"])
    hub.publish(unknown.write(tmp_path / "model"))
    assert_fails(generate(), "mamba")
    assert {request.file for request in hub.requests} == {"config.json"}


@pytest.mark.parametrize(
    "options", [("--ranks", 9), ("--top-p", 7), ("--max-context", 1), ("--eos-token-id", 99999)]
)
def test_a_request_that_cannot_run_costs_no_weights(hub, options):
    assert generate(*options).returncode in (1, 2)
    assert WEIGHTS not in {request.file for request in hub.requests}


def test_a_coordinator_fetches_no_weights(hub, tmp_path):
    with coordinator(REPOSITORY, "--workers", "tcp://127.0.0.1:0") as server, server.client() as client:
        assert client.tokenize("Hi")
    assert WEIGHTS not in {request.file for request in hub.requests}
