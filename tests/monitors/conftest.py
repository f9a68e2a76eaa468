import pytest

from tests.monitors.rig import Rig, Scene


@pytest.fixture(scope="package")
def sqlite_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture(scope="package")
def postgres_rig(tmp_path_factory, postgres_cluster):
    url = postgres_cluster.create_database()
    with Rig(tmp_path_factory.mktemp("rig"), database_url=url) as rig:
        yield rig


@pytest.fixture
def rig(request, backend):
    """The monitors service with scripted peers, on each database. It must log no error."""
    rig = request.getfixturevalue(f"{backend}_rig")
    logged_before = len(rig.log)
    yield rig
    assert " error " not in rig.log[logged_before:], rig.log[logged_before:]


@pytest.fixture
def scene(rig):
    return Scene(rig)
