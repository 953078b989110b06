"""`up` starts MySQL and HBase and writes their addresses to a file; `down` stops them."""

import json
import shlex
import sys
from contextlib import suppress

import psutil

from tests.services.base import LOCAL, NotInstalled, NotServed
from tests.services.hbase import HBase
from tests.services.mysql import MySQL

FOLDER = LOCAL / "services"
PROCESSES, ADDRESSES = FOLDER / "processes.json", FOLDER / "env"


def running():
    """Only those that `up` started: a process id alone may have been reused."""
    for pid, started in json.loads(PROCESSES.read_text()) if PROCESSES.exists() else []:
        with suppress(psutil.NoSuchProcess):
            if abs((process := psutil.Process(pid)).create_time() - started) < 5:
                yield process


def up():
    if len(list(running())) < 3:
        down()
        hbase, mysql = HBase(FOLDER / "hbase"), MySQL(FOLDER / "mysql")
        started = []
        for server in (mysql.server, hbase.master, hbase.gateway.server):
            process = psutil.Process(server.start().process.pid)
            started.append([process.pid, process.create_time()])
            PROCESSES.write_text(json.dumps(started))
        addresses = {"MYSQL_URL": mysql.url(mysql.database("reports")), "HBASE_URL": hbase.url}
        ADDRESSES.touch(mode=0o600)
        ADDRESSES.write_text("".join(f"{k}={shlex.quote(v)}\n" for k, v in addresses.items()))
    print(f"MySQL and HBase are running. Their addresses are in {ADDRESSES}")


def down():
    for process in reversed(list(running())):
        process.terminate()
        for stubborn in psutil.wait_procs([process], timeout=60)[1]:
            stubborn.kill()
    PROCESSES.unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        {"up": up, "down": down}[sys.argv[1]]()
    except (NotInstalled, NotServed) as error:
        sys.exit(str(error))
