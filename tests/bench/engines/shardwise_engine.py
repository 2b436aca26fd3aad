from collections.abc import Iterator
from contextlib import contextmanager

from bench.cases import TOP_K, Case, DecoderCase, EncoderDecoderCase, Prompts
from bench.engines.engine import Engine, Lap, timed
from support.client import Client
from support.processes import run_shardwise, serve


class Shardwise(Engine):
    """`shardwise serve`, timed from the first request sent on its socket to the last reply."""

    is_peer = False

    def __init__(self, name: str, *options: str) -> None:
        self.name = name
        self.options = options

    def version(self) -> str:
        return run_shardwise("--version", check=True).stdout.split()[-1]

    @contextmanager
    def loaded(self, case: Case, setup: str, threads: int) -> Iterator[Lap]:
        with serve(self.prepare(case), *self.options) as server, server.client(timeout=1200) as client:
            yield (
                _decoder_lap(case, client)
                if isinstance(case, DecoderCase)
                else _encoder_decoder_lap(case, client)
            )


def _output_lengths(client: Client, prompts: Prompts, fields: dict[str, object]) -> list[int]:
    replies = client.generate_all([{"input_ids": ids, **fields} for ids in prompts])
    return [len(output["token_ids"]) for reply in replies for output in reply["outputs"]]


def _decoder_lap(case: DecoderCase, client: Client) -> Lap:
    fields: dict[str, object] = {"ignore_eos": True, "do_sample": case.sampled}
    if case.sampled:
        fields |= {"top_k": TOP_K, "temperature": case.temperature}

    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        return _output_lengths(client, prompts, fields | {"max_new_tokens": new_tokens})

    return timed(case, generate)


def _encoder_decoder_lap(case: EncoderDecoderCase, client: Client) -> Lap:
    def generate(prompts: Prompts, new_tokens: int) -> list[int]:
        fields = case.fields(new_tokens)
        return [
            length for batch in case.batches(prompts) for length in _output_lengths(client, batch, fields)
        ]

    return timed(case, generate)
