"""Small tokenizers in the exact styles of published families, and awkward text to try them on."""

import json
import random
from functools import cache
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from support.english import TEXT
from support.real_models import FLAN_T5_BASE
from support.tokenizer_folders import published_file

Json = dict[str, Any]

_FRAGMENTS = [
    *(" ", " ", "  ", " " * 9, "\n", "\n\n", "\r\n", "\t", " \n ", "\x0b", "\x1c", "\x00", "\x7f", "\x85"),
    *("\xa0", "\xad", "\u180e", "\u2003", "\u200b", "\u200d", "\u2028", "\u3000", "\ufeff", "\ufffd"),
    *("'s", "'S", "'ſ", "'LL", "'re", "’t", "don't", "...", "?!", "-", "_", "$", "==", "\\", '"', "{}"),
    *("7", "1234567", "3.14", "٣٤٥", "²", "Ⅷ", "½", "a" * 70, "ab" * 40, "x1", "İ", "ß", "ﬁ", "Ⓐ"),
    *(
        "é",
        "e\u0301",
        "\u0301",
        "q\u0307\u0323",
        "\u212b",
        "\u0958",
        "한글",
        "\u1112\u1161\u11ab",
        "가\u11a7",
    ),
    *("東京都", "ひらがな", "привет", "مرحبا", "नमस्ते", "ไทย", "😀", "👩\u200d👩\u200d👧", "🇩🇪", "\U0010ffff"),
    *("▁", "▁▁", "Ġ", "<0x41>", "<s>", "</s>", "<unk>", "<|endoftext|>", "<|im_start|>", "<|im_", "<think>"),
    *("[INST]", "<left>", "<right>", "<both>", "word", "new é", "<think>er"),
]


def awkward_texts(count: int, seed: int) -> list[str]:
    generator = random.Random(seed)
    words = TEXT.split()

    def part() -> str:
        if generator.random() < 0.6:
            return generator.choice(_FRAGMENTS)
        return generator.choice(["", " "]) + generator.choice(words)

    mixed = ["".join(part() for _ in range(generator.randint(1, 20))) for _ in range(count)]
    return [*_FRAGMENTS, *mixed]


def sequence(key: str, *steps: Json) -> Json:
    return {"type": "Sequence", key: list(steps)}


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def byte_level(use_regex: bool = False, add_prefix_space: bool = False) -> Json:
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


def metaspace(scheme: str, splits: bool = False) -> Json:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}


def replace(pattern: Json, content: str) -> Json:
    return {"type": "Replace", "pattern": pattern, "content": content}


def added(content: str, *flags: str) -> Json:
    names = ("special", "normalized", "single_word", "lstrip", "rstrip")
    return {"id": 0, "content": content, **{name: name in flags for name in names}}


@cache
def _trained_model(in_bytes: bool) -> Json:
    tokenizer = Tokenizer(models.BPE())
    if in_bytes:
        # Trained across word boundaries, so that a cut in the wrong place changes the ids.
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        options: Json = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "special_tokens": ["<s>"]}
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
        byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
        options = {"special_tokens": ["<unk>", "<s>", "</s>", *byte_tokens]}
    texts = awkward_texts(300, seed=0)
    if not in_bytes:  # What is left out needs byte fallback.
        texts = ["".join(filter(lambda c: " " <= c < "\u0800" or c == "東", text)) for text in texts]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=2000, show_progress=False, **options))
    return json.loads(tokenizer.to_str())["model"]


def _template(model: Json) -> Json:
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokens = {"<s>": {"id": "<s>", "ids": [model["vocab"]["<s>"]], "tokens": ["<s>"]}}
    return {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": tokens}


def llama2(model: Json | None = None, **parts: Any) -> Json:
    """The form with a Prepend normaliser and no pre-tokeniser. The arguments override its parts."""
    trained = _trained_model(in_bytes=False)
    # Converted from SentencePiece, the file has a merge for every way to cut a token in two.
    vocab = trained["vocab"]
    cuts = ((token[:at], token[at:]) for token in vocab if token[:3] != "<0x" for at in range(1, len(token)))
    merges = [f"{left} {right}" for left, right in cuts if left in vocab and right in vocab]
    options = {"merges": merges, "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    return {
        "added_tokens": [added(content, "special") for content in ("<unk>", "<s>", "</s>")],
        "normalizer": sequence(
            "normalizers", {"type": "Prepend", "prepend": "▁"}, replace({"String": " "}, "▁")
        ),
        "post_processor": _template(trained),
        "decoder": sequence(
            "decoders", replace({"String": "▁"}, " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip
        ),
        "model": {**trained, **options, **(model or {})},
        **parts,
    }


def llama2_metaspace(scheme: str, **parts: Any) -> Json:
    return llama2(normalizer=None, pre_tokenizer=metaspace(scheme), **parts)


def mistral() -> Json:
    tokens = [*llama2()["added_tokens"], added("[INST]", "special"), added("<think>")]
    return llama2_metaspace("first", added_tokens=tokens)


def _words_then_bytes(digits: str) -> Json:
    words = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return sequence("pretokenizers", split({"Regex": words}), byte_level())


def llama3() -> Json:
    trained = _trained_model(in_bytes=True)
    return {
        "added_tokens": [added("<s>", "special"), added("<|endoftext|>", "special")],
        "pre_tokenizer": _words_then_bytes(r"\p{N}{1,3}"),
        "post_processor": sequence("processors", byte_level(), _template(trained)),
        "decoder": byte_level(),
        # Without the last merges, only ignore_merges reaches their tokens.
        "model": {**trained, "merges": trained["merges"][:1000], "ignore_merges": True},
    }


def qwen(**parts: Any) -> Json:
    """Qwen2 and Qwen3. The arguments override its parts."""
    return {
        "added_tokens": [
            added("<|endoftext|>", "special"),
            added("<|im_start|>", "special"),
            added("<think>"),
        ],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": _words_then_bytes(r"\p{N}"),
        "post_processor": byte_level(),
        "decoder": byte_level(),
        "model": {**_trained_model(in_bytes=True), "continuing_subword_prefix": "", "end_of_word_suffix": ""},
        **parts,
    }


def _flan_t5() -> Json:
    return json.loads(published_file(FLAN_T5_BASE, "tokenizer.json").read_text())


def pegasus() -> Json:
    """Flan-T5's pieces, with reserved ones among them and one of them twice."""
    file = _flan_t5()
    vocab = file["model"]["vocab"]
    vocab[2:2] = [["<mask_1>", 0.0], *([f"<unk_{index}>", -100.0] for index in range(2, 104))]
    vocab.append(["▁the", -20.0])
    file["model"]["unk_id"] = 105
    file["added_tokens"] = [added(content, "special") for content in ("<pad>", "</s>", "<mask_1>")]
    file["normalizer"]["normalizers"].insert(1, {"type": "Strip", "strip_left": False, "strip_right": True})
    file["pre_tokenizer"] = sequence("pretokenizers", {"type": "WhitespaceSplit"}, metaspace("always", True))
    return file


def unigram_with_byte_fallback() -> Json:
    file = _flan_t5()
    vocab = file["model"]["vocab"]
    vocab[3:3] = [[f"<0x{byte:02X}>", 0.0] for byte in range(0xF0)]
    file["model"]["byte_fallback"] = True
    file["added_tokens"] = [added("</s>", "special")]
    return {**file, "decoder": llama2()["decoder"]}
