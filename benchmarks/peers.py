"""Each parser under comparison, called as its own server calls it, with and without streaming."""

import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import json_repair

from benchmarks.declarations import get_stock_name
from benchmarks.reply import Reply
from benchmarks.samples import Sample
from benchmarks.tokens import get_generation, select_tokenizer
from benchmarks.workloads import to_openai_tools
from robust_parsers.vllm.driver import Generation
from tests.support.parser_layer import ParserLayer, build_request

OURS, STOCK = "ours", "vLLM"


class Peer(NamedTuple):
    name: str
    parse_complete: Callable[[Sample], Reply]
    parse_streaming: Callable[[Sample], Reply] | None


def tokenize_sample(sample: Sample) -> Generation:
    return get_generation(sample.format, sample.output, sample.finish_reason)


def _create_vllm_peer(name: str, parser: str) -> Peer:
    def create_layer(sample: Sample) -> ParserLayer:
        fields = {"tool_choice": sample.tool_choice} if sample.tools else {}
        tokenizer = select_tokenizer(sample.format, sample.output)
        request = build_request(sample.tools, **fields)
        prompt_suffix = sample.case.prompt_suffix if sample.case else ""
        return ParserLayer(parser, request, prompt_suffix=prompt_suffix, tokenizer=tokenizer)

    def parse_complete(sample: Sample) -> Reply:
        generation = tokenize_sample(sample)
        return Reply.from_result(create_layer(sample).parse(generation))

    def parse_streaming(sample: Sample) -> Reply:
        generation = tokenize_sample(sample)
        return Reply.from_deltas(create_layer(sample).stream(generation))

    return Peer(name, parse_complete, parse_streaming)


_SGLANG_DETECTORS = {
    "hermes": ("qwen", "hermes"),
    "llama": ("llama3",),
    "mistral": ("mistral",),
    "qwen_xml": ("qwen3_coder",),
    "pythonic": ("pythonic",),
    "deepseek_v3": ("deepseekv3",),
    "deepseek_v31": ("deepseekv31",),
    "deepseek_v4": ("deepseekv4",),
    "glm47": ("glm47",),
    "gemma4": ("gemma4",),
    "kimi_k2": ("kimi_k2",),
    "minimax_m2": ("minimax-m2",),
    "minimax_m3": ("minimax-m3",),
}


class SGLang:
    """SGLang's detectors, with the logic that its chat server has around them."""

    def __init__(self, directory: Path) -> None:
        if not (directory / "sglang").is_dir():
            raise SystemExit(f"SGLang is not in {directory}: `make bench` installs it there")
        # The real package's __init__ imports its entire engine, which needs other versions.
        package = sys.modules["sglang"] = ModuleType("sglang")
        package.__path__ = [str(directory / "sglang")]
        from sglang.srt.entrypoints.openai.protocol import Tool
        from sglang.srt.function_call.function_call_parser import FunctionCallParser

        self._tool_class, self._parser_class = Tool, FunctionCallParser

    def get_peers(self, format: str) -> list[Peer]:
        return [
            Peer(
                f"SGLang {name}",
                partial(self._parse_complete, name),
                partial(self._parse_streaming, name),
            )
            for name in _SGLANG_DETECTORS.get(format, ())
        ]

    def _create_parser(self, name: str, sample: Sample) -> Any:
        return self._parser_class(
            [self._tool_class(**tool) for tool in to_openai_tools(sample.tools)], name
        )

    def _parse_complete(self, name: str, sample: Sample) -> Reply:
        parser = self._create_parser(name, sample)
        if not sample.are_tools_enabled or not parser.has_tool_call(sample.output):
            return Reply(sample.output)
        text, calls = parser.parse_non_stream(sample.output)
        return Reply(text or "", {i: (call.name, call.parameters) for i, call in enumerate(calls)})

    def _parse_streaming(self, name: str, sample: Sample) -> Reply:
        if not sample.are_tools_enabled:
            return Reply(sample.output)
        parser, reply = self._create_parser(name, sample), Reply()
        for chunk in tokenize_sample(sample).chunks:
            for text, calls in parser.parse_stream_segments(chunk.text, finished=chunk.finished):
                reply.content += text or ""
                for call in calls:
                    reply.add_fragment(call.tool_index, call.name, call.parameters)
        if unsent := self._get_unsent_arguments(parser.detector):
            reply.add_fragment(len(parser.detector.prev_tool_call_arr) - 1, None, unsent)
        return reply

    @staticmethod
    def _get_unsent_arguments(detector: Any) -> str:
        last_index = len(detector.prev_tool_call_arr) - 1
        incomplete = getattr(detector, "incomplete_tool_call_indices", ())
        if not 0 <= last_index < len(detector.streamed_args_for_tool) or last_index in incomplete:
            return ""
        arguments = detector.prev_tool_call_arr[last_index].get("arguments", {})
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        sent = detector.streamed_args_for_tool[last_index]
        return arguments[len(sent) :] if arguments.startswith(sent) else ""


_TAGGED = r"<tool_call>(?P<body>.*?)(?:</tool_call>|\Z)"
_BLOCKS = {
    "hermes": _TAGGED,
    "llama": r"(?:<\|python_tag\|>|<function=(?P<name>[^>]+)>|\A\s*(?={))"
    r"(?P<body>.*?)(?:</function>|\Z)",
    "mistral": r"\[TOOL_CALLS\](?:(?P<name>[\w.-]+)(?:\[ARGS\])?)?"
    r"(?P<body>.*?)(?=\[TOOL_CALLS\]|\Z)",
    "functionary": r"(?:\A|>>>)(?P<name>[\w.-]+)\n(?P<body>{.*?)(?=>>>|\Z)",
    "auto": _TAGGED.replace("<tool_call>", r"(?:<tool_call>|\A\s*(?=[\[{]))"),
}


def _split_and_repair(sample: Sample) -> Reply:
    """A typical ad hoc parser: split at the tags, and pass each block to json_repair."""
    reply = Reply()

    def extract_calls(block: re.Match[str]) -> str:
        value = json_repair.loads(block["body"])
        if name := block.groupdict().get("name"):
            value = {"name": name, "arguments": value}
        previous_count = len(reply.raw_calls)
        for call in value if isinstance(value, list) else [value]:
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                arguments = call.get("arguments", call.get("parameters")) or {}
                text = arguments if isinstance(arguments, str) else json.dumps(arguments)
                reply.add_fragment(len(reply.raw_calls), call["name"], text)
        return "" if len(reply.raw_calls) > previous_count else block[0]

    if not sample.are_tools_enabled:
        return Reply(sample.output)
    reply.content = re.sub(_BLOCKS[sample.format], extract_calls, sample.output, flags=re.DOTALL)
    return reply


def list_peers(format: str, sglang: SGLang) -> list[Peer]:
    """Return the parsers for `format`, with ours first."""
    peers = [_create_vllm_peer(OURS, f"robust_{format}")]
    if stock_name := get_stock_name(format):
        peers.append(_create_vllm_peer(f"{STOCK} {stock_name}", stock_name))
    peers += sglang.get_peers(format)
    if format in _BLOCKS:
        peers.append(Peer("json_repair", _split_and_repair, None))
    return peers
