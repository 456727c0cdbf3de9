"""Helpers for tests against a real server: a chat client, fixtures, tokenizers and counters."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import httpx
import openai
import pytest
from huggingface_hub import hf_hub_download
from prometheus_client.parser import text_string_to_metric_families

from robust_parsers.fixtures import Outcome, list_differences
from robust_parsers.testing import SMALL_MODEL, replay_message
from tests.support.cases import get_format_cases

WEATHER = {
    "name": "get_weather",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "additionalProperties": False,
    },
}
NAMED_CHOICE = {"type": "function", "function": {"name": "get_weather"}}
each_forced_choice = pytest.mark.parametrize(
    "tool_choice", ["required", NAMED_CHOICE], ids=["required", "named"]
)
OSLO = ("get_weather", {"city": "Oslo"})
LIMA = ("get_weather", {"city": "Lima"})


def render_hermes_call(city):
    body = json.dumps({"name": "get_weather", "arguments": {"city": city}})
    return f"<tool_call>\n{body}\n</tool_call>"


def double_braces(text):
    return text.replace("{", "{{").replace("}", "}}")


@dataclass
class Reply:
    """One choice, assembled as a client assembles it."""

    content: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    ids: list = field(default_factory=list)
    names: list = field(default_factory=list)
    arguments: list = field(default_factory=list)
    deltas: list = field(default_factory=list)

    def add(self, part, finish_reason):
        self.deltas.append(part)
        self.content += part.content or ""
        self.reasoning += getattr(part, "reasoning", None) or ""
        self.finish_reason = finish_reason or self.finish_reason
        for position, call in enumerate(part.tool_calls or []):
            index = getattr(call, "index", position)
            if index == len(self.ids):
                self.ids.append(call.id)
                self.names.append(call.function.name)
                self.arguments.append("")
            self.arguments[index] += call.function.arguments or ""

    @property
    def outcome(self):
        calls, spoiled = [], 0
        for name, arguments in zip(self.names, self.arguments, strict=True):
            try:
                calls.append((name, json.loads(arguments)))
            except json.JSONDecodeError:
                spoiled += 1
        return Outcome(self.content, calls, spoiled, reasoning=self.reasoning)

    @property
    def calls(self):
        assert not self.outcome.spoiled, self.arguments
        return self.outcome.calls


@cache
def get_client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


def build_chat_request(server, message, tools=(WEATHER,), **options):
    request = {"model": server.model, "messages": [{"role": "user", "content": message}]}
    if tools:
        request["tools"] = [{"type": "function", "function": tool} for tool in tools]
    return request | options


def request_choices(server, message, *, stream, **options):
    request = build_chat_request(server, message, stream=stream, **options)
    response = get_client(server).chat.completions.create(**request)
    replies = [Reply() for _ in range(options.get("n", 1))]
    for part in response if stream else [response]:
        for choice in part.choices:
            message = choice.delta if stream else choice.message
            replies[choice.index].add(message, choice.finish_reason)
    return replies


def replay_output(server, output, *, stream, pause=0.002, **options):
    """Make the server replay `output`, and return the client's reply."""
    (reply,) = request_choices(
        server, replay_message(output, pause=pause), stream=stream, **options
    )
    return reply


def get_cases(format, end_of_sequence):
    """Return the fixtures of `format`, except those that contain `end_of_sequence`."""
    cases = get_format_cases(format)
    return [case for case in cases if end_of_sequence not in case.output]


def count_tokens(server, text):
    """Return the `max_tokens` that truncates a replay of `text` just before its end token."""
    body = {"prompt": text, "add_special_tokens": False}
    return httpx.post(f"{server.url}/tokenize", json=body, timeout=60).json()["count"]


def check_case(server, case, *, stream, **options):
    """Return the mismatches between the server's reply and the fixture's label."""
    if case.tools:
        options["tool_choice"] = case.tool_choice
    is_truncated = case.finish_reason == "length"
    if is_truncated:
        options["max_tokens"] = count_tokens(server, case.output)
    reply = replay_output(server, case.output, stream=stream, tools=case.tools, **options)
    mismatches = list_differences(case, reply.outcome)
    if len(set(reply.ids)) != len(reply.ids) or not all(reply.ids):
        mismatches.append(f"missing or duplicate call ids: {reply.ids}")
    if reply.finish_reason != ("length" if is_truncated else "tool_calls" if reply.ids else "stop"):
        mismatches.append(f"finish_reason is {reply.finish_reason}")
    return mismatches


def collect_failures(server, cases, *, workers=16, **options):
    """Replay fixtures concurrently, and map the id of each failing one to its mismatches."""
    assert cases
    with ThreadPoolExecutor(workers) as pool:
        results = pool.map(lambda case: check_case(server, case, **options), cases)
        return {
            case.id: mismatches
            for case, mismatches in zip(cases, results, strict=True)
            if mismatches
        }


def save_tokenizer(directory, tokens, *, special, end_of_sequence="<|im_end|>"):
    """Save the small model's tokenizer with another family's tokens in place of unused ones."""
    original = Path(hf_hub_download(SMALL_MODEL, "tokenizer.json"))
    tokenizer = json.loads(original.read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    # The third added token ends a sequence, and those after it are unused.
    for added, token in zip(
        tokenizer["added_tokens"][2:], [end_of_sequence, *tokens], strict=False
    ):
        vocabulary[token] = vocabulary.pop(added["content"])
        added.update(content=token, special=special or token == end_of_sequence)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": end_of_sequence}
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    (directory / "tokenizer_config.json").write_text(json.dumps(config))
    return ["--tokenizer", str(directory)]


def get_counters(server):
    """Map ("calls", format, outcome) and ("repairs", format, kind) to their /metrics values."""
    text = httpx.get(f"{server.url}/metrics", timeout=60).text
    return Counter(
        {
            (
                family.name.removeprefix("robust_parsers_"),
                sample.labels["format"],
                sample.labels.get("outcome") or sample.labels["kind"],
            ): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name.startswith("robust_parsers_") and sample.name.endswith("_total")
        }
    )
