"""Write the sample project's files."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from ebbline.demo.events import daily_events
from ebbline.demo.shop import daily_orders, product_table
from resources.settings.load import FILE_NAME
from spark_jobs.errors import SettingsError
from spark_jobs.ingest.settings import names_gateways

DEFAULT_FOLDER = "ebbline-demo"
BUYERS = "buyers"

_DAYS = 42
_FIRST_LINE = "# The ebbline demo. Its data is generated: two apps, a shop, and one bad release.\n"
_ON_ITS_OWN = "environment = false  # EBBLINE_ variables are meant for a real project\n"
_SETTINGS = """\
start = {start}
modules = ["tables.py"]

[events]
source = "{events}"
start_events = ["app_open"]
dimensions = ["plan"]

[orders]
source = "orders/"
dimensions = ["country"]

[products]
source = "products.csv"

[cohorts.{buyers}]
start = "event = 'sign_up'"
return = "event = 'purchase'"
period = "week"
periods = 4
by = ["channel", "plan"]

[cohorts.customers]
of = "orders"
period = "week"
periods = 4
by = ["country"]

[counters.events]
crashes = "event = 'crash'"
"""


def write_demo(folder: Path, hbase: str | None = None, use_environment: bool = False) -> Path:
    """Returns the settings file. A demo that is already there keeps its data."""
    if hbase and not names_gateways(hbase):
        raise SettingsError("--hbase must be hbase://HOST:PORT.")
    file = folder.absolute() / FILE_NAME
    if not (file.exists() and file.read_text("utf-8").startswith(_FIRST_LINE)):
        _write_files(file, hbase)
    text = file.read_text("utf-8")
    rest = text.removeprefix(_FIRST_LINE).replace(_ON_ITS_OWN, "")
    if hbase:  # The gateway may have moved since the demo was written.
        rest, reads_hbase = re.subn(r'(?m)^source = "hbase://.*?"', f'source = "{hbase}"', rest)
        if not reads_hbase:
            raise SettingsError(
                f"The demo in {folder} reads files. For --hbase, name a new folder."
            )
    # In the file, so that `ebbline ui` on the demo keeps away from production too.
    if (wanted := _FIRST_LINE + ("" if use_environment else _ON_ITS_OWN) + rest) != text:
        file.write_text(wanted, "utf-8")
    return file


def _write_files(file: Path, hbase: str | None) -> None:
    folder = file.parent
    if folder.exists() and any(folder.iterdir()):
        raise SettingsError(f"{folder} is not empty. Name a new folder: ebbline demo DIR")
    start = datetime.now(UTC).date() - timedelta(_DAYS)
    random = np.random.default_rng(7)
    for name, generate in (("events", daily_events), ("orders", daily_orders)):
        (folder / name).mkdir(parents=True)
        for day, rows in generate(start, _DAYS, random):
            rows.write_csv(folder / name / f"{day}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    shutil.copy(Path(__file__).with_name("tables.py"), folder)
    product_table().write_csv(folder / "products.csv")
    settings = _SETTINGS.format(start=start, events=hbase or "events/", buyers=BUYERS)
    file.write_text(_FIRST_LINE + settings, "utf-8")
