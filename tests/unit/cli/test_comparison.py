import pytest

from robust_parsers.comparison import Difference, Result, classify_difference


def build_result(*arguments, content="", name="f"):
    return Result(content, tuple((name, text) for text in arguments))


@pytest.mark.parametrize(
    ("ours", "stock", "is_same"),
    [
        ('{"a": 1, "b": "é"}', '{"b":"\\u00e9","a":1}', True),
        ('{"a": 1.50}', '{"a": 1.5}', True),
        ('{"a": 1e2}', '{"a": 100.0}', True),
        ('{"a": 1}', '{"a": 1.0}', False),
        ('{"a": 1}', '{"a": true}', False),
        ('{"a": [0.0]}', '{"a": [false]}', False),
        ('{"a": 1}', '{"a": "1"}', False),
        ('{"a": " x"}', '{"a": "x"}', False),
        ('{"a": 0.12345678901234567891}', '{"a": 0.12345678901234568}', False),
        ('{"a": 1e99999999999999999999}', '{"a": 1}', False),
        ('{"a": ', '{"a": ', True),
        ('{"a": ', '{"a":', False),
        ("[" * 100_000, "[]", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_arguments_are_compared_as_json_values(ours, stock, is_same):
    expected = Difference.SAME if is_same else Difference.VALUES_DIFFER
    assert classify_difference(build_result(ours), build_result(stock)) is expected


@pytest.mark.parametrize(
    ("ours", "stock", "expected"),
    [
        (build_result("{}"), build_result(content="<call>"), "only_ours_has_calls"),
        (build_result(content="<call>"), build_result("{}"), "only_stock_has_calls"),
        (build_result("{}", "{}"), build_result("{}"), "values_differ"),
        (build_result("{}", name="g"), build_result("{}", content="x"), "values_differ"),
        (build_result("{}", content="a b"), build_result("{}", content="ab"), "text_differs"),
        (Result("a", (), "b"), Result("a", (), ""), "text_differs"),
        (Result("a\n", (), " b"), Result(" a", (), "b\n"), "same"),
    ],
)
def test_each_kind_of_difference(ours, stock, expected):
    assert classify_difference(ours, stock).value == expected
