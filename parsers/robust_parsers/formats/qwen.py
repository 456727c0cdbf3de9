"""Qwen3-Coder and Qwen3.5, and the families that put its tags in another wrapper:

<tool_call>
<function=get_weather>
<parameter=city>
Oslo
</parameter>
</function>
</tool_call>
"""

from dataclasses import replace

from .common import FUNCTION_TAG_CALL
from .spec import Delimiters, Format, TaggedArguments, list_tokens

QWEN_XML = Format("qwen_xml", (FUNCTION_TAG_CALL,), structural_tag="qwen_3_coder")
SEED_OSS = Format(
    "seed_oss",
    (
        replace(
            FUNCTION_TAG_CALL, delimiters=Delimiters("<seed:tool_call>\n", "\n</seed:tool_call>")
        ),
    ),
    reasoning=Delimiters("<seed:think>", "</seed:think>"),
    end_tokens="<seed:eos>",
)
ZAYA = Format(
    "zaya",
    (
        replace(
            FUNCTION_TAG_CALL,
            delimiters=Delimiters("<zyphra_tool_call>\n", "\n</zyphra_tool_call>"),
        ),
    ),
)
# It writes no line breaks between tags, so a newline at either end of a value is data.
MIMO = Format(
    "mimo",
    (
        replace(
            FUNCTION_TAG_CALL,
            delimiters=Delimiters("<tool_call>", "</tool_call>"),
            header=list_tokens(FUNCTION_TAG_CALL.header),
            arguments=TaggedArguments("<parameter={key}>", "</parameter>"),
        ),
    ),
    structural_tag="mimo",
)
