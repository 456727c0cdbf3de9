"""examples/agent.py against a real server, whose model outputs one scripted reply per turn."""

import copy
import json
import runpy
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import openai
import pytest
from openai.resources.chat import Completions

from robust_parsers.testing import replay_message
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/agent.py"
agent = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
CHOOSE, BOOK = agent.STEPS


def render_call(name, **arguments):
    return f"<tool_call>{ {'name': name, 'arguments': arguments} }</tool_call>"


FIND = render_call("find_venues", city="Lisbon")
VALID_BOOKING = render_call("draft_booking", guests="4", time="19:30")
INVALID_BOOKING = render_call("draft_booking", guests=40, time="19:30")


@pytest.fixture
def model(monkeypatch):
    """Add the next of `replies` to each request on its way to the server."""
    script = SimpleNamespace(replies=[], requests=[])
    send = Completions.create

    def create(self, **request):
        script.requests.append(copy.deepcopy(request))
        request = copy.deepcopy(request)
        request["messages"][-1]["content"] += replay_message(script.replies.pop(0))
        return send(self, **request)

    monkeypatch.setattr(Completions, "create", create)
    return script


@pytest.fixture
def run_step(server, model):
    def run(step, *replies):
        model.replies += replies
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
        return agent.run_step(client, server.model, [], step)

    return run


def test_both_steps_with_a_validation_error_sent_back(server, model, capsys):
    model.replies += [
        FIND,
        render_call("choose_venue", venue="Blue Heron"),
        INVALID_BOOKING,
        VALID_BOOKING,
    ]
    agent.main(f"{server.url}/v1", "Dinner for four in Lisbon at 19:30")
    assert capsys.readouterr().out.splitlines() == [
        'choose_venue {"chosen": "Blue Heron"}',
        'draft_booking {"guests": 4, "time": "19:30"}',
    ]
    _, after_find, first_booking, after_error = model.requests
    assert json.loads(after_find["messages"][-1]["content"]) == ["Blue Heron"]
    assert [tool["function"]["name"] for tool in first_booking["tools"]] == ["draft_booking"]
    *_, call_message, result_message = after_error["messages"]
    assert result_message["tool_call_id"] == call_message["tool_calls"][0]["id"]
    assert "argument guests: 40 is too large" in result_message["content"]


@pytest.mark.parametrize(
    "invalid_reply",
    [INVALID_BOOKING, "Booked!", VALID_BOOKING[:-20], FIND],
    ids=["invalid", "no call", "truncated", "tool of another step"],
)
def test_a_step_fails_when_its_retries_are_exhausted(run_step, model, invalid_reply):
    with pytest.raises(agent.StepFailedError, match="retries"):
        run_step(replace(BOOK, max_turns=9), invalid_reply, invalid_reply, VALID_BOOKING)
    assert model.replies == [VALID_BOOKING]


def test_a_step_fails_when_its_turns_are_exhausted(run_step):
    with pytest.raises(agent.StepFailedError, match="4 turns"):
        run_step(CHOOSE, *[FIND] * 4)


def test_the_goal_runs_once(run_step):
    twice = VALID_BOOKING + render_call("draft_booking", guests=2, time="12:00")
    assert run_step(BOOK, twice) == {"guests": 4, "time": "19:30"}


def test_the_script_reports_a_model_that_never_calls(server):
    command = [sys.executable, EXAMPLE, f"{server.url}/v1", "Dinner"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Failed: no valid call of choose_venue")
