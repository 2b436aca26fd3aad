"""A folder without tokenizer.json gives the ids and text of transformers and of SentencePiece."""

import json
import random

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from reference.questions import recorded
from support import tokenizer_folders as folders
from support.english import TEXT
from support.real_models import BART_LARGE_CNN, GPT2, T5_SMALL
from support.text_driver import decode_all, encode_all
from support.tokenizer_folders import FOLDERS, TEXTS, published_file, trained
from support.tokenizer_styles import awkward_texts

# SentencePiece knows nothing of special tokens or language codes in text.
PLAIN_TEXTS = [TEXT, *(text for text in awkward_texts(300, seed=4) if "<" not in text)]


@pytest.mark.parametrize("name", FOLDERS)
def test_ids_and_text_are_those_of_transformers(name, tmp_path):
    FOLDERS[name](tmp_path)
    answers = recorded("tokenizers")[name]
    assert encode_all(tmp_path, TEXTS) == answers["ids"]
    assert decode_all(tmp_path, answers["ids"]) == answers["decoded"]


@pytest.mark.parametrize("model", [T5_SMALL, BART_LARGE_CNN, GPT2])
def test_removing_tokenizer_json_changes_no_id(model, tmp_path):
    FOLDERS[model.split("/")[1]](tmp_path)
    oracle = Tokenizer.from_file(str(published_file(model, "tokenizer.json")))
    texts = [TEXT, *awkward_texts(300, seed=5)]
    assert encode_all(tmp_path, texts) == [oracle.encode(text).ids for text in texts]


@pytest.mark.parametrize(("style", "offset", "line_break"), [("pegasus", 103, "<n>"), ("mt5", 0, "\n")])
def test_unigram_pieces_are_those_of_sentencepiece(style, offset, line_break, tmp_path):
    folders.write_unigram(style, tmp_path, trained(style), extra_ids=0)
    oracle = SentencePieceProcessor(model_proto=trained(style))
    texts = [*TEXT.strip().split(". "), f"one{line_break}two"]
    expected = [[piece + offset for piece in oracle.encode(text)] + [1] for text in texts]
    assert encode_all(tmp_path, texts) == expected
    assert decode_all(tmp_path, expected) == [oracle.decode(oracle.encode(text)) for text in texts]


def test_llama_pieces_are_those_of_sentencepiece(tmp_path):
    folders.write_llama(tmp_path)
    oracle = SentencePieceProcessor(model_proto=trained("llama"))
    # Unlike SentencePiece, transformers adds no space before a text that begins with one.
    texts = ["a" + text for text in PLAIN_TEXTS]
    assert encode_all(tmp_path, texts) == oracle.encode(texts, add_bos=True)


@pytest.mark.parametrize("style", ["marian", "marian-raw", None])
def test_marian_numbers_the_pieces_of_sentencepiece(style, tmp_path):
    folders.write_marian(tmp_path, trained(style) if style else None)
    oracle = SentencePieceProcessor(model_file=str(tmp_path / "source.spm"))
    vocab = json.loads((tmp_path / "vocab.json").read_text())
    texts = [*PLAIN_TEXTS, *(f"It was 1{'0' * count} {'-' * count}" for count in range(20))]
    pieces = oracle.encode(texts, out_type=str)
    assert encode_all(tmp_path, texts) == [[vocab.get(piece, 1) for piece in row] + [0] for row in pieces]


def test_streamed_clean_up_equals_that_of_the_whole_text(tmp_path):
    folders.copy_published(T5_SMALL, ["tokenizer.json", "tokenizer_config.json"], tmp_path)
    oracle = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    pieces = ["▁", "▁", "▁", "'", "'", ".", "?", "!", ",", "n", "t", "m", "s", "ve", "r", "e", "▁the", "</s>"]
    generator = random.Random(6)
    outputs = [[oracle.token_to_id(piece) for piece in generator.choices(pieces, k=16)] for _ in range(3000)]

    def cleaned(text):
        for spaced in (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"):
            text = text.replace(spaced, spaced.strip())
        return text

    assert decode_all(tmp_path, outputs) == [cleaned(text) for text in oracle.decode_batch(outputs)]
