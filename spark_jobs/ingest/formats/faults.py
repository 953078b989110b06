"""What to say of a file that is damaged, or that expands beyond reason."""

from collections.abc import Iterator
from contextlib import contextmanager

from spark_jobs.errors import InputError

# Real logs shrink to a tenth or a fiftieth.
_ALWAYS_ALLOWED, _MOST_TIMES_ITS_SIZE = 2**28, 250


@contextmanager
def damage_in(kind: str, *errors: type[Exception]) -> Iterator[None]:
    """`errors` are what its library raises for bytes that make no sense."""
    try:
        yield
    except Exception as error:
        # Libraries report such bytes as a bare OSError too. A real one has a number or a subclass.
        is_bare = type(error) is OSError and not error.errno
        if not (is_bare or isinstance(error, errors)):
            raise
        raise damaged(kind, str(error)) from None


def damaged(kind: str, found: str) -> InputError:
    return InputError(f"the {kind} data is truncated or damaged. Copy the file again.\n{found}")


def require_no_bomb(expanded: int, stored: int, among: int = 1) -> None:
    """`among` is how many files its archive has. They share what is always allowed."""
    if expanded > max(_ALWAYS_ALLOWED // among, _MOST_TIMES_ITS_SIZE * stored):
        raise InputError(
            f"it expands to more than {_MOST_TIMES_ITS_SIZE} times its size, which is the limit "
            f"past {_ALWAYS_ALLOWED >> 20} MiB a file or an archive. If it really is data, unpack "
            "it first."
        )
