"""`python -m robust_parsers.testing`: keep a server with no GPU running until Ctrl-C."""

import argparse
import os
import signal
import sys
from contextlib import suppress

from robust_parsers.testing import GENERATE, REPLAY, StartupError, parser_flags, serve


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m robust_parsers.testing",
        description="Run vllm serve on 127.0.0.1 with no GPU. Other flags go to vllm serve.",
        allow_abbrev=False,
    )
    parser.add_argument("--parser", default="robust_hermes", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    parser.add_argument(
        "--generate", action="store_true", help="let a small model answer what is not a replay"
    )
    options, flags = parser.parse_known_args()
    # The server has a session of its own, so only this process's cleanup can stop it.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    executor = GENERATE if options.generate else REPLAY
    print("Starting vLLM, which takes about a minute.", flush=True)
    try:
        flags = [*parser_flags(options.parser), *flags]
        with serve(*flags, executor=executor, port=options.port) as server:
            print(f"Serving {server.model} at {server.url}/v1 until Ctrl-C.", flush=True)
            print(f"Log: {server.log_path}", flush=True)
            os.waitpid(server.pid, 0)
            sys.exit(f"vllm serve stopped. Its log:\n{server.log()}")
    except (OSError, OverflowError, StartupError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
