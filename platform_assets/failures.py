"""Each step's last failure, kept where `ebbline status` can read it without loading Dagster."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

import msgspec

from resources.settings.model import Settings
from spark_jobs.storage.locations import OWNER_ALONE


class Failure(msgspec.Struct):
    message: str
    run_id: str
    days: Mapping[date, str]
    """The fingerprints that it failed to build. Once one changes, so has the day's cause."""


def record_failure(settings: Settings, step: str, failure: Failure | None) -> None:
    file = _file(settings, step)
    with suppress(OSError):  # The failure may well be a full disk.
        if failure is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(OWNER_ALONE, exist_ok=True)
            file.write_bytes(msgspec.json.encode(failure))


def last_failure(settings: Settings, step: str) -> Failure | None:
    try:
        return msgspec.json.decode(_file(settings, step).read_bytes(), type=Failure)
    except (OSError, msgspec.DecodeError):
        return None


def forget_failures(settings: Settings) -> None:
    for file in _folder(settings).glob("*.json"):
        file.unlink()


def _folder(settings: Settings) -> Path:
    return settings.state_folder / "failures"


def _file(settings: Settings, step: str) -> Path:
    return _folder(settings) / f"{step}.json"
