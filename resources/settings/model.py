"""The whole of `ebbline.toml`."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, SecretStr, ValidationInfo, field_validator, model_validator

from spark_jobs.ingest.settings import (
    Events,
    EventTables,
    HeadedLines,
    OrderHeaders,
    Orders,
    Products,
    Section,
    Source,
    Zone,
)
from spark_jobs.kernels.breakdowns import Dimensions

BUILT_IN_COUNTERS = {
    "events": ("read", "starts", "other", "anonymous", "filtered", "rejected"),
    "orders": ("read", "matched", "unmatched", "filtered", "rejected"),
}
LONGEST_RANGE_DAYS = 20 * 366
KEY_VARIABLE = "EBBLINE_PRIVACY__KEY"
_SHORTEST_KEY = 16
_MOST_COHORTS, _MOST_PERIODS = 50, 1000
_NAME = r"[\w-]{1,64}"


class ChurnSettings(Section):
    windows: Annotated[list[Annotated[int, Field(ge=1, le=365)]], Field(min_length=1)] = [7, 14, 30]
    breakdowns: Annotated[list[str], Field(min_length=1)] | None = None

    @field_validator("windows")
    @classmethod
    def _in_order(cls, windows: list[int]) -> list[int]:
        return sorted(set(windows))


class CohortSettings(Section):
    of: Literal["events", "orders"] = "events"
    start: str | None = None
    return_: str | None = Field(default=None, alias="return")
    period: Literal["day", "week", "month"] = "week"
    periods: Annotated[int, Field(ge=0, le=_MOST_PERIODS)] = 12
    first_time: bool = True
    by: list[str] = []

    @model_validator(mode="after")
    def _orders_have_no_conditions(self) -> Self:
        if self.of == "orders" and (self.start, self.return_) != (None, None):
            raise ValueError("a cohort of orders has no `start` or `return`; see orders.where")
        return self


class TopSettings(Section):
    n: Annotated[int, Field(ge=1, le=1_000_000)] = 3
    by: Literal["amount", "quantity"] = "amount"
    ties: Literal["first", "all"] = "first"


class WarehouseSettings(Section):
    url: SecretStr | None = None
    prefix: Annotated[str, Field(pattern=r"^([a-z][a-z0-9_]{0,23})?$")] = ""
    top_order_lines: bool = False


class ScheduleSettings(Section):
    at: time = time(1)


class SparkSettings(Section):
    master: str | None = None
    remote: SecretStr | None = None
    rows_per_task: Annotated[int, Field(ge=1)] = 3_000_000
    config: dict[str, str] = Field(default={}, repr=False)

    @field_validator("config", mode="before")
    @classmethod
    def _dotted_keys(cls, config: object) -> object:
        """TOML reads an unquoted `spark.driver.memory` as nested tables."""

        def flat(path: list[str], value: object) -> Iterator[tuple[str, str]]:
            if isinstance(value, dict):
                for key, inner in value.items():
                    yield from flat([*path, key], inner)
            else:
                yield ".".join(path), str(value).lower() if isinstance(value, bool) else str(value)

        return dict(flat([], config)) if isinstance(config, dict) else config

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.master and self.remote:
            raise ValueError("set `master` or `remote`, not both")
        return self


class KerberosSettings(Section):
    keytab: str | None = None
    principal: str | None = None

    @model_validator(mode="after")
    def _with_its_keytab(self) -> Self:
        if self.principal and not self.keytab:
            raise ValueError("`principal` needs `keytab`; without both, `kinit` chooses the user")
        return self


class CountersSettings(Section):
    events: dict[str, str] = {}
    orders: dict[str, str] = {}

    @model_validator(mode="after")
    def _own_names(self) -> Self:
        for source, built_in in BUILT_IN_COUNTERS.items():
            for name in getattr(self, source):
                if name in built_in or not re.fullmatch(_NAME, name):
                    raise ValueError(
                        f"{source}.{name} needs another name: up to 64 letters, digits, _ or -, "
                        f"and none of {', '.join(built_in)}"
                    )
        return self


class AlertsSettings(Section):
    webhook: list[SecretStr] | SecretStr = []

    @property
    def addresses(self) -> list[SecretStr]:
        return self.webhook if isinstance(self.webhook, list) else [self.webhook]

    @model_validator(mode="after")
    def _urls(self) -> Self:
        if not all(re.match(r"\s*\w+://", each.get_secret_value()) for each in self.addresses):
            raise ValueError("`webhook` takes http(s):// addresses and Apprise URLs")
        return self


class PrivacySettings(Section):
    mask: bool = False
    key: SecretStr | None = None

    @model_validator(mode="after")
    def _long_enough(self) -> Self:
        if self.mask and self.key is not None and len(self.key) < _SHORTEST_KEY:
            raise ValueError(
                f"the key in {KEY_VARIABLE} is too short; it needs {_SHORTEST_KEY} characters or "
                "more, such as from `openssl rand -hex 32`"
            )
        return self


class Settings(Section):
    environment: Annotated[bool, Field(strict=True)] = True  # It is heeded before validation.
    start: date
    end: date | None = None
    timezone: Zone = "UTC"
    data_dir: str = ".ebbline"
    state_dir: str | None = None
    modules: list[str] = []
    keep_runs: Annotated[int, Field(ge=1)] = 500
    events: Events | None = None
    order_headers: OrderHeaders | None = None
    orders: Orders | None = None
    products: Products | None = None
    churn: ChurnSettings = ChurnSettings()
    cohorts: Annotated[dict[str, CohortSettings], Field(max_length=_MOST_COHORTS)] = {}
    top: TopSettings = TopSettings()
    warehouse: WarehouseSettings = WarehouseSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    spark: SparkSettings = SparkSettings()
    kerberos: KerberosSettings = KerberosSettings()
    counters: CountersSettings = CountersSettings()
    alerts: AlertsSettings = AlertsSettings()
    privacy: PrivacySettings = PrivacySettings()

    _file: Path = PrivateAttr()

    @property
    def file(self) -> Path:
        return self._file

    @property
    def sources(self) -> dict[str, Source]:
        """In the order in which they are read."""
        sections = (self.events, self.order_headers, self.orders, self.products)
        return {each.name: each for each in sections if each}

    @property
    def locations(self) -> dict[str, str]:
        """Of the sources and the lake, as written, by the name of each one's setting."""
        of_sources = {f"{name}.source": each.source for name, each in self.sources.items()}
        return of_sources | {"data_dir": self.data_dir}

    @property
    def order_dimensions(self) -> list[str]:
        return self.orders.dimensions if self.orders else []

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions(tuple(self.events.dimensions if self.events else ()))

    @property
    def breakdowns(self) -> list[str]:
        chosen = self.churn.breakdowns
        return [name for name in self.dimensions.breakdowns if chosen is None or name in chosen]

    @property
    def cohort_conditions(self) -> dict[str, str]:
        """The cohorts' SQL, by the name of its setting."""
        return {
            f"cohorts.{name}.{key}": sql
            for name, cohort in self.cohorts.items()
            for key, sql in (("start", cohort.start), ("return", cohort.return_))
            if sql is not None
        }

    @property
    def now(self) -> datetime:
        return datetime.now(ZoneInfo(self.timezone))

    @property
    def yesterday(self) -> date:
        return self.now.date() - timedelta(1)

    @property
    def last_day(self) -> date:
        return self.end or self.yesterday

    @property
    def lake_url(self) -> str:
        return f"{self.locate(self.data_dir).rstrip('/')}/lake"

    @property
    def state_folder(self) -> Path:
        """What must be on a local disk: the lock, Dagster's history and the SQLite warehouse."""
        default = ".ebbline" if "://" in self.data_dir else self.data_dir
        return Path(self.locate(self.state_dir or default))

    @property
    def keytab(self) -> str | None:
        return self.locate(self.kerberos.keytab) if self.kerberos.keytab else None

    def locate(self, path: str) -> str:
        """A URL as it is; a path made absolute from the settings file's folder."""
        if "://" in path:
            return path
        return str((self.file.parent / Path(path).expanduser()).resolve())

    def with_file(self, file: Path) -> Self:
        self._file = file
        return self

    @field_validator("events")
    @classmethod
    def _by_its_url(cls, events: Events | None) -> Events | None:
        if events and events.source.startswith("hbase://"):
            return EventTables(**events.model_dump(exclude_unset=True))
        return events

    @model_validator(mode="before")
    @classmethod
    def _one_list_of_order_dimensions(cls, written: Any) -> Any:
        """Either section may name a dimension, and either source may have it."""
        sections = {name: written.get(name) for name in ("orders", "order_headers")}
        lists = [each.get("dimensions", []) for each in sections.values() if isinstance(each, dict)]
        if len(lists) == 2 and all(isinstance(each, list) for each in lists) and any(lists):
            both = {"dimensions": [*lists[0], *(n for n in lists[1] if n not in lists[0])]}
            return written | {name: each | both for name, each in sections.items()}
        return written

    @field_validator("orders")
    @classmethod
    def _dated_by_headers(cls, orders: Orders | None, others: ValidationInfo) -> Orders | None:
        if orders and others.data.get("order_headers"):
            return HeadedLines(**orders.model_dump(exclude_unset=True))
        return orders

    @field_validator("cohorts")
    @classmethod
    def _plain_names(cls, cohorts: dict[str, CohortSettings]) -> dict[str, CohortSettings]:
        for name in cohorts:
            if not re.fullmatch(_NAME, name):
                raise ValueError(f"{name!r} needs another name: up to 64 letters, digits, _ or -")
        return cohorts

    @field_validator("data_dir")
    @classmethod
    def _fit_for_delta(cls, location: str) -> str:
        if location.startswith(("webhdfs://", "swebhdfs://")):
            raise ValueError("WebHDFS is for sources only; use hdfs://")
        # delta-rs would put its log in a folder with the escaped name.
        if location.startswith("hdfs://") and re.search(r"[^\w./:=@-]", location, re.ASCII):
            raise ValueError("on HDFS, use only ASCII letters, digits and . _ - = in its folders")
        return location

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.end and self.end < self.start:
            raise ValueError(f"`end` ({self.end}) is before `start` ({self.start})")
        if (self.last_day - self.start).days > LONGEST_RANGE_DAYS:
            raise ValueError("`start` to `end` is more than 20 years; narrow the range")
        if not (self.events or self.orders):
            raise ValueError("there is nothing to read; add an [events] or an [orders] section")
        needs: dict[str, str] = {
            name: "orders" for name in ("products", "order_headers") if name in self.sources
        }
        needs |= {f"cohorts.{name}": cohort.of for name, cohort in self.cohorts.items()}
        for section, source in needs.items():
            if source not in self.sources:
                raise ValueError(f"[{section}] needs an [{source}] section")
        return self
