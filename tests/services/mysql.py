"""MySQL 8.4 from conda-forge, or else a `mysqld` or `mariadbd` on PATH; and the older servers."""

import os
import shutil
import subprocess
from itertools import count
from secrets import token_hex
from urllib.parse import quote

import pymysql

from tests.services.base import HOST, NotInstalled, Process, conda_program, free_port


class MySQL:
    def __init__(self, folder, program=None, options=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self._numbers = free_port(), count()
        # What a URL parser or Latin-1 would trip over.
        self.password = f"p@ss/{token_hex(8)}#密"
        program, data = program or _program(), folder / "data"
        self.authority = data / "ca.pem"
        common = [
            "--no-defaults",
            f"--datadir={data}",
            f"--tmpdir={data.parent}",  # As it starts, MariaDB deletes others' temporary tables.
            *(["--user=root"] if os.getuid() == 0 else []),
        ]
        is_mariadb = "MariaDB" in subprocess.check_output([program, "--version"], text=True)
        if not data.exists():
            create = (
                ["mariadb-install-db", *common, "--skip-name-resolve"]
                if is_mariadb
                else [program, *common, "--initialize-insecure"]
            )
            subprocess.run(create, check=True, capture_output=True)
        accounts = folder / "accounts.sql"
        accounts.touch(mode=0o600)
        accounts.write_text(
            "set names utf8mb4;\n"
            f"drop user if exists ebbline@'{HOST}';\n"
            f"create user ebbline@'{HOST}' identified by '{self.password}';\n"
            f"grant all on *.* to ebbline@'{HOST}' with grant option;\n"
        )
        options = [
            *(f"--port={self.port}", f"--bind-address={HOST}", "--socket=mysql.sock"),
            *(f"--init-file={accounts}", "--skip-name-resolve", "--loose-mysqlx=OFF"),
            *("--loose-skip-log-bin", "--loose-log-bin-trust-function-creators=1"),
            *options,
        ]
        self.server = Process([program, *common, *options], folder / "mysql.log", self._is_ready)

    def connect(self, database=None):
        return pymysql.connect(
            host=HOST,
            port=self.port,
            user="ebbline",
            password=self.password.encode(),
            database=database,
            autocommit=True,
        )

    def query(self, database, sql):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def database(self, name=None):
        name = name or f"reports_{next(self._numbers)}"
        self.query(None, f"create database if not exists {name}")
        return name

    def user(self, database, grants):
        name = f"user_{next(self._numbers)}"
        self.query(None, f"create user {name}@'{HOST}' identified by '{self.password}'")
        if grants:
            self.query(None, f"grant {grants} on `{database}`.* to {name}@'{HOST}'")
        return name

    def url(self, database, user="ebbline"):
        return f"mysql://{user}:{quote(self.password, safe='')}@{HOST}:{self.port}/{database}"

    def _is_ready(self):
        try:
            return self.query(None, "select 1")
        except pymysql.OperationalError:
            return False


def mysql_5_7(folder, options=()):
    program = conda_program("mysql=5.7", "mysqld", "mysql-5.7")
    messages = f"--lc-messages-dir={program.parents[1] / 'share' / 'mysql'}"
    return MySQL(folder, program=program, options=[messages, *options])


def mariadb(folder):
    if not (program := shutil.which("mariadbd")):
        raise NotInstalled("Install mariadb-server-core and mariadb-client-core, with sbin on PATH")
    return MySQL(folder, program=program)


def _program():
    on_path = shutil.which("mysqld") or shutil.which("mariadbd")
    if on_path and not shutil.which("micromamba"):
        return on_path
    try:
        return conda_program("mysql-server=8.4", "mysqld")
    except NotInstalled as error:
        raise NotInstalled(f"{error}, or put mysqld or mariadbd on PATH") from None
