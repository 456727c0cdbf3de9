"""Run a saved output through vLLM's parser layer, as its chat server does. This needs vLLM."""

from typing import Any

from robust_parsers.cli.inputs import Json, convert_tools
from robust_parsers.cli.terminal import UserError
from robust_parsers.cli.tokenization import encode_text, tokenize_case
from robust_parsers.comparison import Result, ResultBuilder, convert_result
from robust_parsers.fixtures import Case
from robust_parsers.vllm import host
from robust_parsers.vllm.driver import ParserDriver, get_parser_class

_PROMPT = "user\nGo.\nassistant\n"


class CaseRunner:
    """One case and one tool parser."""

    def __init__(self, tool_parser: str, case: Case, tokenizer: Any) -> None:
        self._case = case
        prompt_token_ids = encode_text(_PROMPT + case.prompt_suffix, tokenizer)
        try:
            request = host.ChatCompletionRequest(**_build_request_fields(case))
        except Exception as error:  # vLLM's validators raise classes of their own
            raise UserError(f"vLLM rejects the tools or tool_choice: {error}") from None
        try:
            parser_class = get_parser_class(tool_parser, case.reasoning_parser)
            self._driver = ParserDriver(parser_class, request, tokenizer, prompt_token_ids)
            self._driver.adjust_request()
        except Exception as error:
            names = " with ".join(filter(None, [tool_parser, case.reasoning_parser]))
            raise UserError(
                f"vLLM cannot set up {names}: {error}. Check the names of the parsers, and give "
                "the served model as --tokenizer"
            ) from None

    @property
    def expects_bare_arguments(self) -> bool:
        """Whether the parser takes the entire output for the arguments of a named tool."""
        is_named = isinstance(self._case.tool_choice, dict)
        return is_named and bool(self._driver.parser.tool_parser.supports_required_and_named)

    def parse_complete(self) -> Result:
        generation = tokenize_case(self._case, self._driver.tokenizer, None)
        return convert_result(*self._driver.parse(generation))

    def parse_streaming(self) -> Result:
        generation = tokenize_case(self._case, self._driver.tokenizer, self._case.chunks)
        builder = ResultBuilder()
        for delta in self._driver.stream(generation):
            builder.add_delta(delta)
        return builder.build_result()


def _build_request_fields(case: Case) -> Json:
    fields: Json = {
        "messages": [{"role": "user", "content": "Go."}],
        "chat_template_kwargs": case.chat_template_kwargs,
    }
    if case.tools:
        fields |= {"tools": list(convert_tools(case.tools)), "tool_choice": case.tool_choice}
    return fields
