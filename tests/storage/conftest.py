"""Real database servers, each started once in a temporary folder and listening on loopback only."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import make_url
from storage_steps import sql

PASSWORD = "s3cret-for-tests"
# Neither server agrees to run as root.
AS_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is not installed, so the tests on that server are skipped")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server_folder():
    # Not under pytest's own folder, which other users cannot enter.
    with tempfile.TemporaryDirectory(prefix="tablekin-server-") as folder:
        if AS_USER:
            shutil.chown(folder, AS_USER["user"])
        yield Path(folder)


@contextmanager
def running(command, folder, connect, refusal, stop):
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stderr=log, **AS_USER) as server:
        try:
            while True:
                try:
                    connection = connect()
                    break
                except refusal:
                    assert server.poll() is None, (folder / "log").read_text()
                    time.sleep(0.1)
            with closing(connection):
                yield connection
        finally:
            server.send_signal(stop)


@pytest.fixture(scope="session")
def postgresql_server():
    psycopg = pytest.importorskip("psycopg")
    if base := os.environ.get("TEST_POSTGRESQL"):
        with psycopg.connect(f"{base}/postgres", autocommit=True) as admin:
            yield base, admin
        return
    binaries = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
    with server_folder() as folder:
        (folder / "password").write_text(PASSWORD)
        setup = [binaries / "initdb", "data", "-U", "tester", "--pwfile=password", "-A", "md5", "-E", "UTF8", "-N"]
        subprocess.run([*setup, "--no-locale"], cwd=folder, check=True, capture_output=True, **AS_USER)
        port = free_port()
        base = f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"
        command = [binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]

        def connect():
            return psycopg.connect(f"{base}/postgres", autocommit=True)

        with running(command, folder, connect, psycopg.OperationalError, signal.SIGQUIT) as admin:
            yield base, admin


@pytest.fixture(scope="session")
def mysql_server():
    pymysql = pytest.importorskip("pymysql")
    if base := os.environ.get("TEST_MYSQL"):
        with pymysql.connect(**make_url(base).translate_connect_args(username="user")) as admin:
            yield base, admin
        return
    daemon, install = program("mariadbd", "/usr/sbin"), program("mariadb-install-db")
    with server_folder() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--skip-name-resolve"]
        options.append("--innodb-file-per-table=0")
        subprocess.run([install, *options, "--skip-test-db"], cwd=folder, check=True, capture_output=True, **AS_USER)
        (folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        port = free_port()
        command = [daemon, *options, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        command += [f"--init-file={folder}/init.sql", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]

        def connect():
            return pymysql.connect(host="127.0.0.1", port=port, user="tester", password=PASSWORD)

        with running(command, folder, connect, pymysql.OperationalError, signal.SIGKILL) as admin:
            yield f"mysql://tester:{PASSWORD}@127.0.0.1:{port}", admin


@pytest.fixture
def new_database(request, tmp_path):
    """Gives the location of a fresh database of a dialect."""

    def make(dialect):
        name = f"db_{uuid.uuid4().hex[:8]}"
        if dialect in ("sqlite", "duckdb"):
            return tmp_path / f"{name}.{dialect}"
        base, admin = request.getfixturevalue(f"{dialect}_server")
        admin.cursor().execute(f"CREATE DATABASE {name}")
        # At once, while its files are still only in the cache and quick to delete.
        request.addfinalizer(lambda: admin.cursor().execute(f"DROP DATABASE {name}"))
        return f"{base}/{name}"

    return make


@pytest.fixture
def made(new_database):
    """Gives the location of a fresh database in which the statements have run."""

    def make(dialect, *statements):
        sql(location := new_database(dialect), *statements)
        return location

    return make
