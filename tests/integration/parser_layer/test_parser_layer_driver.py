"""The token ids that `tests.support.parser_layer` gives a parser."""

import pytest

from tests.support.parser_layer import (
    build_request,
    load_tokenizer,
    parse_streaming,
    tokenize_output,
)

TEXT = "<think>Tromsø 🦦</think>Done."


@pytest.mark.parametrize("output", [TEXT, list(TEXT), [TEXT], ""], ids=str)
@pytest.mark.parametrize("finish_reason", ["stop", "length"])
def test_chunks_have_the_text_and_the_token_ids_of_the_output(output, finish_reason):
    tokenizer, text = load_tokenizer(), "".join(output)
    expected_ids = tokenizer.encode(text, add_special_tokens=False)
    expected_ids += [tokenizer.eos_token_id] if finish_reason == "stop" else []
    generation = tokenize_output(output, tokenizer, finish_reason)
    texts, token_ids, finished = zip(*generation.chunks, strict=True)
    assert "".join(texts) == generation.text == text
    assert [id for ids in token_ids for id in ids] == generation.token_ids == expected_ids
    assert finished.index(True) == len(finished) - 1


@pytest.mark.parametrize(
    ("prompt_suffix", "expected"), [("<think>", ("Hi.", "")), ("<think></think>", ("", "Hi."))]
)
def test_the_prompt_suffix_reaches_the_reasoning_parser(prompt_suffix, expected):
    options = {"reasoning_parser": "deepseek_r1", "prompt_suffix": prompt_suffix}
    reply = parse_streaming("robust_hermes", build_request([{"name": "ping"}]), "Hi.", **options)
    assert (reply.reasoning, reply.content) == expected
