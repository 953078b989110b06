"""What a lake records of the ids that it must not hold. Nothing in it gives an id or the key."""

from msgspec import Struct

from spark_jobs.ports import Part

PRIVACY_FILE = "privacy.json"
ERASED_FOLDER = "erased"


class Erasures(Struct, frozen=True):
    salt: str
    digests: Part
    """One for each id, in the form in which the lake held it then: raw, or masked."""
    people: int
    lengths: tuple[int, ...]
    """Of the raw ones, so that they can be looked for in a text."""


class PrivacyRecord(Struct, frozen=True, omit_defaults=True):
    key_check: str = ""
    """Tells the key that the ids are masked with from any other."""
    erasures: Erasures | None = None
    is_due: bool = False
    """What is stored may not follow this record yet."""

    @property
    def erased(self) -> int:
        return self.erasures.people if self.erasures else 0
