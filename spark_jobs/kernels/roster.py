"""Number users as their days go by, so that memory grows with the users and not with the days."""

import numpy as np
import polars as pl

from spark_jobs.kernels.numbering import Ints, codes


class _Numbering:
    """Gives each new text the next number."""

    def __init__(self) -> None:
        # Polars empties the categories when no column has their type.
        self._held = pl.Series(dtype=pl.Categorical(pl.Categories.random()))

    def of(self, texts: pl.Series) -> Ints:
        return codes(texts.cast(self._held.dtype))

    def texts(self, numbers: Ints) -> pl.Series:
        return pl.Series(numbers, dtype=pl.UInt32).cat.to(self._held.dtype).cast(pl.String)


class Roster:
    """Keeps some whole numbers about each user, all 0 at first.

    An id has an even number in the app where it was first seen. In any other it has an odd one, by
    a second look-up that most ids never need.
    """

    def __init__(self) -> None:
        self._ids, self._elsewhere = _Numbering(), _Numbering()
        self._columns: dict[object, Ints] = {}
        self._size = 0
        self._apps = pl.Series(dtype=pl.Categorical)  # Held, like the others, for their names.

    def numbers(self, rows: pl.DataFrame) -> Ints:
        """Of each row's `app` and `user_id`."""
        app, user = codes(rows["app"]) + 1, 2 * self._ids.of(rows["user_id"]).astype(np.int64)
        self._make_room(user)
        is_new = self["app"].take(user) == 0
        self["app"][user[is_new]] = app[is_new]
        if len(others := np.flatnonzero(self["app"].take(user) != app)):
            pairs = (
                pl.Series(user[others]).cast(pl.String)
                + " "
                + pl.Series(app[others]).cast(pl.String)
            )
            odd = 2 * self._elsewhere.of(pairs).astype(np.int64) + 1
            self._make_room(odd)
            self["app"][odd], self["id"][odd], user[others] = app[others], user[others] // 2, odd
        return user

    def everyone(self) -> pl.DataFrame:
        """Each user's `number`, `app` and `user_id`."""
        user = np.flatnonzero(self["app"])
        ids = np.where(user % 2, self["id"].take(user), user // 2)
        apps = pl.Categories().to_series().gather(self["app"].take(user) - 1)
        return pl.DataFrame({"number": user, "app": apps, "user_id": self._ids.texts(ids)})

    def __getitem__(self, name: object) -> Ints:
        """A number for each user, to read and write until `numbers` is called again."""
        column = self._columns.get(name, np.zeros(0, np.int32))
        if len(column) < self._size:
            room = np.zeros(self._size * 5 // 4 - len(column), np.int32)
            column = self._columns[name] = np.concatenate([column, room])
        return column[: self._size]

    def _make_room(self, numbers: Ints) -> None:
        self._size = max(self._size, int(numbers.max(initial=-1)) + 1)
