"""Open WebUI with native function calling, in a browser, on the stock parser and on ours."""

import json
import os
import shutil
from dataclasses import dataclass

import pytest

from robust_parsers.testing import parser_flags, replay_message, serve
from tests.integration.clients.open_webui_process import add_recorder, connect, run_open_webui

pytestmark = pytest.mark.slow

ANSWER = "The file is written."
CLEAN = '<tool_call>\n{"name": "write_file", "arguments": {"path": "a.txt"}}\n</tool_call>'
# The order that the prompt of Hermes 2 Pro asks for.
NAME_LAST = '<tool_call>\n{"arguments": {"path": "a.txt"}, "name": "write_file"}\n</tool_call>'
NAME_INSIDE = NAME_LAST.replace('"a.txt"', '"a.txt", "name": "Ada"')
DOUBLED = CLEAN.replace("{", "{{").replace("}", "}}")
LONG_TEXT = "All work and no play. " * 30
LONG = CLEAN.replace('"a.txt"', f'"a.txt", "text": "{LONG_TEXT}"')
RECORDED = {"path": "a.txt", "name": "", "text": ""}
UNPARSED = "arguments could not be parsed"
CHROMIUM_FLAGS = """
    --disable-gpu --disable-quic --disable-background-networking --disable-component-update
    --disable-sync
"""


@dataclass
class Chat:
    shown: str
    executed: list[dict]
    calls: list[tuple[str, str]]
    results: str


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("recorder") / "calls.jsonl"


@pytest.fixture(scope="module")
def api(tmp_path_factory, log):
    program = os.environ.get("OPEN_WEBUI") or pytest.skip("`make test-webui` installs Open WebUI")
    with run_open_webui(program, tmp_path_factory.mktemp("open-webui")) as client:
        add_recorder(client, log, replay_message(ANSWER))
        yield client


@pytest.fixture(scope="module")
def page(api):
    from playwright.sync_api import sync_playwright  # Only `make test-webui` installs it.

    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "Install Chromium, or give its path in CHROMIUM."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS.split())
        page = browser.new_page(base_url=str(api.base_url), locale="en-US")
        page.set_default_timeout(180_000)
        page.route(lambda url: not url.startswith(str(api.base_url)), lambda route: route.abort())
        yield page


@pytest.fixture(scope="class")
def chat(request, api, page, log):
    """A function that replays an output in a new chat."""
    parser = request.cls.parser
    stock_flags = ["--enable-auto-tool-choice", "--tool-call-parser", parser]
    with serve(*(stock_flags if parser == "hermes" else parser_flags(parser))) as server:
        connect(api, server, parser)

        def send_message(output):
            log.write_text("")
            page.goto(f"/?model={parser}")
            # A message that is sent before this appears goes out with no tools.
            page.get_by_label("Available Tools").wait_for()
            page.locator("#chat-input").fill(replay_message(output))
            page.locator("#send-message-button").click()
            page.locator(".copy-response-button").wait_for()
            saved = api.get(f"/api/v1/chats/{page.url.split('/')[-1]}").json()["chat"]["history"]
            items = saved["messages"][saved["currentId"]]["output"]
            return Chat(
                shown=page.locator("#response-content-container").inner_text(),
                executed=[json.loads(line) for line in log.read_text().splitlines()],
                calls=[(item["name"], item["arguments"]) for item in items if "arguments" in item],
                results="".join(part["text"] for item in items for part in item.get("output", [])),
            )

        yield send_message


class TestStockParser:
    parser = "hermes"

    def test_a_clean_call_with_its_name_first_runs(self, chat):
        reply = chat(CLEAN)
        assert reply.executed == [RECORDED]
        assert ANSWER in reply.shown

    def test_a_name_that_comes_last_ends_up_in_the_arguments(self, chat):
        reply = chat(NAME_LAST)
        assert reply.calls == [("write_file", '{"path": "a.txt"}, "name": "write_file"')]
        assert UNPARSED in reply.results
        assert reply.executed == []

    def test_an_argument_called_name_is_taken_for_the_tool(self, chat):
        reply = chat(NAME_INSIDE)
        assert [name for name, _ in reply.calls] == ["Ada"]
        assert reply.executed == []

    def test_doubled_braces_do_not_run(self, chat):
        reply = chat(DOUBLED)
        assert UNPARSED in reply.results
        assert reply.executed == []


class TestRobustParser:
    parser = "robust_hermes"

    @pytest.mark.parametrize(
        ("output", "executed"),
        [
            pytest.param(NAME_LAST, [RECORDED], id="name-last"),
            pytest.param(NAME_INSIDE, [RECORDED | {"name": "Ada"}], id="name-inside"),
            pytest.param(f"{DOUBLED}\n{CLEAN}", [RECORDED, RECORDED], id="doubled-and-parallel"),
            pytest.param(LONG, [RECORDED | {"text": LONG_TEXT}], id="long"),
        ],
    )
    def test_the_call_runs_and_the_answer_is_shown(self, chat, output, executed):
        reply = chat(output)
        assert reply.executed == executed
        assert ANSWER in reply.shown
        assert "tool_call" not in reply.shown

    def test_a_short_truncated_call_is_shown_as_text(self, chat):
        reply = chat(CLEAN.partition(".txt")[0])
        assert (reply.calls, reply.executed) == ([], [])
        assert '{"name": "write_file"' in reply.shown

    def test_a_long_truncated_call_does_not_run(self, chat):
        reply = chat(LONG[:-100])
        assert UNPARSED in reply.results
        assert reply.executed == []
