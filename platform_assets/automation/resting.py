"""Look at remote storage less often, the longer nothing has changed.

A look compares everything with the ledgers, so a rest delays news and never loses it.
"""

from time import time

import dagster as dg
import msgspec

from platform_assets import runs
from platform_assets.names import Names
from platform_assets.user_modules import user_modules
from resources.settings.model import Settings
from spark_jobs.fingerprint import fingerprint

_QUIET_MINUTES_FOR_ONE_OF_REST = 10
_MOST_MINUTES_OF_REST = 10


class Cursor(msgspec.Struct, frozen=True):
    """What one tick of the sensor tells the next."""

    agreed: str = ""
    """The state in which Dagster's view was last found right."""
    at_hand: str = ""
    """What `at_hand` gave, if the last look found nothing to do or to wait for."""
    quiet_since: float = 0
    looked_at: float = 0

    @classmethod
    def of(cls, text: str | None) -> "Cursor":
        try:
            return msgspec.json.decode(text or "{}", type=cls)
        except msgspec.DecodeError:  # An earlier release's, or one typed into the UI.
            return cls()

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    def after_quiet_look(self, agreed: str, at_hand: str) -> "Cursor":
        is_unchanged = (agreed, at_hand) == (self.agreed, self.at_hand)
        return Cursor(agreed, at_hand, self.quiet_since if is_unchanged else time(), time())

    def seconds_of_rest(self, at_hand: str) -> float:
        """Those that are left."""
        quiet_minutes = (self.looked_at - self.quiet_since) / 60
        rest = 60 * min(quiet_minutes // _QUIET_MINUTES_FOR_ONE_OF_REST, _MOST_MINUTES_OF_REST)
        rested = time() - self.looked_at
        return rest - rested if at_hand == self.at_hand and 0 <= rested < rest else 0


def is_remote(settings: Settings) -> bool:
    """S3 charges for each listing, and a NameNode serves the whole cluster."""
    files = [each.source for each in settings.sources.values() if each.kind != "hbase"]
    return any("://" in each for each in (settings.data_dir, *files))


def at_hand(settings: Settings, instance: dg.DagsterInstance, names: Names) -> str:
    """What can be seen without a request. Any change of it ends a rest."""
    newest = instance.get_runs(dg.RunsFilter(tags=runs.project_tag(names)), limit=1)
    return fingerprint(
        settings.model_dump(mode="json"),
        [module.version for module in user_modules(settings)],
        [(run.run_id, run.status.value) for run in newest],
    )
