"""A ClickHouse server for tests: the one that the tester names, or else the stand-in."""

import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx

# With this set, tests keep their events on that server instead of in the embedded engine.
GIVEN_URL = os.environ.get("TRACEWATCH_TESTS_CLICKHOUSE_URL")
GIVEN_CLUSTER = os.environ.get("TRACEWATCH_TESTS_CLICKHOUSE_CLUSTER")
# Settings for a `Stack` whose test is about the embedded engine itself.
EMBEDDED = {"clickhouse_url": None, "clickhouse_cluster": None}


class Server:
    def __init__(self, url, cluster=None):
        self._url = urlsplit(url)._replace(path="")
        self._everywhere = f"ON CLUSTER '{cluster}'" if cluster else ""
        self._databases = []

    def create_database(self):
        """The URL of an empty one."""
        name = f"tracewatch_test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name} {self._everywhere}")
        self._databases.append(name)
        return self._url._replace(path=name).geturl()

    def drop_databases(self):
        while self._databases:
            self.run(f"DROP DATABASE {self._databases.pop()} {self._everywhere} SYNC")

    def run(self, sql):
        answer = httpx.post(self._url.geturl(), content=sql, timeout=60, trust_env=False)
        assert answer.is_success, answer.text
        return answer.text


GIVEN_SERVER = Server(GIVEN_URL, GIVEN_CLUSTER) if GIVEN_URL else None


def given_settings():
    """Those of an empty database on the tester's server, if there is one."""
    if GIVEN_SERVER is None:
        return {}
    cluster = {"clickhouse_cluster": GIVEN_CLUSTER} if GIVEN_CLUSTER else {}
    return {"clickhouse_url": GIVEN_SERVER.create_database(), **cluster}


@contextmanager
def running_server():
    if GIVEN_SERVER:
        yield GIVEN_SERVER
        return
    program = [sys.executable, "-P", Path(__file__).with_name("clickhouse_stand_in.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory(prefix="tracewatch-clickhouse-") as folder,
        subprocess.Popen([*program, folder], **pipes) as process,
    ):
        yield Server(f"http://127.0.0.1:{int(process.stdout.readline())}")
