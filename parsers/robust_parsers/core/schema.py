"""What a JSON Schema says about the types at one position in the arguments.

Where branches differ the answer is their union, so an uncertain string stays a string. Any value
is accepted as a schema, and only the parts that a call touches are read.
"""

from typing import Any
from urllib.parse import unquote

_TYPE_OF = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
# Python's names, and the others that vLLM accepts.
_ALIASES = {
    alias: name
    for name, aliases in {
        "string": "str text varchar char enum",
        "integer": "int int32 int64 uint uint32 uint64 long short unsigned",
        "number": "float float32 float64 double",
        "boolean": "bool",
        "array": "list tuple arr sequence",
        "object": "dict",
        "null": "none",
    }.items()
    for alias in (name, *aliases.split())
}
_NON_STRING_TYPES = frozenset(_TYPE_OF.values()) - {"string"}
_LINKS = frozenset({"$ref", "anyOf", "oneOf", "allOf"})
_COMPLEX_KEYWORDS = _LINKS | {"nullable", "enum", "const"}
_ANY_TYPE = "any"
_LISTED_STRING = "listed string"
_NO_TYPES: frozenset[str] = frozenset()


def _describe_types(types: set[str]) -> tuple[bool, frozenset[str], frozenset[str], bool]:
    is_typed = bool(types) and _ANY_TYPE not in types
    non_string_types = _NON_STRING_TYPES.intersection(types)
    coercion_types = _NO_TYPES if "string" in types or not is_typed else non_string_types
    return is_typed, non_string_types, coercion_types, is_typed and "object" not in types


_PLAIN_TRAITS = {name: _describe_types({name}) for name in (*_TYPE_OF.values(), _ANY_TYPE)}


class Schema:
    __slots__ = (
        "_children",
        "_listed_count",
        "_nodes",
        "_own_properties",
        "_root",
        "coercion_types",
        "excludes_objects",
        "is_typed",
        "non_string_types",
    )

    def __init__(self, alternatives: list[Any], root: Any) -> None:
        self._root = root
        self._nodes: list[dict[str, Any]] = []
        self._children: dict[str | int, Schema] = {}
        self._listed_count: int | None = None
        self._own_properties: dict[str, Any] = {}  # only of a schema with one node
        if len(alternatives) == 1 and _is_plain(only := alternatives[0]):
            self._nodes.append(only)
            self._own_properties = _get_mapping(only, "properties")
            traits = _PLAIN_TRAITS.get(only["type"]) or _PLAIN_TRAITS[_normalize_type(only["type"])]
        else:
            traits = _describe_types(self._collect_types(alternatives))
        # `coercion_types` are those that a string may become, unless `lists_string` accepts it.
        self.is_typed, self.non_string_types, self.coercion_types, self.excludes_objects = traits

    def get_member(self, key: str) -> "Schema":
        child = self._children.get(key)
        if child is None:
            node: Any = self._own_properties.get(key)
            child = (_is_plain(node) and _SCALARS.get(node["type"])) or self._create_member(key)
            if child is not ANY:  # a model may write any number of undeclared keys
                self._children[key] = child
        return child

    def get_item(self, index: int) -> "Schema":
        if self._listed_count is None:
            self._listed_count = max((len(_get_listed_items(n)) for n in self._nodes), default=0)
        # All items after the listed ones share a schema.
        index = index if index < self._listed_count else self._listed_count
        child = self._children.get(index)
        if child is None:
            child = self._children[index] = self._create_item(index)
        return child

    def declares_key(self, key: str) -> bool:
        return any(key in _get_mapping(node, "properties") for node in self._nodes)

    def list_declared_keys(self) -> list[str]:
        return [key for node in self._nodes for key in _get_mapping(node, "properties")]

    def get_required_keys(self) -> set[str]:
        names = _get_list(self._nodes[0], "required") if self._nodes else []
        return {name for name in names if isinstance(name, str)}

    def lists_string(self, text: str) -> bool:
        return any(text in _get_listed_values(node) for node in self._nodes)

    def _create_member(self, key: str) -> "Schema":
        properties = [_get_mapping(node, "properties") for node in self._nodes]
        alternatives = [mapping[key] for mapping in properties if key in mapping] or [
            node["additionalProperties"]
            for node in self._nodes
            if _get_mapping(node, "additionalProperties") and "patternProperties" not in node
        ]
        return self._create_child(alternatives)

    def _create_item(self, index: int) -> "Schema":
        alternatives = []
        for node in self._nodes:
            if index < len(listed := _get_listed_items(node)):
                alternatives.append(listed[index])
            elif _get_mapping(node, "items"):
                alternatives.append(node["items"])
        return self._create_child(alternatives)

    def _create_child(self, alternatives: list[Any]) -> "Schema":
        if not alternatives:
            return ANY
        if len(alternatives) == 1 and _is_plain(alternatives[0]):
            return _SCALARS.get(alternatives[0]["type"]) or Schema(alternatives, self._root)
        return Schema(alternatives, self._root)

    def _collect_types(self, alternatives: list[Any]) -> set[str]:
        """Follow the links, recording every node, and return the types that they allow."""
        types: set[str] = set()
        # A node is bound if another one already names its types.
        queue = [(node, False) for node in alternatives]
        visited = set()
        for node, is_bound in queue:
            if not isinstance(node, dict):
                if node is not False and not is_bound:
                    types.add(_ANY_TYPE)
                continue
            if (id(node), is_bound) in visited:
                continue
            visited.add((id(node), is_bound))
            self._nodes.append(node)
            own_types = _get_own_types(node)
            if not is_bound:
                types.update(own_types)
            if node.get("nullable") is True and (own_types or types):
                types.add("null")
            if not _LINKS.isdisjoint(node):
                queue += self._list_links(node, is_bound or bool(own_types))
            elif not own_types and not is_bound:
                types.add(_ANY_TYPE)
        return types

    def _list_links(self, node: dict[str, Any], is_bound: bool) -> list[tuple[Any, bool]]:
        links = [(n, is_bound) for n in _get_list(node, "anyOf") + _get_list(node, "oneOf")]
        if "$ref" in node:
            links.append((self._resolve_reference(node["$ref"]), is_bound))
        for part in _get_list(node, "allOf"):
            if isinstance(part, dict):
                is_untyped = _LINKS.isdisjoint(part) and not _get_own_types(part)
                links.append((part, is_bound or is_untyped))
        return links

    def _resolve_reference(self, reference: Any) -> Any:
        """Follow a pointer into the tool's own schema. Nothing is ever fetched."""
        if not isinstance(reference, str) or reference.partition("/")[0] != "#":
            return True
        node = self._root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            if not isinstance(node, dict):
                return True
            node = node.get(step.replace("~1", "/").replace("~0", "~"))
        return node


def _is_plain(node: Any) -> bool:
    """Whether a node names one type and has no links, as most do."""
    return (
        type(node) is dict and type(node.get("type")) is str and _COMPLEX_KEYWORDS.isdisjoint(node)
    )


def _normalize_type(name: Any) -> str:
    name = str(name)
    return _ALIASES.get(name) or _ALIASES.get(name.partition("[")[0].strip().lower(), _ANY_TYPE)


def _get_own_types(node: dict[str, Any]) -> list[str]:
    named, values = node.get("type"), _get_listed_values(node)
    if isinstance(named, str | list):
        types = [_normalize_type(name) for name in ([named] if isinstance(named, str) else named)]
    else:
        types = [_TYPE_OF.get(type(value), "string") for value in values]
    return [_LISTED_STRING if values and name == "string" else name for name in types]


def _get_listed_values(node: dict[str, Any]) -> list[Any]:
    return [node["const"]] if "const" in node else _get_list(node, "enum")


def _get_listed_items(node: dict[str, Any]) -> list[Any]:
    return _get_list(node, "prefixItems") or _get_list(node, "items")


def _get_mapping(node: dict[str, Any], keyword: str) -> dict[str, Any]:
    value = node.get(keyword)
    return value if isinstance(value, dict) else {}


def _get_list(node: dict[str, Any], keyword: str) -> list[Any]:
    value = node.get(keyword)
    return value if isinstance(value, list) else []


ANY = Schema([], None)
# A scalar has no children, so one instance serves every request.
_SCALARS = {
    name: Schema([{"type": name}], None) for name in ("string", "integer", "number", "boolean")
}
