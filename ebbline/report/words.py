"""The opening sentences' parts."""

from typing import Literal, NamedTuple


class Note(NamedTuple):
    tone: Literal["good", "bad", "caution", "plain"]
    lead: str
    """The point, in a short sentence."""
    text: str = ""


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"
