"""The cells that a start event puts its user in, for the built-in dimensions and a project's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ALL = "(all)"
UNKNOWN = "(unknown)"

DIMENSIONS = ("platform", "channel", "version", "country", "province", "city", "isp")
CELL = ("app", *DIMENSIONS)
MOST_OWN_DIMENSIONS = 16

Grouping = tuple[str, ...]
"""The dimensions that keep their value in a cell. The others read `(all)`."""

_AREA = ("country", "province", "city")
_LEVELS: dict[str, list[Grouping]] = {
    "channel": [(), ("channel",)],
    "version": [(), ("version",)],
    "area": [_AREA[:depth] + isp for depth in range(4) for isp in ((), ("isp",))],
}


@dataclass(frozen=True)
class Dimensions:
    own: tuple[str, ...] = ()
    """Each is a breakdown under its name, with the cells that `channel` has."""

    @property
    def names(self) -> tuple[str, ...]:
        return DIMENSIONS + self.own

    @cached_property
    def breakdowns(self) -> dict[str, list[Grouping]]:
        all_levels = _LEVELS | {name: [(), (name,)] for name in self.own}
        return {
            name: [platform + level for level in levels for platform in ((), ("platform",))]
            for name, levels in all_levels.items()
        }

    @cached_property
    def bits(self) -> dict[Grouping, int]:
        """Of the stored `first` mask, so another order needs a new version of `daily_activity`.

        The 20 built-in groupings come first, and each own dimension adds two.
        """
        groupings = dict.fromkeys(each for kind in self.breakdowns.values() for each in kind)
        return {grouping: 1 << position for position, grouping in enumerate(groupings)}

    @property
    def mask_type(self) -> type[np.int32 | np.int64]:
        return np.int32 if len(self.bits) < 32 else np.int64


BUILT_IN = Dimensions()
BREAKDOWNS, BIT = BUILT_IN.breakdowns, BUILT_IN.bits
