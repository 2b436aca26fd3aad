"""The tiny models' tokenizer: byte-level BPE in which ids 0 to 255 are the bytes themselves."""

from typing import Any

_MERGES = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("i", "n"), ("Ġ", "a"), ("e", "r")]

END_TEXT = "<|end|>"
END_TOKEN = 256 + len(_MERGES)
TOKEN_COUNT = END_TOKEN + 1


def _byte_symbols() -> list[str]:
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    stand_ins = iter(range(256, 512))
    return [chr(byte if byte in printable else next(stand_ins)) for byte in range(256)]


def tokenizer_json() -> dict[str, Any]:
    pieces = [*_byte_symbols(), *(left + right for left, right in _MERGES), END_TEXT]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": END_TOKEN, "content": END_TEXT, "special": True, **flags}],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {piece: token for token, piece in enumerate(pieces)},
            "merges": [" ".join(pair) for pair in _MERGES],
        },
    }
