"""200 concurrent streams of different fixtures, while other clients disconnect during a call."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import psutil
import pytest

from robust_parsers.testing import parser_flags, replay_message, serve
from tests.support.server_client import (
    build_chat_request,
    collect_failures,
    get_cases,
    get_client,
    render_hermes_call,
    replay_output,
)

STREAM_COUNT = 200
DISCONNECT_COUNT = 40
ROUND_COUNT = 12
# Single measurements vary by about this much.
MAX_GROWTH_MIB = 32
ABANDONED = replay_message("Wait." + render_hermes_call("Abandoned " * 2000))


def disconnect(server, after_chunks):
    request = build_chat_request(server, ABANDONED, stream=True)
    with get_client(server).chat.completions.create(**request) as response:
        chunks = list(itertools.islice(response, after_chunks))
    assert len(chunks) == after_chunks
    assert not any(chunk.choices[0].finish_reason for chunk in chunks)


def get_resident_mib(server):
    leader = psutil.Process(server.pid)
    return sum(p.memory_info().rss for p in [leader, *leader.children(recursive=True)]) / 2**20


@pytest.mark.slow
@pytest.mark.parametrize("api_servers", ["1", "2"])
def test_requests_share_no_state_and_memory_stops_growing(api_servers):
    cases = get_cases("hermes", "<|im_end|>")
    shuffler = random.Random(0)
    memory = []
    flags = [
        "--api-server-count",
        api_servers,
        "--max-num-seqs",
        str(STREAM_COUNT + DISCONNECT_COUNT),
    ]
    with serve(*parser_flags("robust_hermes"), *flags) as server:
        for _ in range(ROUND_COUNT):
            shuffler.shuffle(cases)
            batch = list(itertools.islice(itertools.cycle(cases), STREAM_COUNT))
            with ThreadPoolExecutor(1 + DISCONNECT_COUNT) as pool:
                # One slow step blocks the engine, so that the streams open before any can end.
                others = [pool.submit(replay_output, server, "", stream=False, pause=4)]
                others += [
                    pool.submit(disconnect, server, 1 + n % 20) for n in range(DISCONNECT_COUNT)
                ]
                assert collect_failures(server, batch, workers=STREAM_COUNT, stream=True) == {}
            for other in others:
                other.result()
            memory.append(round(get_resident_mib(server)))
        assert "Traceback" not in server.log()
    print(f"\n{api_servers} API server(s), resident MiB after each round: {memory}")
    assert median(memory[-4:]) - median(memory[2:6]) < MAX_GROWTH_MIB
