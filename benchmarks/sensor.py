"""What the sensor costs when there is nothing new."""

import os
import re
import time
from unittest.mock import patch
from urllib.request import urlopen

from benchmarks.churn import CHURN
from benchmarks.measure import ebbline, from_cold, show, timed
from benchmarks.workload import DATA, START, day, event_files, in_pieces, write_project
from platform_assets.automation import resting
from platform_assets.definitions import build_definitions
from platform_assets.instance import open_instance
from resources.settings.load import load_settings
from spark_jobs.storage.locations import file_system
from tests.daemon import Daemon
from tests.services.base import HOST, free_port, wait_until
from tests.services.storage import BUCKET, s3_server

_DAYS, _FOLDERS_A_DAY = 50, 100


def _daemon(folder):
    settings = load_settings(folder / "ebbline.toml")
    return Daemon(None, build_definitions(settings), open_instance(settings))


def many_files(_scratch):
    files = in_pieces(event_files(range(-1100, 0), 100, "csv", seed=3), 10)
    folder = write_project(DATA / "many", files, day(-1100))
    show("Reading 11,000 small files", from_cold(folder, *CHURN, "--to", day(-1100)))
    show("A sensor tick over those files and three years", timed(_daemon(folder).tick))


def _upload(url):
    fs, path = file_system(url)
    files = in_pieces(event_files(range(_DAYS), 100, "csv", seed=9), _FOLDERS_A_DAY)
    texts = (rows.write_csv(datetime_format="%F %T").encode() for _, rows in files)
    fs.pipe({f"{path}/{n:04}/events/a.csv": text for n, text in enumerate(texts)}, batch_size=16)


def _requests_so_far(metrics_port):
    """By the server's count, which takes in every client."""
    with urlopen(f"http://{HOST}:{metrics_port}/metrics") as page:
        counts = re.findall(rb"^SeaweedFS_s3_request_total\S* (\S+)$", page.read(), re.MULTILINE)
    return int(sum(map(float, counts)))


def _idle_ticks(work, folder, metrics_port):
    daemon = _daemon(folder)
    wait_until(lambda: daemon.settle()[1] == "Every day is up to date.", 60, "an idle sensor")
    with patch.object(resting, "time", return_value=time.time() + 24 * 3600):
        for name in (work, "The next one, after a quiet day"):
            before, tick = _requests_so_far(metrics_port), timed(daemon.tick)
            show(f"{name} ({_requests_so_far(metrics_port) - before:,} requests)", tick)


def s3_tick(scratch):
    variables, server = s3_server(scratch / "s3")
    server.command += [f"-metricsIp={HOST}", f"-metricsPort={(metrics_port := free_port())}"]
    server.start()
    try:
        with patch.dict(os.environ, variables):
            _upload(logs := f"s3://{BUCKET}/logs")
            for place, data_dir in (("local", ".ebbline"), ("on S3", f"s3://{BUCKET}/data")):
                (folder := scratch / place).mkdir()
                for source in (logs, f"{logs}/*/events/*.csv"):
                    (folder / "ebbline.toml").write_text(
                        f'start = {START}\ndata_dir = "{data_dir}"\n'
                        f'[events]\nsource = "{source}"\nstart_events = ["start"]\n'
                    )
                    ebbline(folder, "run")
                    work = f"An idle tick over {_DAYS * _FOLDERS_A_DAY:,} folders, `{source}`"
                    _idle_ticks(f"{work}, the lake {place}", folder, metrics_port)
    finally:
        server.kill()
