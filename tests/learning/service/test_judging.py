import asyncio
import subprocess
import sys

import pytest
from sqlalchemy import update

from tests.learning.service.chats import PARCELS, REFUNDS, chat, chats
from tests.learning.service.harness import REFUND_SIGNAL, behavior
from tests.support.schemas import differences
from tracewatch.learning.v1 import judge_pb2
from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch_common.errors import InvalidInput, NotFound, Unavailable
from tracewatch_common.logs import LineFormatter
from tracewatch_learning import tables, workshop
from tracewatch_learning.expiry import remove_expired_features
from tracewatch_learning.workshop import feature_store, verdicts

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])
LOOKS_UP_FIRST = behavior(
    "The user asks for a refund. The agent never calls issue_refund without calling look_up_order."
)


@pytest.fixture
def extracted(monkeypatch):
    """The id of each trace whose features are extracted, as often as they are."""
    seen, extract = [], feature_store.extract_features

    def recording(encoder, documents):
        if any("poison" in document.turns[0].text for document in documents):
            raise ValueError("poison in the trace")
        seen.extend(document.id for document in documents)
        return extract(encoder, documents)

    monkeypatch.setattr(feature_store, "extract_features", recording)
    return seen


async def test_the_migration_builds_the_declared_tables(stopped):
    assert await differences(stopped.database, tables.metadata) == []


def test_the_service_imports_nothing_heavy_until_it_has_a_monitor():
    heavy = "{'numpy', 'onnxruntime', 'openai', 'tokenizers'}"
    script = f"import sys, tracewatch_learning.service; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_a_monitor_learned_from_words_judges_traces_and_shows_why(learning):
    refunds, parcels, _ = learning.send_mixed()
    monitor = await learning.learned()
    judged = await learning.judge([monitor, "unknown"], [refunds[0], "expired", parcels[0]])

    known, unknown = judged.monitors
    fit, other = known.verdicts
    assert (known.judge_version, fit.fits, other.fits) == (1, True, False)
    assert fit.evidence.quote == "I would like a refund for order 1000."
    assert not fit.HasField("fault")
    assert not other.HasField("evidence")
    assert list(judged.skipped) == [pb.SkippedTrace(trace_id="expired")]
    assert unknown == pb.MonitorVerdicts(monitor_id="unknown", error="Monitor not found")


@on_sqlite
async def test_a_trace_that_does_not_fit_is_explained_on_request(learning):
    _, parcels, _ = learning.send_mixed()
    monitor = await learning.learned(LOOKS_UP_FIRST)
    judged = await learning.judge([monitor], parcels[:1], explain_all=True)
    (verdict,) = judged.monitors[0].verdicts
    assert not verdict.fits
    assert verdict.evidence.quote
    assert verdict.fault.key


async def test_features_are_extracted_once_for_all_monitors(learning, extracted):
    trace_ids = [id_ for group in learning.send_mixed() for id_ in group]
    monitors = await asyncio.gather(*(learning.learned() for _ in range(3)))
    await learning.judge(monitors, trace_ids)
    assert sorted(extracted) == sorted(trace_ids)


@on_sqlite
async def test_features_from_before_late_spans_are_extracted_again(learning, extracted):
    _, parcels, _ = learning.send_mixed()
    monitor = await learning.learned()
    await learning.execute(update(tables.features).values(position=0))
    extracted.clear()
    await learning.judge([monitor], parcels[:1], position=0)
    assert extracted == []
    await learning.judge([monitor], parcels[:1], position=1)
    assert extracted == parcels[:1]


@on_sqlite
async def test_a_trace_that_breaks_the_judge_spoils_no_other(learning, extracted):
    refunds, _, _ = learning.send_mixed()
    poison = learning.send([chat("poison")])
    monitor = await learning.learned()
    judged = await learning.judge([monitor], poison + refunds)

    assert [verdict.trace_id for verdict in judged.monitors[0].verdicts] == refunds
    (skipped,) = judged.skipped
    assert [skipped.trace_id] == poison
    assert skipped.error.startswith("Reading a trace failed with ValueError")


@on_sqlite
async def test_a_broken_judge_spoils_no_other_monitor(learning, monkeypatch):
    refunds, _, _ = learning.send_mixed()
    sound, broken = await learning.learned(), await learning.learned(LOOKS_UP_FIRST)
    assess = verdicts.assess

    def failing(judges, features):
        if any(judge.proves_occurrences for judge in judges):
            raise IndexError
        return assess(judges, features)

    monkeypatch.setattr(verdicts, "assess", failing)
    judged = await learning.judge([sound, broken], refunds)
    assert [len(each.verdicts) for each in judged.monitors] == [len(refunds), 0]
    assert judged.monitors[1].judge_version == 0
    assert "IndexError" in judged.monitors[1].error
    assert not judged.skipped


async def test_a_monitor_made_before_any_trace_learns_again_as_they_come(learning):
    monitor = await learning.learned()
    versions = []
    for count in (4, 3, 1):
        trace_ids = learning.send(chats(REFUNDS + PARCELS, count))
        versions.append((await learning.judge([monitor], trace_ids)).monitors[0].judge_version)

    assert versions == [2, 2, 3]
    assert [each.version for each in (await learning.status(monitor)).versions] == [1, 2, 3]
    assert await learning.runs(monitor) == []


@on_sqlite
async def test_a_new_tool_is_learned_before_its_first_trace_is_judged(learning):
    learning.send_mixed()
    monitor = await learning.learned(LOOKS_UP_FIRST)
    hasty = learning.send(chats(REFUNDS, 1, tools=["issue_refund"]))
    (judged,) = (await learning.judge([monitor], hasty)).monitors
    assert judged.judge_version == 2
    assert judged.verdicts[0].occurrence
    assert judged.verdicts[0].fault.citations[0].span_id == "call-0"


@on_sqlite
async def test_a_monitor_that_has_seen_enough_stops_relearning(learning, monkeypatch):
    monkeypatch.setattr("tracewatch_learning.workshop.growth.ENOUGH_RETAINED", 20)
    learning.send_mixed()
    monitor = await learning.learned()
    later = learning.send(chats(REFUNDS, 60, tools=["issue_refund"]))
    assert (await learning.judge([monitor], later)).monitors[0].judge_version == 1


@on_sqlite
async def test_registering_says_whether_a_behavior_can_only_suspect(learning):
    await learning.register(behavior("The user asks for a refund. The agent is tactful."))
    assert learning.first_status.can_only_suspect
    assert learning.first_status.advice
    await learning.register(LOOKS_UP_FIRST)
    assert learning.first_status == judge_pb2.JudgeStatus()


async def test_registering_twice_changes_nothing(learning):
    refunds, _, _ = learning.send_mixed()
    monitor = await learning.learned()
    await learning.register(behavior("Anything else."), monitor_id=monitor)
    await learning.until_idle()
    assert await learning.pull() == []
    assert await learning.fits(monitor, refunds[:1]) == [True]


@on_sqlite
async def test_an_unknown_template_is_refused_with_the_known_ones(learning):
    with pytest.raises(InvalidInput, match=r"template must be one of .*frustration"):
        await learning.register(judge_pb2.Words(name="x", template="boredom"))


async def test_stored_bytes_of_another_edition_are_made_again_and_never_read(learning):
    refunds, parcels, _ = learning.send_mixed()
    monitor = await learning.learned(examples=learning.revisions(parcels, True))
    for table, column in [("judges", "data"), ("features", "data"), ("examples", "features")]:
        stale = {"edition": "old", column: b"\x00unreadable"}
        await learning.execute(update(tables.metadata.tables[table]).values(stale))
    await learning.restart()

    (waiting,) = (await learning.judge([monitor], refunds)).monitors
    assert waiting == pb.MonitorVerdicts(monitor_id=monitor)
    await learning.until(monitor, lambda status: status.version == 2)
    assert all(await learning.fits(monitor, refunds + parcels))


@on_sqlite
async def test_without_its_model_a_monitor_says_why_and_recovers(stopped, tmp_path, monkeypatch):
    load_encoder = workshop.load_encoder
    monkeypatch.setattr(workshop, "load_encoder", lambda _, cache: load_encoder(tmp_path, cache))
    await stopped.start()
    monitor = await stopped.register()
    failed = await stopped.until(monitor, lambda status: status.error)
    assert failed.version == 0
    assert f"The model folder {tmp_path} has no" in failed.error
    with pytest.raises(Unavailable, match="The model folder"):
        await stopped.judge([monitor], [])
    assert "The model folder" in (await stopped.recalibrate(monitor)).error

    monkeypatch.setattr(workshop, "load_encoder", load_encoder)
    stopped.advance(minutes=1)
    assert not (await stopped.until(monitor, lambda status: status.version)).HasField("error")


@on_sqlite
async def test_a_failure_that_quotes_the_words_shows_them_nowhere(learning, gate, caplog):
    caplog.handler.setFormatter(LineFormatter("learning", learning.settings))
    secret = "zebrafish"
    gate.error = KeyError(secret)
    monitor = await learning.register(behavior(secret, seed_hint=secret))
    status = await learning.until(monitor, lambda status: status.error)
    assert "KeyError" in status.error
    assert "pass_through" in caplog.text
    assert secret not in f"{status} {learning.first_status} {caplog.text}"


async def test_features_expire_with_their_trace(learning):
    learning.send_mixed(each=2)
    await learning.learned()
    for days, left in [(13, 6), (2, 0)]:
        learning.advance(days=days)
        await remove_expired_features(learning.database, learning.clock())
        assert await learning.count(tables.features) == left


async def test_a_trace_read_just_before_its_erasure_is_not_stored_again(learning):
    refunds, _, _ = learning.send_mixed(each=1)
    monitor = await learning.learned()
    await learning.stub.EraseTraces(
        pb.EraseTracesRequest(project_id=learning.project, trace_ids=refunds)
    )
    assert await learning.fits(monitor, refunds) == [True]
    assert await learning.count(tables.features, tables.features.c.data != b"") == 2


async def test_forgetting_an_agents_last_monitor_leaves_nothing_behind(learning):
    refunds, _, _ = learning.send_mixed()
    first, second = await learning.learned(), await learning.learned(REFUND_SIGNAL)
    await learning.review(first, 10)
    await learning.correct(first, refunds, True)
    await learning.recalibrate(first)

    await learning.stub.ForgetMonitors(pb.ForgetMonitorsRequest(monitor_ids=[second, "unknown"]))
    assert await learning.count(tables.features) == 27
    await learning.stub.ForgetMonitors(pb.ForgetMonitorsRequest(monitor_ids=[first]))
    assert {await learning.count(table) for table in tables.metadata.tables.values()} == {0}
    with pytest.raises(NotFound):
        await learning.runs(first)
