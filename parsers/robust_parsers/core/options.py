"""What the caller knows about one output, apart from its text."""

from enum import Enum
from typing import NamedTuple

from .settings import Settings


class Mode(Enum):
    AUTO = "the model chooses whether to call"
    FORCED = "a grammar forces a call, so JSON needs no marker"
    ANSWER = "a response format is set, so unmarked JSON is the answer"
    NO_CALLS = "no tool is enabled, so only the reasoning is parsed"


class Finish(Enum):
    NORMAL = "the model ended its turn"
    TRUNCATED = "a token limit or an abort ended the output"
    UNKNOWN = "a stop string ended the output, or the caller does not know"


class ParseOptions(NamedTuple):
    settings: Settings = Settings()
    mode: Mode = Mode.AUTO
    starts_in_reasoning: bool = False
    """Whether the prompt left a reasoning block open."""
    separates_reasoning: bool = False
    """Whether reasoning that opens the output is emitted as `Reasoning`, without its markers."""
    requires_offered_tool: bool = False
    """Whether even a marked call is text if its tool is not offered."""
    explains_unmarked: bool = True
    """Whether unmarked text that its position alone rejects gets a `Refusal`."""
    uses_fast_paths: bool = True
    """Tests turn this off to compare each fast path with the general path."""
