"""A rank holds its share of the model and little more, even while it loads."""

from support.memory import measure_shares


def test_each_of_four_ranks_holds_about_a_quarter(gpt2):
    shares = measure_shares(gpt2, ranks=4, kv_memory="8M")
    assert 0.2 < shares.weights <= 0.28
    assert 0 < shares.peak_private_memory <= 0.36
