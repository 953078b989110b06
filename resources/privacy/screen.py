"""What every row passes through on its way into the lake. Runs in a task."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl
import polars_hash
from msgspec import structs

from resources.lake.files import LakeFiles
from resources.lake.privacy import Erasures
from spark_jobs.errors import EbblineError
from spark_jobs.ingest import marks
from spark_jobs.ingest.content import Content
from spark_jobs.kernels.numbering import number_ids
from spark_jobs.order_headers import of_header
from spark_jobs.ports import Part

WITHHELD = "\0withheld "
"""In place of a reject's text, before a digest by which two versions of a file can share it."""
ID_COLUMNS = {
    "events": ("user_id",),
    "orders": ("customer_id", of_header("customer_id")),
    "order_headers": ("customer_id",),
}

_DIGITS = 32
_QUOTED_VALUE = r"""(?s) ?['"].*['"]"""
_TOKEN = re.compile(r"[A-Za-z]+|[0-9]+|.", re.DOTALL)


def pseudonyms(texts: pl.Series, key: str) -> pl.Series:
    """Stored, and promised in the manual, so it must never change."""
    hashed = polars_hash.col("text").chash.hmac_sha256(key=key).str.head(_DIGITS)
    return texts.to_frame("text").select(hashed).to_series().alias(texts.name)


@dataclass(frozen=True)
class Erased:
    record: Erasures
    files: LakeFiles

    def among(self, ids: pl.Series) -> pl.Series:
        """The digest of each id that is erased, and null for the others."""
        digests = pseudonyms(ids, self.record.salt)
        is_erased = digests.is_in(stored_digests(self.files, self.record.digests).implode())
        return digests.set(~is_erased.fill_null(False), None)

    def named_in(self, texts: pl.Series) -> pl.DataFrame:
        """The `row` and the `digest` of each erased id in the texts. `u1` is not in `u10`."""
        pieces = pl.Series([self._pieces(text or "") for text in texts], dtype=pl.List(pl.String))
        rows = pieces.to_frame("digest").with_row_index("row").explode("digest")
        return rows.with_columns(self.among(rows["digest"])).drop_nulls()

    def without_those_naming_any(self, texts: list[str]) -> list[str]:
        naming = set(self.named_in(pl.Series(texts, dtype=pl.String))["row"])
        return [text for row, text in enumerate(texts) if row not in naming]

    def _pieces(self, text: str) -> list[str]:
        edges = {len(text), *(token.start() for token in _TOKEN.finditer(text))}
        return [text[at : at + n] for n in self.record.lengths for at in edges if at + n in edges]


@lru_cache(1)
def stored_digests(files: LakeFiles, part: Part) -> pl.Series:
    return files.read([part]).to_series()


@dataclass(frozen=True)
class Screen:
    """Masks ids with the key, and keeps out the erased ones.

    Beside the rows, its methods return the digests of the erased ids that they met.
    """

    key: str | None = field(default=None, repr=False)
    erased: Erased | None = None

    def people(self, rows: pl.DataFrame, source: str) -> tuple[pl.DataFrame, pl.Series]:
        """An erased user's events go. An erased customer's orders stay, with no customer."""
        met = pl.Series(dtype=pl.String)
        if not (self.key or self.erased):
            return rows, met
        for ids in [rows[name] for name in ID_COLUMNS.get(source, ()) if name in rows]:
            if ids.count():
                stored, digests = self._screened(ids)
                rows = rows.with_columns(stored)
                met = met.zip_with(met.is_not_null(), digests) if len(met) else digests
        if source == "events" and met.count():
            rows = rows.filter(met.is_null())
        return rows, met.drop_nulls()

    def rejects(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        met = pl.Series(dtype=pl.String)
        if self.erased and self.erased.record.lengths:
            texts = (rows["reason"] + "\n" + rows["text"]).set(is_withheld(rows["text"]), None)
            named = self.erased.named_in(texts).unique()
            naming = pl.int_range(len(rows), eager=True).is_in(named["row"].implode())
            rows, met = _withheld(rows, naming, self.erased.record.salt), named["digest"]
        if self.key:
            rows = _withheld(rows, pl.repeat(True, len(rows), eager=True), self.key)
        return rows, met

    def key_for_marks(self, source: str) -> str | None:
        """Only an event's mark is made from a person's id."""
        return self.key if source == "events" else None

    def marks(self, rows: pl.DataFrame, source: str) -> pl.DataFrame:
        return marks.keyed(rows, key) if (key := self.key_for_marks(source)) else rows

    def content(self, content: Content) -> Content:
        """In a row whose columns have slipped, an id may stand in the place of an event's name."""
        return structs.replace(content, event_names=self._allowed(content.event_names))

    @contextmanager
    def guarding_errors(self) -> Iterator[None]:
        """Around code that sees raw rows. From here an error goes on to Spark's log and others."""
        try:
            yield
        except Exception as error:
            lines = str(error).split("\n")
            safe = lines[:1] if isinstance(error, EbblineError) else []
            if len(allowed := safe + self._allowed(lines[len(safe) :])) == len(lines):
                raise
            why = "`privacy.mask` is on" if self.key else "it names an erased id"
            error.args = ("\n".join([*allowed, f"  (Some of this is withheld, since {why}.)"]),)
            raise error from None

    def _allowed(self, quotes: list[str]) -> list[str]:
        if self.key:
            return []
        return self.erased.without_those_naming_any(quotes) if self.erased else quotes

    def _screened(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        numbering = number_ids(ids)
        forms = [ids.gather(numbering.examples)]
        forms += [pseudonyms(forms[0], self.key)] if self.key else []
        digests = pl.repeat(None, len(forms[0]), dtype=pl.String, eager=True)
        if self.erased:
            for form in forms:
                digests = digests.zip_with(digests.is_not_null(), self.erased.among(form))
        stored = forms[-1].set(digests.is_not_null(), None)
        return stored.gather(numbering.of_row), digests.gather(numbering.of_row)


@dataclass(frozen=True)
class FragmentStore(LakeFiles):
    """The lake as the readers of sources see it."""

    screen: Screen


def is_withheld(texts: pl.Series) -> pl.Series:
    return texts.str.starts_with(WITHHELD).fill_null(False)


def _withheld(rejects: pl.DataFrame, rows: pl.Series, key: str) -> pl.DataFrame:
    text = WITHHELD + pseudonyms(rejects["text"].fill_null(""), key)
    reason = pl.col("reason").str.replace(_QUOTED_VALUE, "")
    return rejects.with_columns(
        text=pl.when(rows).then(text).otherwise("text"),
        reason=pl.when(rows).then(reason).otherwise("reason"),
    )
