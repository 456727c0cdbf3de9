"""`robust-parsers compare`: run saved outputs through the stock parser and ours."""

import json
import logging
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robust_parsers.cli.inputs import Json
from robust_parsers.cli.terminal import (
    UserError,
    build_diff,
    format_count,
    print_diff,
    print_line,
    print_progress,
    print_table,
    to_json,
    track_progress,
)
from robust_parsers.comparison import (
    Difference,
    Result,
    classify_difference,
    get_common_prefix_length,
)
from robust_parsers.fixtures import Case
from robust_parsers.formats.registry import FORMATS, get_stock_name
from robust_parsers.vllm import HOST_NAMES

_MODES = {"non_streaming": "Non-streaming", "streaming": "Streaming"}
_TITLES = {
    Difference.SAME: "Same",
    Difference.ONLY_OURS_HAS_CALLS: "Only ours has calls",
    Difference.ONLY_STOCK_HAS_CALLS: "Only stock has calls",
    Difference.VALUES_DIFFER: "The values differ",
    Difference.TEXT_DIFFERS: "The text differs",
}
_MAX_NAMED_PAIR_COUNT = 3
_MAX_DIFF_LINE_COUNT = 30
_MAX_DIFF_LINE_LENGTH = 240


def compare_cases(
    cases: list[tuple[Path, Case]],
    stock_parser: str | None,
    reasoning_parser: str | None,
    tokenizer: str | None,
) -> Json:
    """Return the report that `--json` prints. The arguments are the command's options."""
    if not any(map(find_spec, HOST_NAMES)):
        raise UserError(
            "compare runs vLLM's own parsers, and vLLM is not installed here: run it in the "
            "server's environment, or run `pip install vllm` (no GPU is needed)"
        )
    print_progress("Loading vLLM...")
    counts = {mode: dict.fromkeys(Difference, 0) for mode in _MODES}
    report: Json = {"outputs": 0, "counts": counts, "differences": [], "skipped": []}
    pairs = set()
    with _silence_host():
        from robust_parsers.cli.tokenization import load_tokenizer
        from robust_parsers.vllm.host import list_stock_parsers

        registered = list_stock_parsers()
        if stock_parser and stock_parser not in registered:
            raise UserError(f"--stock-parser must be one of {', '.join(registered)}")
        model_tokenizer = load_tokenizer(tokenizer) if tokenizer else None
        for file, case in track_progress(cases, "Comparing"):
            source = {"file": str(file), "id": case.id}
            stock_name = stock_parser or get_stock_name(case.format)
            case = replace(case, reasoning_parser=case.reasoning_parser or reasoning_parser)
            try:
                if stock_name not in registered:
                    raise UserError(
                        f"vLLM has no parser for the format {case.format}: "
                        "name the one that you use as --stock-parser"
                    )
                comparisons = _compare_case(case, stock_name, model_tokenizer)
            except UserError as error:
                report["skipped"].append(source | {"reason": error.format_message()})
                continue
            report["outputs"] += 1
            pairs.add((stock_name, f"robust_{case.format}"))
            for comparison in comparisons:
                counts[comparison["mode"]][comparison["kind"]] += 1
                if comparison["kind"] is not Difference.SAME:
                    report["differences"].append(source | comparison)
    if not report["outputs"]:
        raise UserError("{file}, case {id}: {reason}".format_map(report["skipped"][0]))
    return {"parsers": [{"stock": stock, "ours": ours} for stock, ours in sorted(pairs)]} | report


@contextmanager
def _silence_host() -> Iterator[None]:
    """vLLM logs to standard output, and its parsers log model text with no escaping."""
    previous_level = logging.root.manager.disable
    logging.disable()
    try:
        with (
            open(os.devnull, "w", errors="ignore") as null_file,
            redirect_stdout(null_file),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logging.disable(previous_level)


def _compare_case(case: Case, stock_name: str, tokenizer: Any) -> list[Json]:
    from robust_parsers.cli.parser_layer import CaseRunner
    from robust_parsers.cli.tokenization import get_built_in_tokenizer

    if tokenizer is None:
        family = stock_name if stock_name in FORMATS else case.format
        tokenizer = get_built_in_tokenizer(case, family)
    ours = CaseRunner(f"robust_{case.format}", case, tokenizer)
    stock = CaseRunner(stock_name, case, tokenizer)
    if stock.expects_bare_arguments:
        raise UserError(f"{stock_name} forces a named tool_choice in another syntax than ours")
    return [
        {"mode": "non_streaming"} | _compare_results(ours.parse_complete, stock.parse_complete),
        {"mode": "streaming"} | _compare_results(ours.parse_streaming, stock.parse_streaming),
    ]


def _compare_results(run_ours: Callable[[], Result], run_stock: Callable[[], Result]) -> Json:
    (ours, our_error), (stock, stock_error) = _catch_error(run_ours), _catch_error(run_stock)
    kind = classify_difference(ours, stock)
    if kind is Difference.SAME and our_error == stock_error:
        return {"kind": kind}
    our_side, stock_side = _describe_result(ours, our_error), _describe_result(stock, stock_error)
    return {
        "kind": Difference.TEXT_DIFFERS if kind is Difference.SAME else kind,
        "stock": stock_side,
        "ours": our_side,
        "diff": build_diff(_format_lines(stock_side), _format_lines(our_side), ("stock", "ours")),
    }


def _catch_error(run: Callable[[], Result]) -> tuple[Result, str | None]:
    """A parser's exception fails the request, so the client gets an empty result."""
    try:
        return run(), None
    except Exception as error:
        return Result("", ()), f"{type(error).__name__}: {error}"


def _describe_result(result: Result, error: str | None) -> Json:
    calls = [{"name": name, "arguments": arguments} for name, arguments in result.calls]
    return {
        "reasoning": result.reasoning,
        "content": result.content,
        "calls": calls,
        "error": error,
    }


def _format_lines(side: Json) -> list[str]:
    lines = [
        f"{key}: {line}"
        for key in ("error", "reasoning", "content")
        if (text := (side[key] or "").strip())
        for line in text.split("\n")
    ]
    for call in side["calls"]:
        lines += [f"call: {to_json(call['name'])}", *_format_arguments(call["arguments"])]
    return lines


def _format_arguments(text: str) -> list[str]:
    """Return a line for each argument, so that the diff omits the equal ones."""
    try:
        arguments = json.loads(text)
        return [f"  {to_json(key)}: {to_json(arguments[key])}" for key in sorted(arguments.keys())]
    except (ValueError, RecursionError, AttributeError):
        return [f"  not a JSON object: {to_json(text)}"]


def _shorten_diff(lines: list[str]) -> list[str]:
    """Shorten each long line, keeping the first offset at which it differs from its counterpart."""
    shown = []
    for line in lines[:_MAX_DIFF_LINE_COUNT]:
        if len(line) > _MAX_DIFF_LINE_LENGTH:
            counterparts = [other for other in lines if {other[0], line[0]} == {"-", "+"}]
            shared_lengths = (
                get_common_prefix_length(line[1:], other[1:]) for other in counterparts
            )
            start = max(shared_lengths, default=0) - _MAX_DIFF_LINE_LENGTH // 4
            if start > _MAX_DIFF_LINE_LENGTH // 4:
                line = f"{line[: _MAX_DIFF_LINE_LENGTH // 8]}...{line[start:]}"
            line = line[:_MAX_DIFF_LINE_LENGTH] + "..." * (len(line) > _MAX_DIFF_LINE_LENGTH)
        shown.append(line)
    if omitted_count := len(lines) - len(shown):
        shown.append(f"({format_count(omitted_count, 'more line')} in --json)")
    return shown


def _print_examples(differences: list[Json], example_count: int) -> None:
    """Print up to `example_count` of `differences`, which have one kind."""
    by_example: dict[tuple[str, ...], list[Json]] = {}
    for difference in differences:
        key = (difference["file"], difference["id"], *difference["diff"])
        by_example.setdefault(key, []).append(difference)
    for group in list(by_example.values())[:example_count]:
        first, modes = group[0], dict.fromkeys(_MODES[item["mode"]].lower() for item in group)
        title = f"{_TITLES[first['kind']]}: {first['file']}: {first['id']} ({', '.join(modes)})"
        print_line(title.replace("\n", " "), color="cyan")
        print_diff(_shorten_diff(first["diff"]))
        print_line()


def print_report(report: Json, example_count: int) -> None:
    for kind in Difference:
        _print_examples([d for d in report["differences"] if d["kind"] == kind], example_count)
    print_table(
        ("Result", *_MODES.values()),
        (
            (title, *(f"{report['counts'][mode][kind]:,}" for mode in _MODES))
            for kind, title in _TITLES.items()
        ),
    )
    pairs = ", ".join("{stock} with {ours}".format_map(pair) for pair in report["parsers"])
    if len(report["parsers"]) > _MAX_NAMED_PAIR_COUNT:
        pairs = f"{len(report['parsers'])} pairs of parsers"
    print_line(f"Compared {pairs} on {format_count(report['outputs'], 'output')}.")
    for reason, count in Counter(case["reason"] for case in report["skipped"]).items():
        print_line(f"Skipped {format_count(count, 'output')}, because {reason}.", color="yellow")
