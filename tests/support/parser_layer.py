"""Call the host's parser layer as its chat server does, for tests and benchmarks.

It works on vLLM 0.24 and later and on Aphrodite, and needs only the host and transformers.

    reply = parse_streaming("robust_hermes", build_request(tools), text, finish_reason="length")

The `parse_*` functions return a `Reply` and pass their options to `ParserLayer`. A benchmark uses
`ParserLayer` directly, so that it can tokenize before it starts the timer.
"""

import json
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from itertools import accumulate, pairwise

from robust_parsers import FORMATS, plugins  # noqa: F401
from robust_parsers.core.buffer import replace_surrogates
from robust_parsers.fixtures import Outcome
from robust_parsers.testing import SMALL_MODEL
from robust_parsers.vllm import host
from robust_parsers.vllm.driver import Generation, ParserDriver, build_generation, get_parser_class
from tests.support.family_tokens import list_family_tokens

# Single tokens in Qwen's vocabulary. Reasoning parsers and the stock parsers look them up.
QWEN_TOKENS = ("<tool_call>", "</tool_call>", "<think>", "</think>")
# Its tokenizer has those four tokens. Only the tokenizer is downloaded.
REASONING_MODEL = "HuggingFaceTB/SmolLM3-3B"
_PROMPT = "<|im_start|>user\nGo.<|im_end|>\n<|im_start|>assistant\n"


def import_host_module(name):
    return import_module(f"{host.NAME}.{name}")


@cache
def load_tokenizer(added_tokens=QWEN_TOKENS, model=SMALL_MODEL):
    """Return the model's tokenizer with `added_tokens`, wrapped as the server wraps it."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(list(added_tokens))
    return import_host_module("tokenizers.hf").get_cached_tokenizer(tokenizer)


def load_family_tokenizer(format_name):
    """Return the small model's tokenizer with the markers of a format as added tokens."""
    tokenizer = load_tokenizer(list_family_tokens(FORMATS[format_name]))
    if format_name == "ergo":  # the stock structural tag reads this field of Ergo's own tokenizer
        tokenizer.control_ids = tokenizer.get_added_vocab()
    return tokenizer


def build_request(tools, **fields):
    """Return a `ChatCompletionRequest`. `tools` are function definitions with no wrapper."""
    protocol = import_host_module("entrypoints.openai.chat_completion.protocol")
    if tools:
        fields = {"tools": [{"type": "function", "function": tool} for tool in tools], **fields}
    fields.setdefault("messages", [{"role": "user", "content": "Go."}])
    return protocol.ChatCompletionRequest(model=SMALL_MODEL, **fields)


def build_case_request(case):
    return build_request(case.tools, **({"tool_choice": case.tool_choice} if case.tools else {}))


def tokenize_output(output, tokenizer, finish_reason="stop"):
    """Tokenize `output`, which is a string or a list of chunk texts.

    A string gives one chunk per token. With a list, each token id goes to the chunk in which the
    token ends. If `finish_reason` is "stop", the end token's id follows with no text: in a chunk
    of its own for a string, and in the last chunk for a list. If it is "length", there is none.
    """
    end_token_ids = {"stop": [tokenizer.eos_token_id], "length": []}[finish_reason]
    text = output if isinstance(output, str) else "".join(output)
    # The tokenizer rejects lone surrogates. The replacement keeps every offset.
    encodable = replace_surrogates(text)
    encoding = tokenizer.backend_tokenizer.encode(encodable, add_special_tokens=False)
    if isinstance(output, str) and output:
        # Of the tokens that share a character, only the last has text, as in the detokenizer.
        boundaries = [0, *(start for start, _ in encoding.offsets[1:]), len(text)]
        texts = [text[start:end] for start, end in pairwise(boundaries)]
        token_ids = [[id] for id in encoding.ids]
        if end_token_ids:
            texts.append("")
            token_ids.append(end_token_ids)
    else:
        texts = output or [""]
        chunk_ends = list(accumulate(map(len, texts)))
        token_ids = [[] for _ in texts]
        for id, (_, end) in zip(encoding.ids, encoding.offsets, strict=True):
            token_ids[bisect_left(chunk_ends, end)].append(id)
        token_ids[-1] += end_token_ids
    return build_generation(texts, token_ids)


class ParserLayer(ParserDriver):
    """A driver with the small model's prompt and tokenizer as its defaults.

    `prompt_suffix` is text that the chat template puts after the assistant's header, such as
    `<think>`. `reasoning_parser` is the value of `--reasoning-parser`. `finish_reason` is described
    at `tokenize_output`.
    """

    def __init__(
        self,
        parser_name,
        request,
        *,
        finish_reason="stop",
        prompt_suffix="",
        reasoning_parser=None,
        tokenizer=None,
    ):
        tokenizer = load_tokenizer() if tokenizer is None else tokenizer
        prompt_token_ids = tokenizer.encode(_PROMPT + prompt_suffix, add_special_tokens=False)
        parser_class = get_parser_class(parser_name, reasoning_parser, SMALL_MODEL)
        super().__init__(parser_class, request, tokenizer, prompt_token_ids)
        self._finish_reason = finish_reason

    def tokenize(self, output):
        """Return the `Generation` of a string or a list of chunk texts, or the one given."""
        if isinstance(output, Generation):
            return output
        return tokenize_output(output, self.tokenizer, self._finish_reason)


@dataclass
class Reply:
    content: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # dicts of id, name and arguments as text
    deltas: list = field(default_factory=list)

    def add_delta(self, delta):
        """Merge `delta`, and assert that its call fragments are in the order that clients need."""
        self.deltas.append(delta)
        self.content += delta.content or ""
        self.reasoning += delta.reasoning or ""
        for call in delta.tool_calls or []:
            if call.index == len(self.calls):
                assert call.id and call.type == "function"
                self.calls.append({"id": call.id, "name": call.function.name, "arguments": ""})
            else:
                assert call.index == len(self.calls) - 1
                assert (call.id, call.function.name) == (None, None)
            self.calls[call.index]["arguments"] += call.function.arguments or ""

    @property
    def ids(self):
        return [call["id"] for call in self.calls]

    @property
    def outcome(self):
        outcome = Outcome(self.content, reasoning=self.reasoning)
        for call in self.calls:
            try:
                outcome.calls.append((call["name"], json.loads(call["arguments"])))
            except json.JSONDecodeError:
                outcome.spoiled += 1
        return outcome


def parse_complete(parser_name, request, output, **options):
    layer = ParserLayer(parser_name, request, **options)
    reasoning, content, calls = layer.parse(layer.tokenize(output))
    calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in calls or []]
    return Reply(content or "", reasoning or "", calls)


def parse_streaming(parser_name, request, output, **options):
    layer, reply = ParserLayer(parser_name, request, **options), Reply()
    for delta in layer.stream(layer.tokenize(output)):
        reply.add_delta(delta)
    return reply


def parse_in_both_modes(parser_name, request, output, **options):
    """Return the non-streaming reply and the streaming reply."""
    return [
        parse(parser_name, request, output, **options)
        for parse in (parse_complete, parse_streaming)
    ]
