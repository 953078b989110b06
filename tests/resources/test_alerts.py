"""Alerts as a stand-in on loopback receives them. No real chat tool is ever reached."""

import base64
import hmac
import importlib
import json
import logging
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from resources import alerts
from resources.settings.load import checked_settings
from spark_jobs.errors import SettingsError
from tests.services.base import HOST, free_port

TOKEN, SECRET = "Hunter2Token", "SECHunter2Key"
FLOW = "triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig="
PASTED = {
    "slack": f"https://hooks.slack.com/services/T01/B02/{TOKEN}",
    "discord": f"https://discord.com/api/webhooks/123/{TOKEN}",
    "teams": "https://a.0b.environment.api.powerplatform.com:443/powerautomate/automations/direct"
    f"/workflows/0c/{FLOW}{TOKEN}",
    "teams on azure": f"https://prod-1.westus.logic.azure.com:443/workflows/0c/{FLOW}{TOKEN}",
    "dingtalk": f"https://oapi.dingtalk.com/robot/send?access_token={TOKEN}",
    "wecom": f"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={TOKEN}",
    "feishu": f"https://open.feishu.cn/open-apis/bot/v2/hook/{TOKEN}",
    "lark": f"https://open.larksuite.com/open-apis/bot/v2/hook/{TOKEN}",
}
SIGNED = {
    "signed dingtalk": f"{PASTED['dingtalk']}&secret={SECRET}",
    "signed feishu": f"{PASTED['feishu']}?secret={SECRET}",
    "signed lark": f"{PASTED['lark']}?secret={SECRET}",
}
OWN = f"https://mattermost.example/hooks/{TOKEN}"
CHATS = PASTED | SIGNED
EVERY = CHATS | {"own": OWN}


class Received(NamedTuple):
    host: str
    path: str
    query: dict
    body: dict

    @property
    def text(self):
        """From where each tool documents it."""
        match self.body:
            case {"msgtype": "text", "text": {"content": text}}:
                assert self.host in ("oapi.dingtalk.com", "qyapi.weixin.qq.com")
            case {"msg_type": "text", "content": {"text": text}}:
                assert self.host in ("open.feishu.cn", "open.larksuite.com")
            case {"content": text}:
                assert self.host == "discord.com"
            case {"type": "message", "attachments": [{"content": {"body": [{"text": text}]}}]}:
                assert self.host.endswith((".powerplatform.com", ".azure.com"))
            case {
                "attachments": [{"blocks": [{"text": {"type": "plain_text", "text": text}}, *_]}]
            }:
                assert self.host == "hooks.slack.com"
        return text

    @property
    def shown(self):
        return re.sub(r"\\(.)|\u200b", r"\1", self.text)


class StandIn(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, and after them accepts as the host's tool would."""

    def do_POST(self):
        url, host = urlsplit(self.path), self.headers["Host"].partition(":")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(Received(host, url.path, parse_qs(url.query), body))
        self.server.may_answer.wait(10)
        accepted = "ok" if "slack" in host else '{"errcode": 0, "code": 0}'
        self.answer(*(self.server.answers.pop(0) if self.server.answers else (200, accepted)))

    def do_GET(self):
        self.answer(200, "ok")

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Location", self.path)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=stand-in")
    hosts = [x509.DNSName(urlsplit(address).hostname) for address in EVERY.values()]
    day = timedelta(1)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = unsigned.add_extension(x509.SubjectAlternativeName(hosts), False).sign(
        key, hashes.SHA256()
    )
    pem, file = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "stand-in.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(private + made.public_bytes(pem))
    return file


@pytest.fixture
def stand_in(certificate, monkeypatch, caplog):
    """Every host name leads to it. Afterwards, no log of any level may hold a secret."""
    importlib.import_module("apprise")  # It logs as it loads.
    caplog.set_level(1)
    server = ThreadingHTTPServer((HOST, free_port()), StandIn)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.received, server.answers, server.may_answer = [], [], threading.Event()
    server.may_answer.set()
    loopback = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", server.server_address)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(certificate))
    monkeypatch.setattr(alerts, "_SECONDS_BEFORE_TRY", (0, 0, 0))
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    yield server
    server.may_answer.set()
    for thread in threading.enumerate():
        if thread.name == "ebbline-alert":
            thread.join()  # While the names still lead here.
    server.shutdown()
    server.server_close()
    assert "hunter2" not in "".join(r.getMessage() for r in caplog.get_records("call")).lower()


@pytest.fixture
def settings(tmp_path):
    def with_hook(webhook=()):
        written = {"start": "2026-01-01", "events": {"source": "none"}}
        written |= {"alerts": {"webhook": webhook}} if webhook else {}
        return checked_settings(written, tmp_path / "ebbline.toml")

    return with_hook


@pytest.fixture
def tell(stand_in, settings):
    def notify(webhook, message="churn: no day"):
        alerts.notify(settings(webhook), "failure", message, "r1")
        return stand_in.received

    return notify


@pytest.mark.parametrize("tool", CHATS)
def test_a_pasted_address_gets_its_tools_body(tell, tool, caplog):
    (got,) = tell(CHATS[tool], "事件.csv has no user_id\nann@example.com")
    pasted = urlsplit(CHATS[tool])
    assert (got.host, got.path.rstrip("/")) == (pasted.hostname, pasted.path)
    assert all(got.query[k] == v for k, v in parse_qs(pasted.query).items() if k != "secret")
    assert got.shown == "ebbline failure: 事件.csv has no user_id (run r1)"
    assert SECRET not in str(got) and not caplog.messages


@pytest.mark.parametrize(
    ("address", "tool"),
    [
        (f"slack://T01/B02/{TOKEN}?format=markdown", "slack"),
        (f"dingtalk://{SECRET}@{TOKEN}", "dingtalk"),
        (f"lark://{TOKEN}?secret={SECRET}", "lark"),
        (f" https://ptb.discordapp.com/api/v10/webhooks/123/{TOKEN}/slack\n", "discord"),
    ],
)
def test_other_ways_to_write_an_address(tell, address, tool):
    (got,) = tell(address)
    assert got.path == urlsplit(PASTED[tool]).path and "churn: no day" in got.shown


def test_a_discord_thread(tell):
    assert tell(PASTED["discord"] + "?thread_id=7")[0].query == {"thread_id": ["7"]}


def test_any_other_address_gets_plain_json(tell):
    (got,) = tell(OWN, "a.csv: <!channel> & co\nann@example.com")
    assert got.body == {
        "kind": "failure",
        "message": "a.csv: <!channel> & co",
        "run_id": "r1",
        "text": "ebbline failure: a.csv: &lt;!channel&gt; &amp; co",
    }


def test_signatures(tell):
    def signed(key, text):
        return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()

    query = tell(SIGNED["signed dingtalk"])[-1].query
    (millis,) = query["timestamp"]
    assert query["sign"] == [signed(SECRET, f"{millis}\n{SECRET}")]
    body = tell(SIGNED["signed feishu"])[-1].body
    assert body["sign"] == signed(f"{body['timestamp']}\n{SECRET}", "")
    assert [int(millis) / 1000, int(body["timestamp"])] == pytest.approx([time.time()] * 2, abs=60)


@pytest.mark.parametrize("tool", CHATS)
def test_users_text_stays_text(tell, tool):
    message = (
        '@everyone <!channel> <@U1> <at user_id="all">x</at> <at>ann</at> [a](b) '
        "https://c.example www.d.example **e** ~~f~~ _g_ `h` ||i||"
    )
    (got,) = tell(CHATS[tool], message)
    assert not re.search(r"@\w|<[!@a/]|\]\(|://|\.\w|\*\*|~~", got.text)
    if tool.startswith(("discord", "teams")):
        assert not re.search(r"[*_~`|\[<]", re.sub(r"\\.", "", got.text))
    assert "mention" not in json.dumps(got.body)
    assert message in got.shown.replace("&lt;", "<").replace("&gt;", ">")


def test_a_long_message_is_cut_to_fit(tell):
    assert 1000 < len(tell(PASTED["wecom"], "长" * 5000)[-1].text.encode()) <= 2048
    assert 1000 < len(tell(PASTED["discord"], "*" * 5000)[-1].text) <= 2000


@pytest.mark.parametrize("tool", EVERY)
def test_a_fault_is_retried_and_logged_with_its_status(tell, stand_in, tool, caplog):
    stand_in.answers = [(503, TOKEN), (302, "")]
    assert len(tell(EVERY[tool])) == 3
    assert caplog.messages == [
        "alerts.webhook was told of a failure only after: status 503; status 302"
    ]


@pytest.mark.parametrize("tool", ["own", "slack"])
def test_retries_end(tell, stand_in, tool, caplog):
    stand_in.answers = [(429, "")] * 9
    assert len(tell(EVERY[tool])) == 3
    assert "could not be told of a failure: status 429; status 429; status 429" in caplog.text


@pytest.mark.parametrize("tool", ["dingtalk", "wecom", "feishu", "lark", "signed feishu"])
def test_a_refusal_with_status_200(tell, stand_in, tool, caplog):
    key = "errcode" if tool in ("dingtalk", "wecom") else "code"
    stand_in.answers = [(200, json.dumps({key: 19021, "msg": f"{TOKEN} is wrong"}))]
    assert len(tell(CHATS[tool])) == 2
    assert "status 19021" in caplog.text


def test_refused_connections(tell, stand_in, caplog):
    stand_in.shutdown()
    stand_in.server_close()
    tell(list(EVERY.values()))
    assert len(caplog.messages) == len(EVERY)
    assert all(re.search("(no answer|ConnectionRefusedError)$", each) for each in caplog.messages)


def test_one_bad_address_does_not_stop_the_others(tell, caplog):
    received = tell([f"nothing://{TOKEN}", f"https://[{TOKEN}", OWN, PASTED["slack"]])
    assert sorted(each.host for each in received) == ["hooks.slack.com", "mattermost.example"]
    assert "number 1 could not be told of a failure: Apprise does not understand" in caplog.text
    assert "number 2 could not be told" in caplog.text


def test_a_hook_that_hangs_does_not_hold_the_run(tell, stand_in, monkeypatch, caplog):
    monkeypatch.setattr(alerts, "_SECONDS_IN_ALL", 0.1)
    stand_in.may_answer.clear()
    tell(OWN)
    assert caplog.messages == ["alerts.webhook could not be told of a failure: out of time"]


def test_the_hosts_own_logs_go_on(tell, caplog):
    tell(PASTED["slack"])
    logging.getLogger("urllib3.connectionpool").debug("theirs")
    assert caplog.messages == ["theirs"]


@pytest.mark.parametrize("addresses", [OWN, [OWN, PASTED["slack"]]], ids=["one", "list"])
def test_addresses_from_the_environment_stay_hidden(settings, monkeypatch, addresses):
    is_one = isinstance(addresses, str)
    monkeypatch.setenv("EBBLINE_ALERTS__WEBHOOK", addresses if is_one else json.dumps(addresses))
    loaded = settings()
    found = [each.get_secret_value() for each in loaded.alerts.addresses]
    assert found == ([addresses] if is_one else addresses)
    assert TOKEN not in repr(loaded) + loaded.model_dump_json()


def test_what_is_no_address_is_refused_unquoted(settings):
    with pytest.raises(SettingsError, match="`webhook` takes") as error:
        settings([OWN, f"hooks.slack.com/{TOKEN}"])
    assert TOKEN not in str(error.value)


def test_apprise_is_not_imported_before_it_is_needed():
    code = "import sys, resources.alerts; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
