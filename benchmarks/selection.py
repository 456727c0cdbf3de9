"""Select the items that `--only` matches, and show a progress bar for them."""

import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from tqdm import tqdm


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)


def select_matching(items: Iterable[Item], options: Namespace, part: str) -> list[Item]:
    matches = [item for item in items if re.search(options.only, item.name)]
    if not matches:
        raise SystemExit(f"--only {options.only.pattern!r} matches nothing in {part}")
    return matches


def select_with_progress(items: Iterable[Item], options: Namespace, part: str) -> Iterator[Item]:
    with tqdm(select_matching(items, options, part), desc=part, mininterval=5) as progress:
        for item in progress:
            progress.set_postfix_str(item.name, refresh=False)
            yield item
