"""The exceptions with which a reader reports that the text is not a call."""

from .events import Reason


class ParseError(Exception):
    """`reason` is None for text that never resembled a call. `detail` holds no model text."""

    def __init__(self, reason: Reason | None, detail: str = "") -> None:
        self.reason = reason
        self.detail = detail


class MalformedError(ParseError):
    """The call has no interpretation, or more than one."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.UNREADABLE, detail)


class TruncatedError(ParseError):
    def __init__(self) -> None:
        super().__init__(Reason.CUT, "the output ends before the arguments close")
