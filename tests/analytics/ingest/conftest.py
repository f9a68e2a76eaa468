import pytest

from tests.analytics.ingest.client import Traces


@pytest.fixture
def traces(api, project):
    return Traces(api, project)
