"""Call the host's parser layer as its chat server does, for `compare`, tests and benchmarks."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from . import host
from .adapter import register


class Chunk(NamedTuple):
    """The arguments of one `parse_delta` call."""

    text: str
    token_ids: list[int]
    finished: bool


class Generation(NamedTuple):
    """A tokenized model output."""

    text: str
    token_ids: list[int]
    chunks: list[Chunk]


def build_generation(texts: Sequence[str], token_ids: Sequence[list[int]]) -> Generation:
    """Take the text and the token ids of each chunk."""
    chunks = [
        Chunk(text, ids, finished=index == len(texts) - 1)
        for index, (text, ids) in enumerate(zip(texts, token_ids, strict=True))
    ]
    return Generation("".join(texts), [id for ids in token_ids for id in ids], chunks)


@cache
def get_parser_class(
    tool_parser: str, reasoning_parser: str | None, model_name: str | None = None
) -> Any:
    """Without `model_name` the caller is no server, so shadow mode and capture stay off."""
    if tool_parser.startswith("robust_"):
        register(tool_parser.removeprefix("robust_"))
    return host.ParserManager.get_parser(
        tool_parser, reasoning_parser, enable_auto_tools=True, model_name=model_name
    )


class ParserDriver:
    """One request. Each method creates a new parser, as the server does."""

    parser: Any
    """The latest parser."""

    def __init__(
        self, parser_class: Any, request: Any, tokenizer: Any, prompt_token_ids: list[int]
    ) -> None:
        self.tokenizer = tokenizer
        self._parser_class = parser_class
        self._request = request
        self._template_arguments = getattr(request, "chat_template_kwargs", None) or {}
        self._prompt_token_ids = prompt_token_ids

    def adjust_request(self) -> Any:
        """Run the parser's `adjust_request` hook, which no other method runs."""
        self._request = self._create_parser().adjust_request(self._request)
        return self._request

    def parse(self, generation: Generation) -> Any:
        """Return the reasoning, the content and the calls of a non-streaming request."""
        parser = self._create_parser()
        # Older hosts lack this method, and give a non-streaming parser no prompt.
        if hasattr(parser, "set_prompt_token_ids"):
            parser.set_prompt_token_ids(self._prompt_token_ids)
        return parser.parse(
            generation.text,
            self._request,
            enable_auto_tools=True,
            model_output_token_ids=generation.token_ids,
        )

    def stream(self, generation: Generation) -> Iterator[Any]:
        """Yield each `DeltaMessage` of a streaming request."""
        parse_delta = self._create_parser().parse_delta
        request, prompt_token_ids = self._request, self._prompt_token_ids
        for text, token_ids, finished in generation.chunks:
            delta = parse_delta(text, token_ids, request, prompt_token_ids, finished=finished)
            if delta is not None:
                yield delta

    def _create_parser(self) -> Any:
        self.parser = self._parser_class(
            self.tokenizer,
            self._request.tools,
            chat_template_kwargs=self._template_arguments,
            model_config=None,
        )
        return self.parser
