"""From tokenizer v11 on, a request gets the same grammar as under the host's own parser."""

import pytest

from robust_parsers.vllm import host, mistral_grammar
from tests.support.mistral_tokenizers import load_mistral_tokenizer, save_tekken
from tests.support.parser_layer import ParserLayer, build_request

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"name": "save", "parameters": SCHEMA}]
ANSWER_FORMAT = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}
CONSTRAINED_REQUESTS = {
    "required": {"tool_choice": "required"},
    "named": {"tool_choice": {"type": "function", "function": {"name": "save"}}},
    "none": {"tool_choice": "none"},
    "no_tools": {"tools": []},
    "strict": {"tools": [{**TOOLS[0], "strict": True}]},
    "single_call": {"parallel_tool_calls": False},
    "json_object": {"response_format": {"type": "json_object"}},
    "json_schema": {"response_format": ANSWER_FORMAT},
    "structured_outputs": {"structured_outputs": {"json": SCHEMA}},
}


@pytest.fixture(scope="module", params=[11, 13], ids="v{}".format)
def tokenizer(request, tmp_path_factory):
    return load_mistral_tokenizer(save_tekken(tmp_path_factory.mktemp("tekken"), request.param))


def adjust_request(parser_name, tokenizer, reasoning_parser=None, tools=TOOLS, **fields):
    request = build_request(tools, **fields)
    layer = ParserLayer(
        parser_name, request, tokenizer=tokenizer, reasoning_parser=reasoning_parser
    )
    layer.adjust_request()
    return request


@pytest.mark.parametrize("parser_name", ["robust_mistral", "robust_auto"])
@pytest.mark.parametrize("fields", CONSTRAINED_REQUESTS.values(), ids=CONSTRAINED_REQUESTS)
def test_a_constrained_request_equals_the_stock_one(tokenizer, parser_name, fields):
    # The reasoning parser of older hosts needs v13's [THINK] token.
    for reasoning_parser in [None, "mistral"] if tokenizer.version >= 13 else [None]:
        try:
            expected = adjust_request("mistral", tokenizer, reasoning_parser, **fields)
        except TypeError:
            pytest.skip("the stock parser fails with the installed mistral_common")
        actual = adjust_request(parser_name, tokenizer, reasoning_parser, **fields)
        assert actual.structured_outputs.grammar
        assert mistral_grammar.is_installed(actual)
        excluded = {"request_id"}
        assert actual.model_dump(exclude=excluded) == expected.model_dump(exclude=excluded)


def test_a_constraint_holds_even_where_the_stock_parser_fails(tokenizer):
    assert adjust_request("robust_mistral", tokenizer, tool_choice="required").structured_outputs
    request = adjust_request("robust_mistral", tokenizer, response_format=ANSWER_FORMAT)
    assert request.structured_outputs or request.response_format


def test_an_unconstrained_request_gets_no_grammar(tokenizer):
    assert adjust_request("robust_mistral", tokenizer).structured_outputs is None


def test_another_format_does_not_get_mistrals_grammar(tokenizer):
    request = adjust_request("robust_pythonic", tokenizer, tool_choice="required")
    assert request.structured_outputs.json


def test_a_constraint_that_the_grammar_cannot_express_is_kept(tokenizer):
    request = adjust_request("robust_mistral", tokenizer, structured_outputs={"regex": "a+"})
    assert request.structured_outputs.regex == "a+"
    assert request.skip_special_tokens is not False


def test_responses_still_enforces_a_forced_call(tokenizer):
    tools = [{"type": "function", **TOOLS[0]}]
    request = host.ResponsesRequest(input="Go.", tools=tools, tool_choice="required")
    ParserLayer("robust_mistral", request, tokenizer=tokenizer).adjust_request()
    assert request.structured_outputs.json["minItems"] == 1
