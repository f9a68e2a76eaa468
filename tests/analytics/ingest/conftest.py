import pytest

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.pipeline import Clock, Pipeline
from tracewatch_analytics.storage.stores import open_stores
from tracewatch_common.background import repeating


@pytest.fixture
def traces(api, project):
    return Traces(api, project)


@pytest.fixture
async def pipeline(settings):
    async with open_stores(settings, Clock()) as stores:
        pipeline = Pipeline(stores)
        async with repeating("Committing", pipeline.intake.commit_waiting):
            yield pipeline
