"""The events of every fixture, with the details that its label omits. A refactoring keeps them.

Running this module rewrites the recording.
"""

import json
from itertools import groupby
from pathlib import Path

from robust_parsers import Call, Reasoning, Refusal, Text
from robust_parsers.fixtures import list_case_events
from tests.support.cases import CASES

RECORDING = Path(__file__).with_name("recorded_events.json")


def describe_events(case):
    """The label has the texts and the arguments, so their lengths are enough here."""
    lines = []
    for event_type, events in groupby(list_case_events(case), type):
        if event_type in (Text, Reasoning):
            lines.append(f"{event_type.__name__} {sum(len(event.text) for event in events)}")
        else:
            lines += map(describe_outcome, events)
    return lines


def describe_outcome(event):
    match event:
        case Call(name, arguments_json, repairs):
            return " ".join(["Call", name, str(len(arguments_json)), *sorted(repairs)])
        case Refusal(reason, detail, offset):
            return f"Refusal {reason} at {offset}{', marked' * event.marked}: {detail}"
    raise AssertionError(f"a non-streaming parse emitted {event}")


def test_events_equal_the_recording():
    recorded = json.loads(RECORDING.read_text(encoding="utf-8"))
    assert len(recorded) == len(CASES), "the fixtures have changed: run `make record-events`"
    assert {case.id: describe_events(case) for case in CASES} == recorded


if __name__ == "__main__":
    members = (f"{json.dumps(case.id)}: {json.dumps(describe_events(case))}" for case in CASES)
    RECORDING.write_text("{\n" + ",\n".join(members) + "\n}\n", encoding="utf-8")
