"""Token ids and decoded text equal those of the tokenizers library, given the same file."""

import json
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from support import tokenizer_styles as styles
from support.english import TEXT
from support.processes import coordinator
from support.real_models import BART_LARGE_CNN, FLAN_T5_BASE, GPT2, SMOLLM2_135M, T5_SMALL, real_model
from support.text_driver import drive
from support.tokenizer_folders import copy_published
from support.tokenizer_styles import Json, added, awkward_texts, byte_level, metaspace, sequence, split

FAMILIES: dict[str, Callable[[], Json]] = {
    "llama2-prepend": styles.llama2,
    "llama2-first": partial(styles.llama2_metaspace, "first"),
    "llama2-always": partial(styles.llama2_metaspace, "always"),
    "mistral": styles.mistral,
    "llama3": styles.llama3,
    "qwen": styles.qwen,
}


def cutting(*steps: Json) -> Callable[[], Json]:
    return partial(styles.qwen, pre_tokenizer=sequence("pretokenizers", *steps, byte_level()))


FLAGGED_TOKENS = [
    added("<s>", "special", "normalized"),
    added("<left>", "lstrip"),
    added("<right>", "rstrip", "special"),
    added("<both>", "lstrip", "rstrip", "normalized"),
    added("word", "single_word"),
    added("new é", "normalized"),
    added("<think>"),
    added("<think>er"),
    added("\n\n"),
]
PATTERNS = {"string": {"String": " "}, "regex": {"Regex": r"\s|\d+|^t|e$"}, "empty": {"Regex": "[ab]*"}}
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
OLD_METASPACE = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}

VARIANTS: dict[str, Callable[[], Json]] = {
    **{
        f"split-{name}-{behavior}-{invert}": cutting(split(pattern, behavior, invert))
        for name, pattern in PATTERNS.items()
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
    **{form: partial(styles.qwen, normalizer={"type": form}) for form in ("NFD", "NFKC", "NFKD")},
    "replace": partial(styles.qwen, normalizer=styles.replace({"Regex": r" {2,}|\u200b|x+"}, "_")),
    "digits": cutting({"type": "Digits", "individual_digits": False}),
    "punctuation": cutting({"type": "Punctuation", "behavior": "Contiguous"}),
    "whitespace": cutting({"type": "WhitespaceSplit"}),
    "prefix-space": partial(styles.qwen, pre_tokenizer=byte_level(use_regex=True, add_prefix_space=True)),
    "flags-bytes": partial(styles.qwen, added_tokens=FLAGGED_TOKENS),
    "flags-prepend": partial(styles.llama2, added_tokens=FLAGGED_TOKENS),
    "flags-first": partial(styles.llama2_metaspace, "first", added_tokens=FLAGGED_TOKENS),
    "metaspace-never": partial(styles.llama2_metaspace, "never", decoder=metaspace("never")),
    "metaspace-old": partial(
        styles.llama2, normalizer=None, pre_tokenizer=OLD_METASPACE, decoder=OLD_METASPACE
    ),
    "unknown-fused": partial(styles.llama2, {"byte_fallback": False}),
    "unknown-apart": partial(styles.llama2, {"byte_fallback": False, "fuse_unk": False}),
    "unknown-dropped": partial(styles.llama2, {"byte_fallback": False, "unk_token": None}),
    "no-decoder": partial(styles.llama2, decoder=None),
    "strip": partial(styles.qwen, normalizer={"type": "Strip", "strip_left": True, "strip_right": True}),
    "pegasus": styles.pegasus,
    "unigram-bytes": styles.unigram_with_byte_fallback,
}
ENCODER_DECODERS = [T5_SMALL, FLAN_T5_BASE, BART_LARGE_CNN]
PUBLISHED = [GPT2, SMOLLM2_135M, *FAMILIES]


@pytest.fixture
def folder(name: str, tmp_path: Path) -> Path:
    if name in (GPT2, SMOLLM2_135M):
        return real_model(name)
    if name in ENCODER_DECODERS:
        copy_published(name, ["tokenizer.json"], tmp_path)
        return tmp_path
    (tmp_path / "tokenizer.json").write_text(json.dumps((FAMILIES | VARIANTS)[name]()))
    (tmp_path / "config.json").write_bytes((real_model(SMOLLM2_135M) / "config.json").read_bytes())
    return tmp_path


@pytest.fixture
def oracle(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_socket_gives_the_librarys_ids(folder: Path, oracle: Tokenizer, tmp_path: Path) -> None:
    long_texts = [
        TEXT,
        "".join(filter(str.isalpha, TEXT)) * 3,
        " " * 20_000 + "a",
        "\n " * 5_000,
        "1" * 9_001,
    ]
    with coordinator(folder, "--workers", f"ipc://{tmp_path}/w") as server, server.client() as client:
        for text in [*awkward_texts(400, seed=1), *long_texts]:
            assert client.tokenize(text) == oracle.encode(text).ids, ascii(text[:300])


@pytest.mark.parametrize("name", [*VARIANTS, *ENCODER_DECODERS])
def test_each_component_gives_the_librarys_ids(folder: Path, oracle: Tokenizer) -> None:
    # A unigram model can cut a row of one character in several ways that tie.
    rows = [character * count + "s" for character in "-.0" for count in range(20)]
    texts = ["", TEXT, *rows, *awkward_texts(300, seed=2)]
    for text, ids in zip(texts, drive(folder, [{"text": text} for text in texts]), strict=True):
        assert ids == oracle.encode(text).ids, ascii(text)


def decoding_request(oracle: Tokenizer, size: int, text: str, generator: random.Random) -> Json:
    """The text's tokens, with some lost and some added, which breaks characters."""
    tokens = oracle.encode(text).ids
    for _ in range(generator.randrange(4)):
        at = generator.randint(0, len(tokens))
        limit = generator.choice([280, size + 50])
        tokens[at : at + generator.randrange(2)] = [generator.randrange(limit)] * generator.randrange(3)
    whole = oracle.decode(tokens) + "never"
    starts = [generator.randrange(len(whole)) for _ in range(generator.randrange(3))]
    stop = [whole[start : start + generator.randint(1, 6)] for start in starts]
    return {"prompt": oracle.encode(generator.choice(["", "Say"])).ids, "tokens": tokens, "stop": stop}


def expected_output(
    oracle: Tokenizer, prompt: list[int], tokens: list[int], stop: list[str]
) -> tuple[str, bool]:
    text = oracle.decode(prompt + tokens).removeprefix(oracle.decode(prompt))
    cuts = [text.index(string) for string in stop if string in text]
    return text[: min(cuts, default=None)], bool(cuts)


@pytest.mark.parametrize(
    "name",
    [
        *PUBLISHED,
        *ENCODER_DECODERS,
        "unigram-bytes",
        "flags-bytes",
        "flags-prepend",
        "metaspace-never",
        "metaspace-old",
        "no-decoder",
    ],
)
def test_streamed_text_is_the_librarys_text(folder: Path, oracle: Tokenizer) -> None:
    generator = random.Random(3)
    size = oracle.get_vocab_size()
    requests = [decoding_request(oracle, size, text, generator) for text in awkward_texts(600, seed=3)]
    for request, reply in zip(requests, drive(folder, requests), strict=True):
        prompt, tokens, stop = request["prompt"], request["tokens"], request["stop"]
        taken = len(reply["pieces"]) - 1
        assert ("".join(reply["pieces"]), reply["stopped"]) == expected_output(
            oracle, prompt, tokens[:taken], stop
        ), request
        assert reply["stopped"] or taken == len(tokens)
        # The library shows an unfinished character as U+FFFD, which is no reason to stop.
        certain_stop = [string for string in stop if "\ufffd" not in string]
        assert taken == 0 or not expected_output(oracle, prompt, tokens[: taken - 1], certain_stop)[1], (
            request
        )
