from google.protobuf.timestamp_pb2 import Timestamp

from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch.analytics.v1.views_pb2_grpc import ViewServiceServicer
from tracewatch_analytics.query.language import Scope
from tracewatch_analytics.query.planning import LAST_SECOND
from tracewatch_analytics.query.running import Engine
from tracewatch_analytics.query.validation import validate_window
from tracewatch_analytics.views.base import base_view
from tracewatch_analytics.views.panel import Panel
from tracewatch_analytics.views.roi import roi_scope, roi_view
from tracewatch_analytics.views.scorecards import agent_scorecard, model_scorecard
from tracewatch_analytics.views.tools import tool_aggregates
from tracewatch_analytics.views.window import window_view
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context
from tracewatch_common.protos import enum_words

VIEW_NAMES = enum_words(pb.View.DESCRIPTOR)
STEPS = enum_words(pb.Granularity.DESCRIPTOR)
WINDOWED_VIEWS = {
    "window": window_view,
    "base": base_view,
    "agent_scorecard": agent_scorecard,
    "tool_aggregates": tool_aggregates,
    "model_scorecard": model_scorecard,
}


class ViewServicer(ViewServiceServicer):
    def __init__(self, engine: Engine, database: Database, clock: Clock) -> None:
        self._engine = engine
        self._database = database
        self._clock = clock

    async def GetView(self, request: pb.GetViewRequest, context: Context) -> pb.GetViewResponse:
        name, deadline = VIEW_NAMES[request.view], self._engine.deadline()
        if name == "roi":
            panel = Panel(
                self._engine, roi_scope(request.project_id, self._clock()), "day", deadline
            )
            return pb.GetViewResponse(roi=await roi_view(panel, self._database))
        step = STEPS.get(request.granularity, "day")
        panel = Panel(self._engine, _read_window(request, name), step, deadline)
        response = pb.GetViewResponse()
        getattr(response, name).CopyFrom(await WINDOWED_VIEWS[name](panel))
        return response


def _read_window(request: pb.GetViewRequest, name: str) -> Scope:
    ends = [key for key in ("end", "end_exclusive") if request.HasField(key)]
    if not request.HasField("start"):
        raise InvalidInput(f"The {name} view requires start")
    if len(ends) > 1:
        raise InvalidInput("end cannot be given together with endExclusive")
    if name != "model_scorecard" and ends != ["end_exclusive"]:
        raise InvalidInput(f"The {name} view requires endExclusive")
    never = Timestamp(seconds=max(LAST_SECOND, request.start.seconds + 1))
    end = getattr(request, ends[0]) if ends else never
    return validate_window(request.project_id, request.start, end)
