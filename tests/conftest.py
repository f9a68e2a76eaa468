import os
from pathlib import Path

import hypothesis
import pytest

from tests.support import clickhouse, postgres
from tests.support.ports import free_ports
from tests.support.stack import ADMIN_KEY, SERVICE_KEY, Stack
from tracewatch_common.settings import Settings

SHARED = Path(__file__).parents[2] / "shared"
# Alert tests start their receivers on loopback.
SESSION_SETTINGS = {"alert_allowed_networks": "127.0.0.1"}

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every program that a test needs. The reference traces it cannot install."""
    report = yield
    excused = "shared" in item.fixturenames and not SHARED.is_dir()
    if report.skipped and not excused and os.environ.get("TRACEWATCH_TESTS_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skips are forbidden here: {report.longrepr[2]}"
    return report


def pytest_sessionfinish():
    if clickhouse.GIVEN_SERVER:
        clickhouse.GIVEN_SERVER.drop_databases()


@pytest.fixture(scope="session")
def shared():
    """Reference traces that are kept beside the checkout, not in it."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference traces in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def postgres_cluster():
    programs = postgres.find_programs()
    if programs is None:
        pytest.skip("needs PostgreSQL's server programs (initdb, pg_ctl)")
    with postgres.running_cluster(programs) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def clickhouse_server():
    """Its `create_database()` gives a value for the `clickhouse_url` setting."""
    with clickhouse.running_server() as server:
        yield server


@pytest.fixture(scope="session")
def sqlite_stack(tmp_path_factory):
    """The default set-up, for tests of what no database can change."""
    with Stack(tmp_path_factory.mktemp("sqlite"), **SESSION_SETTINGS) as stack:
        yield stack


@pytest.fixture(scope="session")
def postgres_stack(tmp_path_factory, postgres_cluster):
    url = postgres_cluster.create_database()
    with Stack(tmp_path_factory.mktemp("postgres"), database_url=url, **SESSION_SETTINGS) as stack:
        yield stack


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.param


@pytest.fixture
def stack(request, backend):
    """The session's running product, on each database in turn. Keep to your own project."""
    return request.getfixturevalue(f"{backend}_stack")


@pytest.fixture
def api(stack):
    return stack.api


@pytest.fixture
def project(stack):
    return stack.create_project()


@pytest.fixture
def database_url(request, backend):
    """An empty database of each kind in turn; None is SQLite."""
    if backend == "sqlite":
        return None
    return request.getfixturevalue("postgres_cluster").create_database()


@pytest.fixture
def given_clickhouse(monkeypatch):
    """Points this process at an empty database on the tester's server, if there is one."""
    for name, value in clickhouse.given_settings().items():
        monkeypatch.setenv(f"TRACEWATCH_{name.upper()}", value)


@pytest.fixture
def settings(tmp_path, database_url, given_clickhouse):
    """For running a part, or just its store, inside the test's process."""
    port = free_ports(4)
    return Settings(
        data_dir=tmp_path / "data",
        database_url=database_url,
        port=port,
        grpc_port=port + 1,
        admin_key=ADMIN_KEY,
        service_key=SERVICE_KEY,
    )
