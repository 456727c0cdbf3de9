"""Check a call against its tool's schema, and describe each violation so that a model can fix it.

jsonschema is slow to import, so it is imported on first use.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .core.events import Call
from .core.tools import read_tools

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_QUOTE_LENGTH = 60
_Path = tuple[str | int, ...]
_Violation = tuple[_Path, str, str]  # the path, the problem and the fix

# For each keyword: what is wrong with the value, and the fix, given the keyword's own value.
_MESSAGES = {
    "enum": ("is not allowed", "use one of {}"),
    "const": ("is not allowed", "use {}"),
    "minimum": ("is too small", "use a number of at least {}"),
    "maximum": ("is too large", "use a number of at most {}"),
    "exclusiveMinimum": ("is too small", "use a number above {}"),
    "exclusiveMaximum": ("is too large", "use a number below {}"),
    "multipleOf": ("is not allowed", "use a multiple of {}"),
    "minLength": ("is too short", "use at least {} characters"),
    "maxLength": ("is too long", "use at most {} characters"),
    "pattern": ("has the wrong form", "match the pattern {}"),
    "minItems": ("has too few items", "give at least {}"),
    "maxItems": ("has too many items", "give at most {}"),
    "uniqueItems": ("repeats an item", "give each item once"),
    "minProperties": ("has too few properties", "give at least {}"),
    "maxProperties": ("has too many properties", "give at most {}"),
    "anyOf": ("fits none of the allowed forms", "follow one of {}"),
    "oneOf": ("does not fit exactly one of the allowed forms", "follow one of {}"),
}


@dataclass(frozen=True, slots=True)
class Problem:
    property: str
    """The invalid argument, such as `party.adults` or `stops[2]`. Empty for the call itself."""
    problem: str
    fix: str
    message: str
    """All of the above in one line, to send to the model as the tool's result."""


def validate(call: Call, tools: Iterable[Mapping[str, Any]]) -> list[Problem]:
    """List what is wrong with `call`. It is valid if the list is empty.

    A schema that cannot be used is the caller's error, and raises `ValueError`.
    """
    violations = dict.fromkeys(_find_violations(call, read_tools(tools)))
    return [_build_problem(call, *violation) for violation in violations]


def _find_violations(call: Call, schemas: Mapping[str, Any]) -> list[_Violation]:
    if call.name not in schemas:
        fix = f"call one of {_to_json(list(schemas))}" if schemas else "answer without a tool"
        return [((), "there is no such tool", fix)]
    try:
        arguments: object = call.arguments
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return [((), "the arguments are not one complete JSON object", "write the call again")]
    if not _has_only_usable_numbers(arguments):
        return [((), "a number is too large or not finite", "use an ordinary number")]
    schema = schemas[call.name]
    errors = [] if schema is None else _validate_arguments(call.name, schema, arguments)
    return [violation for error in errors for violation in _describe_error(error)]


def _has_only_usable_numbers(arguments: object) -> bool:
    """jsonschema raises on infinity, and on integers too long to print; NaN passes any bound."""
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        return False
    return True


def _validate_arguments(name: str, schema: Any, arguments: dict[str, Any]) -> list[ValidationError]:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    declares_dialect = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    dialect = validator_for(schema if declares_dialect else {}, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
        # jsonschema's default registry would download a remote $ref.
        return list(dialect(schema, registry=Registry()).iter_errors(arguments))
    except SchemaError as error:
        cause = f"at {error.json_path}, {error.message}"
    except Unresolvable as error:
        cause = f"the $ref {_to_json(error.ref)} is not in the schema, and none is ever fetched"
    except RecursionError:
        cause = "a $ref leads to itself, or the nesting is too deep"
    raise ValueError(f"the schema of {_to_json(name)} cannot be used: {cause}")


def _describe_error(error: ValidationError) -> Iterator[_Violation]:
    path = tuple(error.absolute_path)
    keyword = str(error.validator)
    constraint: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if keyword == "required" and isinstance(constraint, list):
        for key in constraint:
            if key not in value:
                yield (*path, key), "it is required but missing", "add it"
    elif keyword == "additionalProperties":
        known = list(schema.get("properties", ()))
        fix = f"remove it; the properties are {_to_json(known)}" if known else "remove it"
        patterns = schema.get("patternProperties", ())
        for key in value:
            if key not in known and not any(re.search(pattern, key) for pattern in patterns):
                yield (*path, key), "there is no such property", fix
    elif types := _get_expected_types(error):
        yield (
            path,
            f"{_quote_value(value)} has the wrong type",
            f"use the type {' or '.join(types)}",
        )
    elif branch := _select_matching_branch(error):
        for inner in branch:
            yield from _describe_error(inner)
    elif keyword in _MESSAGES:
        problem, fix = _MESSAGES[keyword]
        yield path, f"{_quote_value(value)} {problem}", fix.format(_to_json(constraint))
    else:
        fix = (
            f"follow the rule {_to_json({keyword: constraint})}" if error.validator else "remove it"
        )
        yield path, f"{_quote_value(value)} is not allowed", fix


def _get_expected_types(error: ValidationError) -> list[str]:
    """Return the allowed types if the value has none of them, or else an empty list."""
    if error.validator == "type":
        constraint: Any = error.validator_value
        return [
            str(name) for name in (constraint if isinstance(constraint, list) else [constraint])
        ]
    expected = [_get_branch_types(branch) for branch in _group_by_branch(error)]
    return (
        list(dict.fromkeys(name for names in expected for name in names)) if all(expected) else []
    )


def _select_matching_branch(error: ValidationError) -> list[ValidationError]:
    """Return the errors of the only branch that allows the value's type, if exactly one does."""
    matching = [branch for branch in _group_by_branch(error) if not _get_branch_types(branch)]
    return matching[0] if len(matching) == 1 else []


def _get_branch_types(branch: list[ValidationError]) -> list[str]:
    return [
        name for error in branch if not error.relative_path for name in _get_expected_types(error)
    ]


def _group_by_branch(error: ValidationError) -> list[list[ValidationError]]:
    """Return the errors under `anyOf` or `oneOf`, grouped by branch."""
    branches: dict[object, list[ValidationError]] = {}
    for inner in error.context or ():
        if inner.schema is not False:
            branches.setdefault(inner.relative_schema_path[0], []).append(inner)
    return list(branches.values())


def _build_problem(call: Call, path: _Path, problem: str, fix: str) -> Problem:
    location = "".join(_format_path_segment(key) for key in path).removeprefix(".")
    subject = f"call to {_quote_value(call.name)}" + (f", argument {location}" if location else "")
    return Problem(location, problem, fix, f"Invalid {subject}: {problem}. Fix: {fix}.")


def _format_path_segment(key: str | int) -> str:
    is_identifier = isinstance(key, str) and key.isidentifier() and len(key) <= _MAX_QUOTE_LENGTH
    return f".{key}" if is_identifier else f"[{_quote_value(key)}]"


def _to_json(value: object) -> str:
    # A lone surrogate cannot be encoded as UTF-8, so it becomes its JSON escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _quote_value(value: object) -> str:
    """Return `value` as JSON on one line, truncated to `_MAX_QUOTE_LENGTH` characters."""
    text = _to_json(value)
    return text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "..."
