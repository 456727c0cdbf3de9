"""The reader for each declared type of arguments."""

from ...formats.spec import (
    ElementArguments,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    RawCode,
    TaggedArguments,
)
from ..buffer import Reader
from ..errors import MalformedError
from ..events import Repair
from .base import CallReader
from .element_arguments import ElementArgumentsReader
from .json_arguments import JsonArgumentsReader
from .json_call import JsonCallReader
from .keyword_arguments import KeywordArgumentsReader
from .raw_code import RawCodeReader
from .tagged_arguments import TaggedArgumentsReader


class EmptyReader(CallReader):
    """For a header that the end of the call follows directly."""

    def _read_body(self) -> Reader[None]:
        if Repair.TAGS in self.call.repairs and not self.call.has_required_keys():
            raise MalformedError("it lacks both a tag and a required argument")
        if not isinstance(self.syntax.arguments, TaggedArguments | ElementArguments):
            self.call.add_repair(Repair.ENVELOPE)  # its brackets are missing
        self.call.write("{")
        yield from ()


READERS: dict[type | None, type[CallReader]] = {
    None: EmptyReader,
    JsonCall: JsonCallReader,
    JsonArguments: JsonArgumentsReader,
    KeywordArguments: KeywordArgumentsReader,
    TaggedArguments: TaggedArgumentsReader,
    ElementArguments: ElementArgumentsReader,
    RawCode: RawCodeReader,
}
