import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from resources.settings.load import checked_settings
from resources.spark.session import Spark
from tests.hbase_tables import Tables
from tests.sandbox import Sandbox
from tests.services.base import NotInstalled, NotServed
from tests.services.hbase import HBase
from tests.services.mysql import MySQL

REAL_DATA = os.environ.get("EBBLINE_TEST_DATA")


@contextmanager
def skipping_if_unavailable():
    try:
        yield
    except (NotInstalled, NotServed) as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("EBBLINE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    return Sandbox(tmp_path / "project")


@pytest.fixture
def alerts(project):
    """What the project's hook is sent."""
    told = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.configure(alerts={"webhook": f"http://127.0.0.1:{server.server_port}/"})
        yield told
        server.shutdown()


@pytest.fixture
def spark(tmp_path):
    written = {"start": "2026-01-01", "events": {"source": "none"}}
    return Spark(checked_settings(written, tmp_path / "ebbline.toml")).session()


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("EBBLINE_TEST_DATA does not name the folder of public data")
    return Path(REAL_DATA).resolve()


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with skipping_if_unavailable():
        server = MySQL(tmp_path_factory.mktemp("mysql"))
    server.server.start()
    yield server
    server.server.kill()


@pytest.fixture(scope="session")
def hbase(tmp_path_factory):
    with skipping_if_unavailable():
        server = HBase(tmp_path_factory.mktemp("hbase"))
    yield server.start()
    server.kill()


@pytest.fixture
def tables(hbase, project):
    return Tables(hbase, project)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with skipping_if_unavailable():
        names = ("chromium", "chromium-browser", "google-chrome")
        if not (program := next(filter(None, map(shutil.which, names)), None)):
            raise NotInstalled("Install Chromium, and put it on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1500, "height": 950})
        browser.close()


def pytest_collection_modifyitems(items):
    """The browser test mostly waits, so it goes first and the others run beside it."""
    items.sort(key=lambda item: item.path.name != "test_ui.py")
