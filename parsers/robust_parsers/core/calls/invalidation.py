"""End the arguments of a failed call, part of which was sent, so that no client can run them.

Clients repair partial JSON, and would run `rm -rf /srv/app/cache` truncated after `app`. A strict
reader rejects this ending because the object stays open. A repairing reader takes the last value
of each repeated key, which is `{}`, and the tool's schema rejects that.
"""

import json
import re

_NOTE = '"_incomplete": "This call was truncated and was not run. Send it again."'
_STRING = re.compile(r'"[^"]*"')
_BRACKET = re.compile(r"[\[\]{}]")
_CLOSERS = {"[": "]", "{": "}"}
_PADDING = {"[": "null", "{": '"_incomplete": null'}


def build_invalid_suffix(sent: str, keys: list[str]) -> str:
    """Return what to send after `sent`, which is JSON whose outermost object is still open.

    `keys` are that object's keys. Readers write a key together with its colon.
    """
    unescaped = sent.replace("\\\\", "").replace('\\"', "")
    structure, open_quote, _ = _STRING.sub("0", unescaped).partition('"')
    openers = []
    for bracket in _BRACKET.findall(structure):
        if bracket in _CLOSERS:
            openers.append(bracket)
        else:
            openers.pop()
    last = open_quote or structure.rstrip()[-1]
    suffix = open_quote or ("null" if last == ":" else "")
    separator = "" if last in "[{," else ", "
    if len(openers) > 1:
        closers = "".join(_CLOSERS[opener] for opener in reversed(openers[1:]))
        suffix, separator = suffix + separator + _PADDING[openers[-1]] + closers, ", "
    members = [f"{json.dumps(key, ensure_ascii=False)}: {{}}" for key in dict.fromkeys(keys)]
    return suffix + separator + ", ".join([*members, _NOTE])
