"""The tags that are open inside a tagged value. A tag that closes one of them is data."""

from enum import Enum


class StartTag(Enum):
    """A start tag inside the value, by what may close it."""

    MENTION = "it is in a sentence, so an end tag in the layout is not its own"
    INLINE = "any end tag closes it"
    BLOCK = "a newline follows it, so an end tag in a sentence is not its own"


class TagNesting:
    __slots__ = ("calls", "marker_count", "start_tags")

    def __init__(self) -> None:
        self.start_tags: list[StartTag] = []
        self.calls: list[bool] = []
        """For each open call: whether the model may have abandoned the outer call for it."""
        self.marker_count = 0

    def open_start_tag(self, kind: StartTag) -> None:
        self.start_tags.append(kind)

    def drop_mentions(self) -> None:
        while self.start_tags and self.start_tags[-1] is StartTag.MENTION:
            self.start_tags.pop()

    def close_start_tag(self, is_in_sentence: bool) -> None:
        """Account for an end tag."""
        if self.start_tags and not (is_in_sentence and self.start_tags[-1] is StartTag.BLOCK):
            self.start_tags.pop()

    def open_call(self, may_be_restart: bool) -> None:
        self.calls.append(may_be_restart)

    def close_call(self) -> None:
        self.calls.pop()

    def open_marker(self) -> None:
        self.marker_count += 1

    def close_marker(self) -> None:
        self.marker_count -= 1
