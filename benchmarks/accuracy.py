"""Score every parser on the fixtures and on a directory of recordings."""

import gc
import warnings
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from benchmarks import samples
from benchmarks.peers import OURS, STOCK, Peer, SGLang, list_peers, tokenize_sample
from benchmarks.reply import Calls, Reply
from benchmarks.samples import Sample
from benchmarks.selection import select_with_progress
from benchmarks.timing import CpuTimeout, limit_cpu_time
from benchmarks.workloads import TOOLS, build_short_call
from robust_parsers import FORMATS

# Some peers take exponential time on a truncated call.
_CPU_TIMEOUT_SECONDS = 0.5
_MIN_ROW_SIZE = 10


class Group(NamedTuple):
    corpus: str
    format: str
    samples: list[Sample]

    @property
    def name(self) -> str:
        return f"{self.format}, {self.corpus}"


def _parse_with_timeout(parse: Callable[[Sample], Reply], sample: Sample) -> Reply:
    """A parser that fails is scored as if it had left the output as text."""
    try:
        with limit_cpu_time(_CPU_TIMEOUT_SECONDS):
            return parse(sample)
    except (Exception, CpuTimeout):
        return Reply(sample.output, failed=True)


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _has_wrong_call(calls: Calls, expected: Calls) -> bool:
    return any(calls.count(call) > expected.count(call) for call in calls)


def _evaluate_sample(peer: Peer, sample: Sample) -> dict[str, bool]:
    # Fill the cache, so that tokenization does not count toward the timeout.
    tokenize_sample(sample)
    complete = _parse_with_timeout(peer.parse_complete, sample)
    streamed = _parse_with_timeout(peer.parse_streaming, sample) if peer.parse_streaming else None
    replies = [complete, streamed] if streamed else [complete]
    verdicts = {"failed": any(reply.failed for reply in replies)}
    if streamed:
        same_text = _remove_whitespace(streamed.content) == _remove_whitespace(complete.content)
        verdicts["same"] = same_text and streamed.calls == complete.calls
        if peer.name == OURS:
            has_invalid_call = len(streamed.raw_calls) > len(streamed.calls)
            verdicts["invalidated"] = (
                has_invalid_call and not verdicts["same"] and streamed.calls == complete.calls
            )
    if case := sample.case:
        is_refused = case.may_refuse and not complete.calls
        expected = [] if is_refused else list(case.calls)
        normalize = _remove_whitespace if expected else str
        verdicts["right"] = complete.calls == expected
        verdicts["text"] = normalize(complete.content) == normalize(
            sample.output if is_refused else case.content
        )
        verdicts["wrong"] = any(_has_wrong_call(reply.calls, case.calls) for reply in replies)
    elif sample.truth is not None:
        verdicts["right"] = samples.matches_truth(complete.calls, sample.truth, sample.tools)
        verdicts["wrong"] = not sample.truth and any(reply.calls for reply in replies)
    return verdicts


def _warm_up(peer: Peer, group: Group) -> None:
    """Imports and tokenizers load on first use, which must not count toward the timeout."""
    for output in ("Hello", "[TOOL_CALLS][]", build_short_call(group.format).output):
        for parse in filter(None, (peer.parse_complete, peer.parse_streaming)):
            parse(Sample("warm-up", group.format, TOOLS, output))


def _score_group(group: Group, peers: list[Peer]) -> Iterator[dict[str, Any]]:
    for peer in peers:
        _warm_up(peer, group)
    gc.freeze()  # A full collection of vLLM's heap would exceed the timeout.
    verdicts: dict[str, list[dict[str, bool]]] = {peer.name: [] for peer in peers}
    for sample, peer in product(group.samples, peers):
        verdicts[peer.name].append(_evaluate_sample(peer, sample))
    for name, peer_verdicts in verdicts.items():
        counts: Counter[str] = Counter()
        sample_ids: dict[str, list[str]] = defaultdict(list)
        for sample, verdict, ours in zip(group.samples, peer_verdicts, verdicts[OURS], strict=True):
            counts.update({key: int(value) for key, value in verdict.items()})
            beats_ours = verdict.get("right") and not ours["right"]
            for key, applies in (
                ("beats_ours_with_no_call" if sample.truth == [] else "beats_ours", beats_ours),
                ("stream_differs", verdict.get("same") is False and not verdict.get("invalidated")),
                ("failed", verdict["failed"]),
            ):
                if applies:
                    sample_ids[key].append(sample.id)
        yield {
            "corpus": group.corpus,
            "format": group.format,
            "parser": name,
            "outputs": len(peer_verdicts),
            "answered": sum("right" in verdict for verdict in peer_verdicts),
            "counts": counts,
            "ids": sample_ids,
        }


def _print_findings(results: list[dict[str, Any]], groups: list[Group]) -> None:
    outputs = {sample.id: sample.output for group in groups for sample in group.samples}
    for result in results:
        for kind, ids in result["ids"].items():
            for id in ids if result["parser"] == OURS or kind.startswith("beats") else ():
                print(
                    f"{result['format']}, {result['parser']}: {kind}: {id!r}: {outputs[id]!r:.400}"
                )


def _merge_small_groups(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sum the formats with few fixtures into one row for ours and one for the stock parsers."""
    rows, merged = [], {}
    for result in results:
        family = result["parser"].split()[0]
        if result["corpus"] != "fixtures" or result["outputs"] >= _MIN_ROW_SIZE:
            rows.append(result)
        elif family in merged:
            for key in ("outputs", "answered", "counts"):
                merged[family][key] += result[key]
            for kind, ids in result["ids"].items():
                merged[family]["ids"][kind] += ids
        elif family in (OURS, STOCK):
            merged[family] = result | {"format": "others", "parser": family}
    return [*rows, *merged.values()]


def run(options: Namespace) -> list[dict[str, Any]]:
    corpora = {
        "fixtures": samples.load_fixtures(),
        "own recordings": samples.load_fixtures("recordings"),
    }
    if options.recordings:
        corpora["recordings"] = samples.load_recordings(options.recordings)
    sglang = SGLang(options.sglang)
    groups = [
        Group(corpus, format, format_samples)
        for corpus, members in corpora.items()
        for format in FORMATS
        if (format_samples := [sample for sample in members if sample.format == format])
    ]
    with warnings.catch_warnings(action="ignore"):  # The peers compile what models write.
        results = [
            result
            for group in select_with_progress(groups, options, "accuracy")
            for result in _score_group(group, list_peers(group.format, sglang))
        ]
    if options.list:
        _print_findings(results, groups)
    return _merge_small_groups(results)
