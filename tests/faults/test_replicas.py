"""Two of each part, started together on one empty PostgreSQL database."""

import random
from contextlib import ExitStack

import pytest

from tests.faults.audit import audit
from tests.faults.injection import inject
from tests.faults.load import new_load
from tests.faults.site import running_site
from tests.support.waiting import eventually
from tracewatch_common.settings import SERVICES

SHARED_CALLS = [
    ("analytics", "IngestTraceBatch"),
    ("analytics", "Export"),
    ("monitors", "CorrectTraces"),
    ("learning", "JudgeTraces"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres_cluster, clickhouse_server):
    with running_site(tmp_path_factory.mktemp("replicas"), clickhouse_server) as site:
        yield site


def test_replicas_share_the_work_and_do_none_of_it_twice(site):
    deployment = site.deployment
    first_projects = deployment.api.get("/projects").json()["projects"]
    assert [project["name"] for project in first_projects].count("Default") == 1

    def idle_replicas():
        return [
            (replica.name, rpc)
            for service, rpc in SHARED_CALLS
            for replica in deployment.replicas_of(service)
            if not replica.calls_answered(rpc)
        ]

    with new_load(deployment, seed=1) as load:
        with load.running():
            eventually(lambda: load.tally["resolutions"], seconds=120)
            eventually(lambda: not idle_replicas())
        assert audit(load) == []

    assert load.tally["alerts"] >= 2
    assert load.tally["alerts that came again"] == load.tally["runs that failed"] == 0


def test_what_was_acknowledged_is_there_once_after_every_kind_of_fault(site):
    twins = [site.deployment.replicas_of(service)[1] for service in SERVICES]
    planned = [("restart PostgreSQL", 0.5), ("fill the disk", 1.5), ("kill everything", 0)]
    with new_load(site.deployment, seed=2) as load:
        # Frozen before the load starts. For a freeze in the middle of work, see docs/replicas.md.
        frozen = ExitStack()
        frozen.enter_context(site.stalled(*twins))
        with frozen, load.running():
            with frozen:
                load.wait_for_progress()
            possible = [fault for fault in planned if fault[0] in site.faults()]
            inject(site, load, possible, random.Random(2))
        assert audit(load) == []
