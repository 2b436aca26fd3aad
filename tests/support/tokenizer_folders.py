"""Folders without a tokenizer.json, in the styles of published models."""

import io
import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import sentencepiece
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from support.english import TEXT
from support.real_models import BART_LARGE_CNN, FLAN_T5_BASE, GPT2, T5_SMALL

Json = dict[str, Any]

_PAD_END_UNKNOWN = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
_TRAINING: dict[str, Json] = {
    "llama": {
        "model_type": "bpe",
        "vocab_size": 900,
        "byte_fallback": True,
        "split_digits": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
    },
    "pegasus": {**_PAD_END_UNKNOWN, "character_coverage": 1.0, "user_defined_symbols": ["<n>"]},
    "mt5": {**_PAD_END_UNKNOWN, "character_coverage": 1.0, "vocab_size": 600, "byte_fallback": True},
    "marian": {},
    "marian-raw": {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
}


@cache
def trained(style: str) -> bytes:
    """A small SentencePiece model."""
    code = [" " * (4 * (line % 3)) + f"x{line}  =  1000000 ....... é" for line in range(40)]
    model = io.BytesIO()
    options = {"vocab_size": 400, "hard_vocab_limit": False, "num_threads": 1, **_TRAINING[style]}
    sentences = iter([*TEXT.split(". "), *code])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=model, minloglevel=2, **options
    )
    return model.getvalue()


def published_file(model: str, name: str) -> Path:
    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))


def write_json(folder: Path, **files: Json) -> None:
    for stem, content in files.items():
        (folder / f"{stem}.json").write_text(json.dumps(content))


def copy_published(model: str, names: list[str], folder: Path, **tokenizer_config: Any) -> None:
    for name in ["config.json", *names]:
        shutil.copyfile(published_file(model, name), folder / name)
    if tokenizer_config:
        write_json(folder, tokenizer_config=tokenizer_config)


def _t5_pieces() -> bytes:
    return published_file(T5_SMALL, "spiece.model").read_bytes()


def write_unigram(model_type: str, folder: Path, model: bytes | None = None, **config: Any) -> None:
    (folder / "spiece.model").write_bytes(model or _t5_pieces())
    write_json(folder, config={"model_type": model_type}, tokenizer_config=config)


def write_llama(folder: Path, added_tokens: list[str] | None = None, **config: Any) -> None:
    (folder / "tokenizer.model").write_bytes(trained("llama"))
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, **config}
    write_json(folder, config={"model_type": "llama"}, tokenizer_config=config)
    if added_tokens:
        size = len(sentencepiece.SentencePieceProcessor(model_proto=trained("llama")))
        write_json(
            folder,
            added_tokens={content: size + index for index, content in enumerate(added_tokens)},
            special_tokens_map={"pad_token": added_tokens[-1], "eos_token": {"content": "</s>"}},
        )


def write_marian(folder: Path, model: bytes | None = None, **config: Any) -> None:
    """vocab.json lacks some of the pieces, has others, and numbers them in its own way."""
    model = model or _t5_pieces()
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [processor.id_to_piece(index) for index in range(3, len(processor)) if index % 17 != 0]
    tokens = ["</s>", "<unk>", ">>fr<<", "東京都", *sorted(pieces), "<pad>"]
    vocab = {token: index for index, token in enumerate(tokens)}
    for name in ("source.spm", "target.spm"):
        (folder / name).write_bytes(model)
    write_json(folder, config={"model_type": "marian"}, tokenizer_config=config, vocab=vocab)
    if config.get("separate_vocabs"):
        targets = [*tokens[:2], *reversed(tokens[2:-1]), tokens[-1]]
        write_json(folder, target_vocab={token: index for index, token in enumerate(targets)})


_T5_FILES = ["spiece.model", "tokenizer_config.json"]
_BPE_FILES = ["vocab.json", "merges.txt"]

# These do not depend on how a unigram model's training rounds, so transformers' answers can be recorded.
FOLDERS: dict[str, Callable[[Path], None]] = {
    "t5-small": partial(copy_published, T5_SMALL, _T5_FILES),
    "flan-t5-base": partial(copy_published, FLAN_T5_BASE, [*_T5_FILES, "special_tokens_map.json"]),
    "bart-large-cnn": partial(copy_published, BART_LARGE_CNN, _BPE_FILES),
    "gpt2": partial(copy_published, GPT2, _BPE_FILES),
    "gpt2-options": partial(
        copy_published,
        GPT2,
        _BPE_FILES,
        add_prefix_space=True,
        add_bos_token=True,
        pad_token="<pad>",
        clean_up_tokenization_spaces=True,
    ),
    "qwen2": partial(copy_published, GPT2, _BPE_FILES, tokenizer_class="Qwen2Tokenizer"),
    "mt5": partial(write_unigram, "mt5", extra_ids=0),
    "pegasus": partial(write_unigram, "pegasus"),
    "llama": write_llama,
    "llama-legacy": partial(write_llama, legacy=True, add_eos_token=True),
    "llama-bare": partial(write_llama, legacy=False, add_bos_token=False, add_prefix_space=False),
    "openorca": partial(write_llama, added_tokens=["<|end_of_turn|>", "<|PAD|>"], legacy=True),
    "marian": write_marian,
    "marian-separate": partial(write_marian, separate_vocabs=True, clean_up_tokenization_spaces=True),
}

TEXTS = [
    "",
    " the",
    "the</s>the <s> a<unk>b<pad> ",
    "  It is , isn 't it ? They do n't ' say ' so . I 'm sure we 've\tlost\r\n\nit ",
    "def f():\n        return  1000000 ....... ----------s",
    "ﬁne Ⅷ ½ e\u0301 é q\u0307\u0323 \u200b\x00\xa0東京都 東 😀😀 ▁▁x",
    "a <extra_id_0> b<extra_id_99><mask> <mask_1><mask_2> <unk_7>",
    "User<|end_of_turn|>Bot <|PAD|> <|endoftext|>",
    ">>fr<< Good day</s>>>xx<<to >>fr<< you",
]
