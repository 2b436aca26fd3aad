"""Sampled beams follow transformers' distribution. The seeds are fixed, so a run's outcome is too."""

from collections import Counter

import pytest

from reference.frequencies import assert_shares_fit
from reference.questions import BEAM_SAMPLING, BEAM_SAMPLING_INPUT, SCORE_TOLERANCE, recorded, tiny_input
from support.processes import served_client

REQUESTS = 2000  # The recorded shares come from twenty times as many.


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("case", BEAM_SAMPLING)
def test_each_place_in_the_reply_follows_transformers(tiny_model, case, ranks):
    name, fields = BEAM_SAMPLING[case]
    request = {"input_ids": tiny_input(name, BEAM_SAMPLING_INPUT), **fields}
    with served_client(tiny_model(name), "--ranks", ranks) as client:
        replies = client.generate_all([request | {"seed": seed} for seed in range(REQUESTS)])
    for place, expected in recorded("beams")["sampling"][case].items():
        outputs = [reply["outputs"][int(place)] for reply in replies]
        sequences = [tuple(tokens) for tokens in expected["token_ids"]]
        assert_shares_fit(
            Counter(tuple(output["token_ids"]) for output in outputs), sequences, expected["shares"]
        )
        scores = dict(zip(sequences, expected["scores"], strict=True))
        for output in outputs:
            if (tokens := tuple(output["token_ids"])) in scores:
                assert output["score"] == pytest.approx(scores[tokens], abs=SCORE_TOLERANCE)


def test_a_seed_fixes_the_beams_at_any_rank_count(tiny_model):
    request = {"prompt": "x", "do_sample": True, "num_beams": 3, "temperature": 2.0, "max_new_tokens": 20}
    seeds = [{"seed": 0}, {"seed": 0}, {"seed": 1}, {}]
    runs = []
    for ranks in (1, 3):
        with served_client(tiny_model("t5"), "--ranks", ranks) as client:
            replies = client.generate_all([request | seed for seed in seeds])
        runs.append([reply["outputs"][0]["token_ids"] for reply in replies])
    (first, again, other, unseeded), sharded = runs
    assert first == again != other
    assert sharded[:3] == [first, again, other]
    assert sharded[3] != unseeded
