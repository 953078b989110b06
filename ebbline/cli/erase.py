"""`ebbline erase`: take people out of all that is stored, and keep them out."""

import csv
import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence

import polars as pl

from ebbline.cli.run import Asked, Update
from platform_assets.scrubbing import Scrubbed, scrub
from resources.lake.lake import Lake
from resources.privacy.policy import record_erased, screen_of
from resources.settings.load import load_settings
from resources.spark.session import Spark
from spark_jobs.days import describe, few
from spark_jobs.errors import EbblineError, SettingsError
from spark_jobs.ingest.chunks import column_key
from spark_jobs.ingest.content import UNDATED
from spark_jobs.ingest.fields import LONGEST_VALUE
from spark_jobs.ingest.ids import PEOPLE, checked_ids
from spark_jobs.ingest.names import usual_keys

_MOST_IDS, _IDS_TO_NAME, _ROWS_TO_HEADER = 1_000_000, 20, 5
_HEADERS = {"id", "ids", *(key for field in PEOPLE for key in usual_keys("events", field))}

log = logging.getLogger("ebbline")


def main(arguments: Namespace) -> int:
    settings = load_settings(arguments.config)
    ids = as_stored([*arguments.ids, *(listed_in(arguments.file) if arguments.file else ())])
    lake, spark = Lake(settings), Spark(settings)
    with lake.writing(on_wait=log.info):
        asked = record_erased(ids, screen_of(settings, lake), lake)
        try:
            done = scrub(settings, lake, spark)
        except (EbblineError, OSError):
            log.warning("The ids are noted, but not yet gone. The next run finishes erasing them.")
            raise
        try:
            return 0 if Update(settings, Asked()).mends_stored_days() else 1
        finally:  # Last, or the rebuild's progress would bury it.
            print(*_removed(done), *_not_found(asked, done), sep="\n")


def listed_in(file: str) -> list[str]:
    """One id a line, as a spreadsheet would save that column."""
    try:
        with open(file, encoding="utf-8-sig", newline="") as text:
            lines = [line for line in text if line.strip()]
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, strict=True)]
    except OSError as error:
        raise SettingsError(f"{file} cannot be read: {error.strerror}.") from None
    except (UnicodeError, csv.Error):
        raise SettingsError(f"{file} is not UTF-8 text with one id on each line.") from None
    for line, row in zip(lines, rows, strict=False):
        is_bare = not line.lstrip().startswith('"')
        if any(row[1:]) or (is_bare and {";", "\t"} & set(line.strip())) or "\0" in line:
            raise SettingsError(
                f"{file} must have one column: an id on each line, in UTF-8. Put an id that has a "
                "comma or a semicolon in double quotes."
            )
    ids = [row[0] for row in rows if row[0]]
    header = next((each for each in ids[:_ROWS_TO_HEADER] if column_key(each) in _HEADERS), None)
    if header:
        log.info("%s: taking %r for a header", file, header)
    return [each for each in ids if each != header]


def as_stored(given: Sequence[str]) -> list[str]:
    if len(given) > _MOST_IDS:
        raise SettingsError(f"{len(given):,} ids are over the limit of {_MOST_IDS:,} at a time.")
    written = pl.Series(given, dtype=pl.String).str.strip_chars()
    ids, rounded = checked_ids(written, "user_id")
    if rounded is not None and rounded.any():
        raise SettingsError(
            f"{written.filter(rounded)[0]} was rounded, as by a spreadsheet. Give all its digits."
        )
    if (ids.str.len_chars() > LONGEST_VALUE).any():
        raise SettingsError(f"An id has at most {LONGEST_VALUE} characters. Give one on each line.")
    if (ids := ids.filter(ids != "").unique(maintain_order=True)).is_empty():
        raise SettingsError("Name the ids to erase, or a file of them with --file.")
    return ids.to_list()


def _removed(done: Scrubbed) -> Iterator[str]:
    for source, removed in done.sources.items():
        if rows := removed.rows.total():
            what = "removed" if source == "events" else "took the customer off"
            when = describe(removed.rows.keys() - {UNDATED}) or "no day"
            yield f"{source}: {what} {rows:,} row(s), of {when}"
        if removed.rejects:
            yield f"{source}: removed the text of {removed.rejects:,} rejected row(s)"
    for table, days in done.emptied.items():
        yield f"{table}: emptied {len(days):,} day(s): {describe(days)}"
    if done.runs:
        yield f"history: deleted {done.runs:,} run(s) whose logs may have quoted rows"


def _not_found(asked: pl.DataFrame, done: Scrubbed) -> Iterator[str]:
    met = pl.Series([d for each in done.sources.values() for d in each.digests], dtype=pl.String)
    ids = asked.group_by("id", maintain_order=True).agg(
        pl.col("is_new").any(), found=pl.col("digest").is_in(met.implode()).any()
    )
    yield f"Erased {ids['found'].sum():,} of {len(ids):,} id(s)."
    for is_new, what in ((True, "not found, and will be kept out"), (False, "erased before")):
        if names := ids.filter(found=False, is_new=is_new)["id"].to_list():
            yield f"{len(names):,} {what}: {few(names, _IDS_TO_NAME)}"
