"""The settings that an operator can change, and their environment variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

PREFIX = "ROBUST_PARSERS_"
_FLAG = {"0": False, "false": False, "1": True, "true": True}
# For each field: the words that it takes, and whether it takes a number too.
_VALUES: dict[str, tuple[Mapping[str, bool | None], bool]] = {
    "hold": ({"always": None}, True),
    "chatter": ({"off": None}, True),
    "strict": (_FLAG, False),
}
_CAPTURE_LIMITS = {
    "capture_max_megabytes": "CAPTURE_MAX_MB",
    "captures_per_minute": "CAPTURE_PER_MINUTE",
}


@dataclass(frozen=True, slots=True)
class Settings:
    hold: int | None = 256
    """Characters of a call that are buffered before its arguments stream. None buffers all."""
    chatter: int | None = 80
    """Characters of prose allowed on each side of an unmarked call. None reads no such call."""
    strict: bool = False
    """Leave as text every call that needs a repair."""

    def disable_streaming(self) -> "Settings":
        return Settings(None, self.chatter, self.strict)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Read `ROBUST_PARSERS_HOLD`, `_CHATTER` and `_STRICT`. An empty one counts as unset."""
        fields: dict[str, Any] = {}
        for field, (words, takes_number) in _VALUES.items():
            variable = PREFIX + field.upper()
            value = environment.get(variable, "").strip().lower()
            if value in words:
                fields[field] = words[value]
            elif takes_number and value.isdecimal():
                fields[field] = int(value)
            elif value:
                choices = ["a number of characters"] * takes_number + list(words)
                raise ValueError(
                    f"{variable}={environment[variable]!r} is not valid: use {' or '.join(choices)}"
                )
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class MonitoringSettings:
    """Shadow mode and capture. Only a server reads these."""

    shadow: bool | str = False
    """The stock parser that answers clients: a name, or True for the one that ours replaces."""
    capture_directory: str | None = None
    capture_max_megabytes: int = 100
    captures_per_minute: int = 60

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Read `ROBUST_PARSERS_SHADOW` and `_CAPTURE_*`. An empty one counts as unset."""
        fields: dict[str, Any] = {}
        if shadow := environment.get(f"{PREFIX}SHADOW", "").strip():
            fields["shadow"] = _FLAG.get(shadow.lower(), shadow)
        if directory := environment.get(f"{PREFIX}CAPTURE_DIR"):
            fields["capture_directory"] = os.path.abspath(os.path.expanduser(directory))
        for field, suffix in _CAPTURE_LIMITS.items():
            if value := environment.get(PREFIX + suffix, "").strip():
                if not value.isdecimal() or int(value) == 0:
                    raise ValueError(
                        f"{PREFIX}{suffix}={value!r} is not valid: use a positive integer"
                    )
                fields[field] = int(value)
        return cls(**fields)
