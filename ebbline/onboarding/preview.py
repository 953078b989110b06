"""A few rows of each source as they will be read, or why they cannot be."""

from datetime import datetime
from decimal import Decimal

from tabulate import tabulate

from ebbline.onboarding.look import Look
from ebbline.onboarding.wording import printable, shortened
from spark_jobs.ingest.ids import PEOPLE

_AGAIN = (
    "To have its columns proposed, delete the settings file and use `init` again with that setting "
    "as an option, such as --sheet or --encoding."
)


def preview(look: Look, *, hides_people: bool) -> str:
    guesses = ", ".join(f"{name} = {_spelt(value)}" for name, value in look.examples.items())
    named = f"The columns of {look.source.name} were named from values such as {guesses}.\n"
    return (named if guesses and not hides_people else "") + _rows(look, hides_people)


def _rows(look: Look, hides_people: bool) -> str:
    name = look.source.name
    known = f" ({', and '.join(look.recognised)})" if look.recognised else ""
    if look.problem:
        reason = "\n  ".join(map(printable, look.problem.splitlines()))
        again = "" if look.columns else f"\n{_AGAIN}"
        return f"{name}{known} cannot be read yet: {reason}{again}"
    if look.first_rows.is_empty():
        return f"{name}{known}: none of the rows that were looked at would count."
    rows = look.first_rows.drop(PEOPLE if hides_people else (), strict=False)
    zone = f", with days in {look.timezone}" if look.has_days else ""
    cells = [list(map(_spelt, row)) for row in rows.rows()]
    table = tabulate(cells, rows.columns, disable_numparse=True)
    return f"{name}{known} will be read like this{zone}:\n{table}"


def _spelt(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else shortened(printable(str(value)))
