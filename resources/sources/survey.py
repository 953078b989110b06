"""How a source differs from its ledger, as far as a listing tells."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from resources.sources.base import Item


@dataclass(frozen=True)
class Survey:
    listing: Mapping[str, Item]
    changed: list[Item]
    """New, changed, or read with other settings."""
    vanished: list[str]
    settings_changed: bool
    headers_changed: bool

    @property
    def has_news(self) -> bool:
        return bool(self.changed or self.vanished or self.settings_changed or self.headers_changed)

    @property
    def unsure(self) -> set[str]:
        """What may have changed with no sign of it in the listing."""
        return {name for name, item in self.listing.items() if item.next_look is not None}

    @property
    def overdue(self) -> dict[str, float]:
        """Of those, what it is time to look at again, and since when."""
        looks = ((name, item.next_look) for name, item in sorted(self.listing.items()))
        return {name: due for name, due in looks if due is not None and due <= time.time()}


def is_being_written(item: Item, settle: float) -> bool:
    return not item.digest and abs(time.time() - item.touched) < settle
