"""Stand-ins for analytics and learning: real gRPC servers whose answers a test decides."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

import grpc

from tracewatch.analytics.v1 import events_pb2, events_pb2_grpc
from tracewatch.learning.v1 import (
    judge_pb2,
    learning_pb2,
    learning_pb2_grpc,
    runs_pb2,
    runs_pb2_grpc,
)
from tracewatch.traces.v1 import feed_pb2, feed_pb2_grpc
from tracewatch_common.clock import utc_now
from tracewatch_common.serving import server_options
from tracewatch_common.settings import Settings


@dataclass
class Trace:
    id: str
    agent: str
    started_at: datetime
    expires_at: datetime
    # What a judge says: miss, fit, suspected, wrong, unreadable or breaks.
    verdict: str = "miss"
    fault: str = "lookup"
    release: str = ""
    environment: str = ""
    # 0 until it is in the feed.
    position: int = 0
    erased: bool = False

    @property
    def retained(self):
        return not self.erased and self.expires_at > utc_now()


class Peer(grpc.ServerInterceptor):
    """Every call holds `changed`, except while it waits. Calls named in `refusing` are outages."""

    def __init__(self, changed):
        self.changed = changed
        self.refusing = set()

    def intercept_service(self, continuation, handler_call_details):
        handler = continuation(handler_call_details)
        name = handler_call_details.method.rpartition("/")[2]

        def answer(request, context):
            with self.changed:
                if name in self.refusing:
                    context.abort(grpc.StatusCode.UNAVAILABLE, "")
                response = handler.unary_unary(request, context)
                self.changed.notify_all()
                return response

        return grpc.unary_unary_rpc_method_handler(
            answer, handler.request_deserializer, handler.response_serializer
        )

    def long_poll(self, has_news, seconds, context):
        context.add_callback(self.wake)
        self.changed.notify_all()
        self.changed.wait_for(lambda: has_news() or not context.is_active(), seconds)

    def wake(self):
        with self.changed:
            self.changed.notify_all()

    @contextmanager
    def refuse(self, *names):
        self.refusing.update(names)
        try:
            yield
        finally:
            self.refusing.difference_update(names)

    @contextmanager
    def serving(self, port):
        server = grpc.server(
            ThreadPoolExecutor(16), interceptors=[self], options=server_options(Settings())
        )
        self.add_to(server)
        server.add_insecure_port(f"127.0.0.1:{port}")
        server.start()
        try:
            yield self
        finally:
            server.stop(0).wait()


class Analytics(Peer, feed_pb2_grpc.FeedServiceServicer):
    def __init__(self):
        super().__init__(threading.Condition())
        self.traces = defaultdict(dict)
        self.head = 0
        self.head_heard = 0
        self.watchers = 0
        self.events = []

    def add_to(self, server):
        feed_pb2_grpc.add_FeedServiceServicer_to_server(self, server)
        events_pb2_grpc.add_EventServiceServicer_to_server(self, server)

    def publish(self, project, traces):
        with self.changed:
            for trace in traces:
                self.head = trace.position = self.head + 1
                self.traces[project][trace.id] = trace
            self.changed.notify_all()

    def WaitForFeed(self, request, context):
        self.head_heard = request.after_position
        self.watchers += 1
        self.long_poll(lambda: self.head > request.after_position, request.wait_seconds, context)
        self.watchers -= 1
        heads = {
            (project, trace.agent): trace.position
            for project, traces in self.traces.items()
            for trace in sorted(traces.values(), key=lambda trace: trace.position)
            if trace.position > request.after_position
        }
        agents = [
            feed_pb2.AgentHead(project_id=project, agent_name=agent, position=position)
            for (project, agent), position in heads.items()
        ]
        return feed_pb2.WaitForFeedResponse(agents=agents, head_position=self.head)

    def ReadFeed(self, request, context):
        waiting = [
            trace
            for trace in self.traces[request.project_id].values()
            if trace.agent == request.agent_name and trace.position > request.after_position
        ]
        page = sorted(waiting, key=lambda trace: trace.position)[: request.limit]
        entries = [
            feed_pb2.FeedEntry(
                kind="FEED_ENTRY_KIND_ERASURE" if trace.erased else "FEED_ENTRY_KIND_FIRST",
                received_at=trace.started_at,
                **header_fields(trace),
            )
            for trace in page
        ]
        remaining = len(waiting) - len(page)
        return feed_pb2.ReadFeedResponse(
            entries=entries,
            next_position=page[-1].position if remaining else self.head,
            head_position=self.head,
            remaining=remaining,
        )

    def GetHeaders(self, request, context):
        known = self.traces[request.project_id]
        headers = [
            feed_pb2.TraceHeader(
                agent_name=trace.agent, input_preview=f"input of {trace.id}", **header_fields(trace)
            )
            for trace in map(known.get, request.trace_ids)
            if trace and trace.retained
        ]
        return feed_pb2.GetHeadersResponse(headers=headers)

    def RecordEvents(self, request, context):
        self.events += request.events
        if "the answer to RecordEvents" in self.refusing:
            context.abort(grpc.StatusCode.UNAVAILABLE, "")
        return events_pb2.RecordEventsResponse()


def header_fields(trace):
    shared = ("position", "started_at", "expires_at", "release", "environment")
    return {"trace_id": trace.id, **{name: getattr(trace, name) for name in shared}}


@dataclass
class Registration:
    words: judge_pb2.Words
    status: judge_pb2.JudgeStatus = field(default_factory=judge_pb2.JudgeStatus)
    corrections: dict = field(default_factory=dict)
    # What the run in progress would report if it succeeded.
    run: learning_pb2.RunOutcome | None = None
    outcome: learning_pb2.RunOutcome | None = None
    sequence: int = 0
    confirmed: int = 0


class Learning(Peer, learning_pb2_grpc.LearningServiceServicer, runs_pb2_grpc.RunServiceServicer):
    """A monitor gets its first judge at once, unless its hint is "slow"."""

    def __init__(self, analytics):
        super().__init__(analytics.changed)
        self.analytics = analytics
        self.monitors = {}
        self.pages = []
        # Given a page, says which replica answers it, and may wait first.
        self.replica_for = lambda page: "only"
        self.erased = []

    def add_to(self, server):
        learning_pb2_grpc.add_LearningServiceServicer_to_server(self, server)
        runs_pb2_grpc.add_RunServiceServicer_to_server(self, server)

    def publish(self, monitor_id, error=None, outcome=None):
        """Announces the monitor's next judge, or the `error` that keeps it from having one."""
        with self.changed:
            monitor = self.monitors[monitor_id]
            monitor.status.ClearField("error")
            if error:
                monitor.status.error = error
            else:
                monitor.status.version += 1
                monitor.status.versions.add(version=monitor.status.version, published_at=utc_now())
            monitor.outcome = outcome
            monitor.sequence += 1
            self.changed.notify_all()

    def end_run(self, monitor_id, succeeded, **phrasings):
        monitor = self.monitors[monitor_id]
        run, monitor.run = monitor.run, None
        if succeeded:
            run.MergeFrom(learning_pb2.RunOutcome(**phrasings))
            self.publish(monitor_id, outcome=run)

    def RegisterMonitor(self, request, context):
        examples = {example.trace_id: example for example in request.examples}
        self.monitors[request.monitor_id] = Registration(request.words, corrections=examples)
        if request.words.seed_hint != "slow":
            self.publish(request.monitor_id)
        return learning_pb2.RegisterMonitorResponse()

    def ForgetMonitors(self, request, context):
        for monitor_id in request.monitor_ids:
            self.monitors.pop(monitor_id, None)
        return learning_pb2.ForgetMonitorsResponse()

    def EraseTraces(self, request, context):
        self.erased += [(request.project_id, trace_id) for trace_id in request.trace_ids]
        return learning_pb2.EraseTracesResponse()

    def JudgeTraces(self, request, context):
        self.pages.append(request)
        known = self.analytics.traces[request.project_id]
        traces = [known[each.trace_id] for each in request.traces if known[each.trace_id].retained]
        response = learning_pb2.JudgeTracesResponse(replica=self.replica_for(request))
        for trace in traces:
            if trace.verdict == "breaks":
                response.skipped.add(trace_id=trace.id, error="RecursionError")
        for monitor_id in request.monitor_ids:
            answer = response.monitors.add(monitor_id=monitor_id)
            if (monitor := self.monitors.get(monitor_id)) and monitor.status.version:
                answer.judge_version = monitor.status.version
                answer.verdicts.extend(
                    verdict_on(trace, monitor.words.kind, request.explain_all)
                    for trace in traces
                    if trace.verdict != "breaks"
                )
        return response

    def RecordCorrections(self, request, context):
        held = self.monitors[request.monitor_id].corrections
        for correction in request.corrections:
            if correction.revision >= held.get(correction.trace_id, correction).revision:
                held[correction.trace_id] = correction
        return learning_pb2.RecordCorrectionsResponse()

    def StartRun(self, request, context):
        monitor = self.monitors[request.monitor_id]
        if monitor.run:
            context.abort(grpc.StatusCode.ABORTED, "A run is already in progress")
        monitor.run = learning_pb2.RunOutcome(
            run_id=str(uuid4()),
            started_at=utc_now(),
            used_revisions={key: held.revision for key, held in monitor.corrections.items()},
        )
        run = runs_pb2.Run(id=monitor.run.run_id, started_at=monitor.run.started_at)
        return runs_pb2.StartRunResponse(run=run)

    def PullUpdates(self, request, context):
        def updates():
            return [
                learning_pb2.MonitorUpdate(
                    monitor_id=key, sequence=one.sequence, status=one.status, outcome=one.outcome
                )
                for key, one in self.monitors.items()
                if one.sequence > one.confirmed
            ]

        self.long_poll(updates, request.wait_seconds, context)
        return learning_pb2.PullUpdatesResponse(updates=updates())

    def ConfirmUpdate(self, request, context):
        if monitor := self.monitors.get(request.monitor_id):
            monitor.confirmed = max(monitor.confirmed, request.sequence)
        return learning_pb2.ConfirmUpdateResponse()


def verdict_on(trace, kind, explain_all):
    behavior = kind == judge_pb2.MONITOR_KIND_TOOL
    fits = trace.verdict in ("fit", "suspected", "wrong")
    verdict = judge_pb2.Verdict(
        trace_id=trace.id,
        fits=fits,
        score=0.75 if fits else 0.25,
        occurrence=behavior and trace.verdict == "wrong",
        suspected=behavior and trace.verdict == "suspected",
        unreadable=trace.verdict == "unreadable",
    )
    if fits or explain_all:
        verdict.evidence.quote = f"words of {trace.id}"
        if behavior:
            verdict.fault.key = trace.fault
            verdict.fault.issue_name = f"{trace.fault} failed"
            verdict.fault.title = verdict.fault.rationale = f"{trace.fault} failed in {trace.id}"
            verdict.fault.citations.add(span_id="call", quote=f"words of {trace.id}")
    return verdict
