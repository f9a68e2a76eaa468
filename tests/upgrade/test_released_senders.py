"""Traces that release 0.1.0 stored without understanding them get a conversation."""

import gzip
import json
import tarfile

import pytest

from tests.analytics.ingest.client import Traces
from tests.senders import scenario
from tests.senders.test_recordings import new_turns
from tests.support.stack import Stack
from tests.upgrade.record import SETTINGS
from tests.upgrade.record_senders import ANSWERS, DATA, SENDERS
from tests.upgrade.test_released_data import as_recorded

KEPT = json.loads(gzip.decompress(ANSWERS.read_bytes()))
PREVIEWS = ("input_preview", "output_preview")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("upgraded"), **SETTINGS)
    with tarfile.open(DATA) as archive:
        archive.extractall(stack.data_dir, filter="data")
    with stack:
        yield stack


@pytest.mark.parametrize("sender", SENDERS)
def test_names_tokens_and_costs_stay_as_they_were(upgraded, sender):
    recorded = [{k: v for k, v in row.items() if k not in PREVIEWS} for row in KEPT[sender]["rows"]]
    listed = Traces(upgraded.api, KEPT[sender]["project"]).list()["data"]
    assert as_recorded(listed, recorded) == recorded


@pytest.mark.parametrize("sender", SENDERS)
def test_the_conversation_and_the_previews_are_those_of_a_new_trace(upgraded, sender):
    traces = Traces(upgraded.api, KEPT[sender]["project"])
    listed = {row["id"]: row for row in traces.list()["data"]}
    for number in scenario.BASIC_TURNS:
        turn = KEPT[sender]["turns"][str(number)]
        [trace_id], expected = turn["trace_ids"], [turn["user"], turn["reply"].strip()]
        read = [traces.conversation(trace_id)]
        said = [*new_turns(read, "user"), *new_turns(read, "agent")]
        assert [each["text"] for each in said] == expected
        assert [listed[trace_id][key] for key in PREVIEWS] == expected
