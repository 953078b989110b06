"""Hold the settings against the lake's record, and add to that record."""

import json
import secrets
from collections.abc import Sequence

import polars as pl
from msgspec import structs

from resources.lake.lake import Lake
from resources.lake.privacy import ERASED_FOLDER, PRIVACY_FILE, Erasures
from resources.privacy.screen import Erased, Screen, pseudonyms, stored_digests
from resources.settings.model import KEY_VARIABLE, Settings
from spark_jobs.errors import SettingsError


def is_due(settings: Settings, lake: Lake) -> bool:
    """Whether the lake, the history or the warehouse may still hold what they must not."""
    return lake.privacy.is_due or (settings.privacy.mask and not lake.privacy.key_check)


def screen_of(settings: Settings, lake: Lake) -> Screen:
    require_right_key(settings, lake)
    erasures = lake.privacy.erasures
    return Screen(_key(settings), Erased(erasures, lake.files) if erasures else None)


def require_right_key(settings: Settings, lake: Lake) -> None:
    """Refuses settings under which new ids would not meet the stored ones."""
    record, key = lake.privacy, _key(settings)
    for ledger in map(lake.ledger, settings.sources):
        if ledger.erased > record.erased or (ledger.is_masked and not record.key_check):
            raise lake.lost(PRIVACY_FILE, "is missing, or is older than the rest of the lake")
    if record.key_check and not key:
        raise SettingsError(
            f"The ids in {lake.files.url} are masked, which cannot be undone. Set privacy.mask = "
            f"true, with the key in {KEY_VARIABLE}."
        )
    if record.key_check and key and record.key_check != _check(key):
        raise SettingsError(
            f"{KEY_VARIABLE} is not the key that the ids in {lake.files.url} are masked with. "
            "With another, every user would be new. Give the first key again."
        )


def record_key(screen: Screen, lake: Lake) -> None:
    if screen.key and not lake.privacy.key_check:
        lake.save_privacy(structs.replace(lake.privacy, key_check=_check(screen.key), is_due=True))


def record_erased(ids: Sequence[str], screen: Screen, lake: Lake) -> pl.DataFrame:
    """From here on, any run finishes the job. Returns each `id`, its `digest`, and `is_new`."""
    before = lake.privacy.erasures
    salt = before.salt if before else secrets.token_hex(16)
    known = stored_digests(lake.files, before.digests) if before else pl.Series([], dtype=pl.String)
    # A rejected line of JSON has an id as JSON spells it.
    spelt = [] if screen.key else [(each, json.dumps(each)[1:-1]) for each in ids]
    pairs = dict.fromkeys([*zip(ids, ids, strict=True), *spelt])
    rows = pl.DataFrame(list(pairs), ["id", "form"], orient="row")
    forms = pseudonyms(rows["form"], screen.key) if screen.key else rows["form"]
    digests = pseudonyms(forms, salt).alias("digest")
    rows = rows.select("id", digests, is_new=~digests.is_in(known.implode()))

    every = pl.concat([digests, known]).unique().sort().to_frame()
    lengths = {*(before.lengths if before else ()), *([] if screen.key else forms.str.len_chars())}
    people = lake.privacy.erased + rows.filter("is_new")["id"].n_unique()
    part = lake.files.put_new(ERASED_FOLDER, every)
    erasures = Erasures(salt, part, people, tuple(sorted(lengths)))
    lake.save_privacy(structs.replace(lake.privacy, erasures=erasures, is_due=True))
    lake.sweep(ERASED_FOLDER, keep=[part])
    return rows


def _key(settings: Settings) -> str | None:
    if not settings.privacy.mask:
        return None
    if settings.privacy.key is None:
        unheeded = "" if settings.environment else " Also remove `environment = false`."
        raise SettingsError(
            f"privacy.mask needs its secret key in {KEY_VARIABLE}. For a first one, use "
            f"`openssl rand -hex 32`, and keep it as safe as the lake.{unheeded}"
        )
    return settings.privacy.key.get_secret_value()


def _check(key: str) -> str:
    # No id has a space at its start, so this is nobody's pseudonym.
    return str(pseudonyms(pl.Series([" ebbline"]), key)[0])
