from collections.abc import Iterator
from contextlib import contextmanager

from bench.cases import TOP_K, Case, Prompts
from bench.engines.engine import Engine, Lap, timed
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
        fields: dict[str, object] = {"ignore_eos": True, "do_sample": case.sampled}
        if case.sampled:
            fields |= {"top_k": TOP_K, "temperature": case.temperature}
        with serve(self.prepare(case.model), *self.options) as server, server.client(timeout=1200) as client:

            def generate(prompts: Prompts, new_tokens: int) -> list[int]:
                requests = [{"input_ids": ids, "max_new_tokens": new_tokens, **fields} for ids in prompts]
                return [reply["usage"]["completion_tokens"] for reply in client.generate_all(requests)]

            yield timed(generate)
