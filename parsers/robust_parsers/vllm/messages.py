"""Build the host's messages without validating each one, which would cost more than parsing.

One example of each shape is validated when the plugin loads, and the rest copy its fields.
"""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from . import host

_new = object.__new__
_set_fields, _set_given_names, _set_extra, _set_private = (
    vars(BaseModel)[name].__set__
    for name in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    )
)


def _create_builder(model: Any, **example: Any) -> Callable[..., Any]:
    """Return a function like `model`, for exactly the fields of `example`.

    The first is positional, which is faster for the messages that have only one.
    """
    template = model(**example)
    defaults, given_names = template.__dict__, template.model_fields_set
    list_names = [name for name, value in defaults.items() if value == [] and name not in example]
    first_name = next(iter(example))
    list_name = next(iter(list_names), None)
    has_extra = template.model_extra is not None
    if template.__pydantic_private__ or len(list_names) > 1:
        return lambda first_value, **values: model(**{first_name: first_value}, **values)

    def build_message(first_value: Any, /, **values: Any) -> Any:
        fields = defaults | values if values else defaults.copy()
        fields[first_name] = first_value
        if list_name:
            fields[list_name] = []
        message = _new(model)
        _set_fields(message, fields)
        _set_given_names(message, given_names.copy())
        _set_extra(message, {} if has_extra else None)
        _set_private(message, None)
        return message

    return build_message


class Fragment(host.DeltaToolCall):  # type: ignore[misc]
    """More arguments for a call that an earlier delta opened."""


build_function_call = _create_builder(host.FunctionCall, id="", name="", arguments="")
build_reasoning_delta = _create_builder(host.DeltaMessage, reasoning="")
build_text_delta = _create_builder(host.DeltaMessage, content="")
build_calls_delta = _create_builder(host.DeltaMessage, tool_calls=[])
build_first_function = _create_builder(host.DeltaFunctionCall, name="", arguments="")
build_first_call = _create_builder(
    host.DeltaToolCall, index=0, id="", type="function", function=None
)
build_more_arguments = _create_builder(host.DeltaFunctionCall, arguments="")
build_fragment = _create_builder(Fragment, index=0, function=None)
