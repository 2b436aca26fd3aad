"""One tiny encoder-decoder for each family, variant and file form. After a change, run the recorder."""

from typing import Any

from support.checkpoints import TinyModel
from support.tiny_encoder_decoder_weights import (
    in_bare_bart_layout,
    in_original_t5_layout,
    past_float16,
    tied_as,
    with_position_tables,
)
from support.tiny_tokenizer import END_TOKEN, TOKEN_COUNT

_POSITIONS = 192
_COMMON = {"vocab_size": TOKEN_COUNT, "is_encoder_decoder": True}

_T5_TOKENS = {"decoder_start_token_id": 0, "pad_token_id": 0, "eos_token_id": END_TOKEN}
_PEGASUS_DEFAULTS = _T5_TOKENS | {
    "forced_eos_token_id": END_TOKEN,
    "num_beams": 8,
    "length_penalty": 0.6,
    "max_length": 20,
}
# BART's decoder starts with its end token.
_BART_DEFAULTS = {
    "decoder_start_token_id": END_TOKEN,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": END_TOKEN,
    "forced_bos_token_id": 0,
    "forced_eos_token_id": END_TOKEN,
    "num_beams": 4,
    "length_penalty": 2.0,
    "min_length": 9,
    "max_length": 26,
    "no_repeat_ngram_size": 3,
    "early_stopping": True,
}
_MARIAN_PAD = END_TOKEN - 1
_MARIAN_DEFAULTS = {
    "decoder_start_token_id": _MARIAN_PAD,
    "pad_token_id": _MARIAN_PAD,
    "eos_token_id": END_TOKEN,
    "forced_eos_token_id": END_TOKEN,
    "bad_words_ids": [[_MARIAN_PAD]],
    "num_beams": 4,
    "max_length": 24,
}


def _t5(family: str, hidden: int, heads: int, head_dim: int, **fields: Any) -> dict[str, Any]:
    sizes = {"d_model": hidden, "num_heads": heads, "d_kv": head_dim, "d_ff": 2 * hidden + 7, "num_layers": 2}
    names = {"model_type": family.lower(), "architectures": [f"{family}ForConditionalGeneration"]}
    return {**names, **_COMMON, **_T5_TOKENS, **sizes, **fields}


def _bart_like(family: str, hidden: int, heads: int, tokens: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {
        "model_type": family.lower(),
        "architectures": ["MarianMTModel" if family == "Marian" else f"{family}ForConditionalGeneration"],
        **_COMMON,
        **{key: value for key, value in tokens.items() if key.endswith("_token_id")},
        "d_model": hidden,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_attention_heads": heads,
        "decoder_attention_heads": heads,
        "encoder_ffn_dim": 2 * hidden + 7,
        "decoder_ffn_dim": 2 * hidden + 7,
        "max_position_embeddings": _POSITIONS,
        **fields,
    }


def _pegasus(hidden: int, heads: int, **fields: Any) -> dict[str, Any]:
    form = {"activation_function": "relu", "scale_embedding": True}
    return _bart_like("Pegasus", hidden, heads, _PEGASUS_DEFAULTS, **form, **fields)


_NEAR_BUCKETS = {"relative_attention_num_buckets": 12, "relative_attention_max_distance": 22}
_FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
_FLAN_V5 = _FLAN | {"tie_word_embeddings": True, "scale_decoder_outputs": False}

TINY_ENCODER_DECODERS = {
    "t5": TinyModel(
        _t5("T5", 40, 6, 16, torch_dtype="float32", num_layers=3, num_decoder_layers=2, **_NEAR_BUCKETS),
        generation_config=_T5_TOKENS,
    ),
    # As in the first T5 configs, the buckets, the activation and the decoder's depth are left out.
    "t5-original-layout": TinyModel(
        _t5("T5", 64, 2, 64, layer_norm_epsilon=0.05), edit=in_original_t5_layout, generation_config=None
    ),
    "t5-tied-as-head": TinyModel(
        _t5("T5", 48, 4, 24, dtype="float16", **_NEAR_BUCKETS),
        edit=tied_as("lm_head"),
        generation_config=_T5_TOKENS,
    ),
    "flan-t5-v4": TinyModel(
        _t5("T5", 56, 5, 8, torch_dtype="float32", vocab_size=301, **_FLAN, **_NEAR_BUCKETS),
        shards=2,
        edit=tied_as("shared", "encoder.embed_tokens", "decoder.embed_tokens"),
        generation_config=_T5_TOKENS,
    ),
    "flan-t5-v5": TinyModel(_t5("T5", 64, 3, 32, dtype="bfloat16", **_FLAN_V5), generation_config=_T5_TOKENS),
    "flan-t5-past-float16": TinyModel(
        _t5("T5", 64, 4, 16, torch_dtype="float16", **_FLAN), edit=past_float16, generation_config=_T5_TOKENS
    ),
    # Its gated activation is left to the family's default.
    "mt5": TinyModel(
        _t5("MT5", 48, 6, 16, torch_dtype="float32", tie_word_embeddings=False),
        generation_config=None,
    ),
    "bart": TinyModel(
        _bart_like("Bart", 64, 4, _BART_DEFAULTS, torch_dtype="float32", **_BART_DEFAULTS),
        generation_config=None,
    ),
    "bart-bare": TinyModel(
        _bart_like("Bart", 72, 3, _BART_DEFAULTS, torch_dtype="float16", encoder_layers=3, decoder_layers=1),
        edit=in_bare_bart_layout,
        generation_config=_BART_DEFAULTS,
    ),
    "bart-tied-as-decoder": TinyModel(
        _bart_like("Bart", 48, 6, _BART_DEFAULTS, dtype="bfloat16", decoder_ffn_dim=64, scale_embedding=True),
        edit=tied_as("model.decoder.embed_tokens"),
        generation_config=_BART_DEFAULTS,
    ),
    "pegasus": TinyModel(_pegasus(64, 4, torch_dtype="float32", **_PEGASUS_DEFAULTS), generation_config=None),
    "pegasus-stored-positions": TinyModel(
        _pegasus(40, 5, dtype="bfloat16"),
        edit=with_position_tables(_POSITIONS),
        generation_config=_PEGASUS_DEFAULTS,
    ),
    "pegasus-past-float16": TinyModel(
        _bart_like("Pegasus", 64, 4, _PEGASUS_DEFAULTS, torch_dtype="float16", scale_embedding=True),
        edit=past_float16,
        generation_config=_PEGASUS_DEFAULTS,
    ),
    "marian": TinyModel(
        _bart_like("Marian", 64, 8, _MARIAN_DEFAULTS, activation_function="swish", scale_embedding=True),
        edit=tied_as("model.encoder.embed_tokens"),
        generation_config={**_MARIAN_DEFAULTS, "renormalize_logits": True},
    ),
}
