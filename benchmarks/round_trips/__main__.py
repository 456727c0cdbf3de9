"""Write real files as tool calls, parse them back, and count exact, refused and wrong results."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable

from benchmarks.declarations import FORMAT_NAMES, ValueSyntax, get_value_syntax
from benchmarks.docs import replace_sections
from benchmarks.round_trips.ambiguity import is_ambiguous_output
from benchmarks.round_trips.cases import Case, build_cases
from benchmarks.round_trips.corpus import CATEGORIES, MAX_FILE_BYTES, sample_files
from benchmarks.round_trips.listing import format_failure, format_fixture
from benchmarks.round_trips.readers import (
    Result,
    classify_calls,
    parse_with_json_repair,
    parse_with_library,
)
from benchmarks.round_trips.report import JSON_REPAIR, OURS, OURS_ON_JSON, Report
from benchmarks.round_trips.syntax_errors import KINDS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.round_trips", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--files", type=int, default=50, help="files per category (default: %(default)s)")
    add("--kind", action="append", choices=[kind.name for kind in KINDS], help="repeatable")
    add("--format", action="append", choices=FORMAT_NAMES, help="repeatable")
    add("--chunk-size", type=int, help="stream in chunks of this many characters")
    add("--no-json-repair", action="store_true", help="skip the comparison, which is slower")
    add(
        "--list",
        nargs="?",
        const="all",
        choices=["all", Result.WRONG.value, Result.REFUSED.value],
        help="print a short diff of each wrong or refused case",
    )
    add("--dump", metavar="ID", help="print a listed case as a fixture line; use the same options")
    add("--docs", action="store_true", help="write the table into docs/benchmarks.md")
    options = parser.parse_args()
    if options.docs and (options.kind or options.format or options.no_json_repair):
        parser.error("--docs needs the complete table: omit --kind, --format and --no-json-repair")
    if options.files < 1 or (options.chunk_size is not None and options.chunk_size < 1):
        parser.error("--files and --chunk-size must be at least 1")
    return options


def measure_cases(cases: Iterable[Case], options: argparse.Namespace) -> Report:
    report = Report()
    for case in cases:
        if is_ambiguous_output(case.output, case.format_name, case.tool_name, case.arguments):
            report.add_exclusion(case.kind)
            continue
        calls, reasons = parse_with_library(case, options.chunk_size)
        result = classify_calls(case, calls)
        report.add_result(case.kind, OURS, result)
        if result is not Result.EXACT and options.list in ("all", result):
            print(format_failure(case, result, calls, reasons))
        if not options.no_json_repair and get_value_syntax(case.format_name) is ValueSyntax.JSON:
            report.add_result(case.kind, OURS_ON_JSON, result)
            peer_result = classify_calls(case, parse_with_json_repair(case))
            report.add_result(case.kind, JSON_REPAIR, peer_result)
    return report


def main() -> None:
    options = parse_options()
    files = sample_files(options.seed, options.files)
    kinds = [kind for kind in KINDS if not options.kind or kind.name in options.kind]
    format_names = options.format or list(FORMAT_NAMES)
    cases = (c for file in files for c in build_cases(file, options.seed, kinds, format_names))
    if options.dump:
        if not (case := next((case for case in cases if case.id == options.dump), None)):
            sys.exit(f"no case has the id {options.dump}: pass the options that listed it")
        print(format_fixture(case))
        return

    report = measure_cases(cases, options)
    file_counts = Counter(file.category for file in files)
    categories = ", ".join(f"{category} {file_counts[category]}" for category in CATEGORIES)
    section = (
        f"{report.format_table()}\n\n"
        f"Seed {options.seed}. Files of at most {MAX_FILE_BYTES:,} bytes: {categories}."
    )
    print(f"\nCells are exact / refused / wrong.\n\n{section}\n")
    if options.docs:
        replace_sections({"round-trips": section})
    if not (checks := report.check_thresholds()):
        sys.exit("no case matches --kind and --format")
    for is_met, description in checks:
        print("ok  " if is_met else "FAIL", description)
    sys.exit(0 if all(is_met for is_met, _ in checks) else 1)


if __name__ == "__main__":
    main()
