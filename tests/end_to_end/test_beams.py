"""Beam search returns transformers' sequences, in its order and with its scores."""

import pytest

from reference.comparisons import assert_searches_match
from reference.questions import BEAM_MODELS, TINY_BEAM_DECODERS, TINY_DIVERSE_MODELS, recorded
from support.processes import served_client
from support.real_models import real_model


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("name", BEAM_MODELS)
def test_published_models_match_transformers(name, ranks):
    diverse = {f"diverse {key}": case for key, case in recorded("diverse-beams")["published"][name].items()}
    with served_client(real_model(BEAM_MODELS[name]), "--ranks", ranks) as client:
        assert_searches_match(client, name, recorded("beams")["published"][name] | diverse)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("name", TINY_BEAM_DECODERS)
def test_tiny_decoders_match_transformers(tiny_model, name, ranks):
    with served_client(tiny_model(name), "--dtype", "f32", "--ranks", ranks) as client:
        assert_searches_match(client, name, recorded("beams")["tiny"][name])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("name", TINY_DIVERSE_MODELS)
def test_diverse_beams_match_transformers(tiny_model, name, ranks):
    with served_client(tiny_model(name), "--ranks", ranks) as client:
        assert_searches_match(client, name, recorded("diverse-beams")["tiny"][name])


def test_impossible_settings_are_refused_by_name(tiny_model):
    causes: dict[str, dict[str, object]] = {
        "num_return_sequences": {"num_beams": 2, "num_return_sequences": 3},
        "num_beam_groups": {"num_beams": 5, "num_beam_groups": 2, "diversity_penalty": 1.0},
        "early_stopping": {"num_beams": 2, "early_stopping": "sometimes"},
        "stop": {"num_beams": 2, "stop": ["."]},
        "num_beams": {"num_beams": 129},
    }
    with served_client(tiny_model("t5"), "--ranks", 1) as client:
        replies = client.ask_all(
            [{"prompt": "x", "max_new_tokens": 4, **fields} for fields in causes.values()]
        )
    for cause, reply in zip(causes, replies, strict=True):
        assert reply.get("code") == "invalid_request", reply
        assert cause in reply["message"]
