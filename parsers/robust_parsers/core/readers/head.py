"""What the start of a call shows, before its body is read."""

from typing import NamedTuple

from ..syntax import Syntax


class CallHead(NamedTuple):
    syntax: Syntax
    body: type | None
    """The declaration type of the arguments that follow. None if the call has none."""
    name: str = ""
    is_exact: bool = True
    has_fence: bool = False
    is_multiline: bool = False
    first_key: str = ""
    """The key of a first argument that lacks its start tag."""
