import pytest

from tests.learning.judging.traces import Court
from tests.support.stack import MODEL_CACHE
from tracewatch_learning.judging import load_encoder
from tracewatch_learning.settings import LearningSettings


@pytest.fixture(scope="session")
def encoder():
    return load_encoder(LearningSettings.load().model_dir, MODEL_CACHE)


@pytest.fixture(scope="session")
def court(encoder):
    return Court(encoder)
