from sqlalchemy import func, select

from tests.learning.service.chats import PARCELS, chats
from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch_learning.tables import corrections, features


async def replace(learning, trace_id):
    """Gives a position between the old trace's and the new one's."""
    async with learning.database.read() as connection:
        position = await connection.scalar(select(func.max(features.c.position))) + 1
    body = {"project_id": learning.project, "trace_ids": [trace_id], "forget_ids": True}
    learning.api.post("/traces/bulk-delete", json=body).raise_for_status()
    learning.send([chats(PARCELS, 1)[0] | {"id": trace_id}])
    return position


async def erase(learning, trace_id, **erasure):
    request = {"trace_ids": [trace_id], "erasures": {trace_id: pb.Erasure(**erasure)}}
    await learning.stub.EraseTraces(pb.EraseTracesRequest(project_id=learning.project, **request))


async def has_features(learning, trace_id):
    return await learning.count(features, features.c.trace_id == trace_id, features.c.data != b"")


async def test_a_replacement_is_stored_whether_its_erasure_is_heard_before_or_after(learning):
    [trace_id], _, _ = learning.send_mixed(each=1)
    monitor = await learning.learned()
    position = await replace(learning, trace_id)

    await erase(learning, trace_id, position=position)
    assert not await has_features(learning, trace_id)
    assert await learning.fits(monitor, [trace_id]) == [False]
    assert await has_features(learning, trace_id)
    await erase(learning, trace_id, position=position)
    assert await has_features(learning, trace_id)


async def test_a_monitor_that_is_late_to_an_erasure_costs_no_other_its_correction(learning):
    [trace_id], _, _ = learning.send_mixed(each=1)
    early, late = await learning.learned(), await learning.learned()
    await learning.correct(late, [trace_id], True)
    position = await replace(learning, trace_id)
    await erase(learning, trace_id, position=position, monitor_ids=[early])
    await learning.correct(early, [trace_id], False)

    await erase(learning, trace_id, position=position, monitor_ids=[late])

    assert await learning.count(corrections, corrections.c.monitor_id == early) == 1
    assert await learning.count(corrections, corrections.c.monitor_id == late) == 0
