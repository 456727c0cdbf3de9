"""Run benchmarks, print their tables, and save them with the results as JSON."""

import argparse
import importlib
import logging
import os
import re
from pathlib import Path

from benchmarks.tables import TABLES

_ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="+", choices=TABLES)
    add("--only", type=re.compile, default="", metavar="REGEX", help="run the rows that match")
    add("--output", type=Path, default="build/bench", metavar="DIR", help="default: %(default)s")
    add("--docs", action="store_true", help="write the figures into docs/benchmarks.md")
    add = parser.add_argument_group("accuracy").add_argument
    add("--recordings", type=Path, metavar="DIR", help="JSON lines of outputs with `truth`")
    add("--list", action="store_true", help="print where a peer wins or our stream differs")
    add("--sglang", type=Path, default="build/sglang", metavar="DIR", help="default: %(default)s")
    add = parser.add_argument_group("speed and latency").add_argument
    add("--rounds", type=int, default=15, help="samples of each time; default: %(default)s")
    add("--no-stock", action="store_true", help="skip the stock parsers, which are slow")
    add("--profile", action="store_true", help="print a profile of our parser for each row")
    add = parser.add_argument_group("scaling").add_argument
    add("--size", type=int, default=10_000, help="characters of a long run; default: %(default)s")
    add(
        "--samples",
        type=int,
        default=1,
        help="multiplies the sample size; --only disables sampling",
    )
    add("--seed", type=int, default=0, help="selects the sample; default: %(default)s")
    add("--workers", type=int, default=1, help="processes; default: %(default)s")
    options = parser.parse_args()
    if options.docs and (options.only.pattern or options.no_stock):
        parser.error(
            "--docs needs complete tables, so it cannot be combined with --only or --no-stock"
        )
    for name, minimum in {"rounds": 1, "samples": 1, "workers": 1, "size": 1000}.items():
        if (value := getattr(options, name)) < minimum:
            parser.error(f"--{name} must be at least {minimum}, not {value}")
    return options


def main() -> None:
    # Imported late: the process that scaling spawns under a memory limit loads this module too.
    from benchmarks import report

    options = _parse_options()
    os.environ.update(_ENVIRONMENT)  # The parts import vLLM, which reads these as it loads.
    logging.disable()  # The peers log a traceback for each malformed call.
    failures = []
    for part in options.parts:
        rows = importlib.import_module(f"benchmarks.{part}").run(options)
        tables = TABLES[part](rows)
        for name, table in tables.items():
            print(f"\n{name}\n{table}", flush=True)
        report.save_part(part, rows, tables, options.output)
        if options.docs:
            report.update_docs(part, rows, tables)
        failures += [row for row in rows if not row.get("holds", True)]
    print(f"\nSaved in {options.output}")
    if failures:
        raise SystemExit("\n".join(["Incorrect result or limit exceeded:", *map(str, failures)]))


if __name__ == "__main__":
    main()
