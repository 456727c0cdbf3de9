"""Turn each part's results into Markdown tables, keyed by the name of their section in the docs."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tabulate import tabulate

Row = dict[str, Any]


def _format_table(rows: list[Row]) -> str:
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)


def _format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"


def _build_speed_row(result: Row) -> Row:
    seconds = result["seconds"]
    units = result["tokens"] if result["streamed"] else 1
    row = {"Workload": result["name"], "Tokens": f"{result['tokens']:,}"}
    for name in ("stock", "baseline", "ours", "library"):
        if name in seconds:
            mark = " (wrong)" if name in result["wrong"] else ""
            row[f"{name.title()} µs"] = f"{seconds[name] / units * 1e6:,.1f}{mark}"
    for title, numerator, denominator in (
        ("Stock / ours", "stock", "ours"),
        ("Ours / baseline", "ours", "baseline"),
        ("Library / its baseline", "library", "library baseline"),
    ):
        if seconds.keys() >= {numerator, denominator}:
            row[title] = _format_ratio(seconds[numerator] / seconds[denominator])
    return row


def _build_speed_tables(results: list[Row]) -> dict[str, str]:
    return {
        f"speed-{group}": _format_table([_build_speed_row(row) for row in rows])
        for group, rows in _group_by(results, "group").items()
    }


def _build_latency_table(results: list[Row]) -> dict[str, str]:
    rows = [
        {
            "Workload": result["name"] + " (wrong)" * (not result["holds"]),
            "Tokens": f"{result['tokens']:,}",
            "Longest step ms": f"{result['longest_step'] * 1e3:.1f}",
        }
        for result in results
    ]
    return {"latency": _format_table(rows)}


def _build_accuracy_row(result: Row) -> Row:
    counts, is_labelled = result["counts"], result["corpus"] != "recordings"
    is_ours = result["parser"] == "ours"
    correct = f"{counts['right']} / {result['answered']}" if result["answered"] else "no truth"
    same = f"{counts['same']} / {result['outputs']}" if "same" in counts else ""
    if counts["invalidated"]:
        same += f", {counts['invalidated']} invalidated"
    win_columns = {"Beats ours": "beats_ours"}
    if not is_labelled:
        win_columns = {
            "Beats ours with calls": "beats_ours",
            "with no call": "beats_ours_with_no_call",
        }
    return {
        "Format": result["format"] if is_ours else "",
        "Parser": "**ours**" if is_ours else result["parser"],
        "Correct calls" if is_labelled else "Matches truth": correct,
        **({"Correct text": counts["text"]} if is_labelled else {}),
        "Wrong calls" if is_labelled else "Unexpected calls": counts["wrong"],
        "Streaming = non-streaming": same,
        "Failed": counts["failed"],
        **{
            title: "" if is_ours else len(result["ids"][kind])
            for title, kind in win_columns.items()
        },
    }


def _build_accuracy_tables(results: list[Row]) -> dict[str, str]:
    return {
        f"accuracy-{corpus.replace(' ', '-')}": _format_table(
            [_build_accuracy_row(row) for row in rows]
        )
        for corpus, rows in _group_by(results, "corpus").items()
    }


def _group_by(results: list[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for result in results:
        groups[result[key]].append(result)
    return groups


_GAP_COLUMNS = {
    "median_gap": "Median gap ms",
    "p99_gap": "99th percentile",
    "slowest_gap": "Longest",
}


def _build_server_table(results: list[Row]) -> dict[str, str]:
    rows = [
        {
            "Streams": result["scenario"],
            "Server": result["frontend"],
            "Interval": result["interval"],
            "Correct streams": f"{result['right']} / {result['streams']}",
            "CPU µs per token": f"{result['cpu_seconds'] / result['tokens'] * 1e6:.1f}",
            "Tokens per chunk": f"{result['tokens'] / result['chunks']:.2f}",
            **{
                title: f"{result[key] * 1e3:.0f}" if key in result else ""
                for key, title in _GAP_COLUMNS.items()
            },
        }
        for result in results
    ]
    return {"server": _format_table(rows)}


def _build_scaling_row(format: str, results: list[Row]) -> Row:
    def get_maximum(key: str) -> float:
        return max((result[key] for result in results if key in result), default=0)

    return {
        "Format": format,
        "Inputs within limits": f"{sum(result['holds'] for result in results)} / {len(results)}",
        "Worst time for 10x the input": _format_ratio(get_maximum("growth")),
        "Worst µs per character": f"{get_maximum('seconds_per_character') * 1e6:.1f}",
        "Worst memory / input": _format_ratio(get_maximum("memory")),
        "Slowest refusal, s": f"{get_maximum('seconds'):.2f}",
    }


def _build_scaling_table(results: list[Row]) -> dict[str, str]:
    return {
        "scaling": _format_table(
            [_build_scaling_row(*g) for g in _group_by(results, "format").items()]
        )
    }


TABLES: dict[str, Callable[[list[Row]], dict[str, str]]] = {
    "accuracy": _build_accuracy_tables,
    "speed": _build_speed_tables,
    "latency": _build_latency_table,
    "server": _build_server_table,
    "scaling": _build_scaling_table,
}
