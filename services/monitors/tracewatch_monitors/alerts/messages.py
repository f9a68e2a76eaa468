"""What each alert says, as JSON for a webhook and as words for Slack."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.alerts.v1 import rate_alerts_pb2 as rates_pb
from tracewatch.issues.v1.issues_pb2 import Issue, IssueStatus
from tracewatch_common.protos import enum_words

EVENT_WORDS = enum_words(pb.AlertEvent.DESCRIPTOR)
ISSUE_HEADLINES = {
    pb.ALERT_EVENT_ISSUE_CREATED: "New issue",
    pb.ALERT_EVENT_ISSUE_RESOLVED: "Issue resolved",
    pb.ALERT_EVENT_ISSUE_DISMISSED: "Issue dismissed",
    pb.ALERT_EVENT_ISSUE_REOPENED: "Issue reopened",
}
DIGEST_ISSUES = 100
DIGEST_LINES = 10
# Slack refuses a block of over 3,000 characters, and escaping can make five of one.
SLACK_LINE_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class Alert:
    event: pb.AlertEvent.ValueType
    project_id: str
    at: datetime
    # Only our own words: Slack's notifications show it outside any plain-text block.
    headline: str
    lines: Sequence[str]
    details: Mapping[str, object] = field(default_factory=dict)
    monitor_id: str | None = None
    issue_id: str | None = None

    def body_for(self, kind: pb.DestinationKind.ValueType) -> bytes:
        return msgspec.json.encode(
            self._for_slack() if kind == pb.DESTINATION_KIND_SLACK else self._for_webhook()
        )

    def _for_webhook(self) -> dict[str, object]:
        return {
            "event": EVENT_WORDS[self.event],
            "timestamp": self.at,
            "projectId": self.project_id,
            **self.details,
        }

    def _for_slack(self) -> dict[str, object]:
        return {
            "text": self.headline,
            "blocks": [
                {"type": "header", "text": _plain_text(self.headline)},
                *({"type": "section", "text": _plain_text(line)} for line in self.lines if line),
            ],
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }


def about_issue(event: pb.AlertEvent.ValueType, issue: Issue, at: datetime) -> Alert:
    closed = event in (pb.ALERT_EVENT_ISSUE_RESOLVED, pb.ALERT_EVENT_ISSUE_DISMISSED)
    lines = [
        issue.name,
        f"Reason: {issue.reason}" if closed and issue.reason else "",
        f"{_where(issue.monitor_name, issue.agent_name)} · {_count(issue.trace_count, 'trace')}",
        f"Issue {issue.id}",
    ]
    details = {"issue": _issue_json(issue)}
    headline = ISSUE_HEADLINES[event]
    return Alert(event, issue.project_id, at, headline, lines, details, issue.monitor_id, issue.id)


def about_retained_issues(issues: Sequence[Issue], at: datetime) -> Alert:
    """`issues` are one monitor's, and at least one."""
    largest = sorted(issues, key=lambda issue: -issue.trace_count)
    first, shown, others = largest[0], largest[:DIGEST_LINES], largest[DIGEST_LINES:]
    lines = [
        _where(first.monitor_name, first.agent_name),
        *(f"{_count(issue.trace_count, 'trace')}: {issue.name}" for issue in shown),
        f"and {len(others):,} more" if others else "",
    ]
    details = {
        "monitor": _monitor_json(first.monitor_id, first.monitor_name, first.agent_name),
        "issue_count": len(issues),
        "issues": [_issue_json(issue) for issue in largest[:DIGEST_ISSUES]],
    }
    headline = f"{_count(len(issues), 'issue')} found in earlier traces"
    event = pb.ALERT_EVENT_ISSUE_DIGEST
    return Alert(event, first.project_id, at, headline, lines, details, first.monitor_id)


def about_rate(
    rate: rates_pb.RateAlert, project_id: str, monitor_name: str, agent_name: str, at: datetime
) -> Alert:
    """`rate` is the alert just after it triggered or recovered."""
    direction = enum_words(rates_pb.Direction.DESCRIPTOR)[rate.direction]
    if rate.firing:
        event = pb.ALERT_EVENT_RATE_TRIGGERED
        headline = f"Rate {direction} {_percent(rate.threshold)}"
    else:
        event = pb.ALERT_EVENT_RATE_RECOVERED
        headline = f"Rate no longer {direction} {_percent(rate.threshold)}"
    counted = "fit" if rate.rate_of == rates_pb.RATE_OF_FITS else "went wrong"
    lines = [
        _where(monitor_name, agent_name),
        f"{_percent(rate.rate)} of {_count(rate.traces_seen, 'trace')} {counted} "
        f"in the last {_count(rate.window_minutes, 'minute')}",
    ]
    details = {
        "monitor": _monitor_json(rate.monitor_id, monitor_name, agent_name),
        "rate_alert": {
            "rate": rate.rate,
            "traces_seen": rate.traces_seen,
            "threshold": rate.threshold,
            "direction": direction,
            "rate_of": enum_words(rates_pb.RateOf.DESCRIPTOR)[rate.rate_of],
            "window_minutes": rate.window_minutes,
        },
    }
    return Alert(event, project_id, at, headline, lines, details, rate.monitor_id)


def about_test(project_id: str, at: datetime) -> Alert:
    lines = ["This destination works. Alerts from Tracewatch will arrive here."]
    return Alert(pb.ALERT_EVENT_TEST, project_id, at, "Test message", lines)


def _issue_json(issue: Issue) -> dict[str, object]:
    return {
        "id": issue.id,
        "project_id": issue.project_id,
        "monitor_id": issue.monitor_id,
        "monitor_name": issue.monitor_name,
        "agent_name": issue.agent_name,
        "name": issue.name,
        "status": enum_words(IssueStatus.DESCRIPTOR)[issue.status],
        "reason": issue.reason or None,
        "detail": issue.detail or None,
        "flagged": issue.flagged,
        "first_seen_at": issue.first_seen_at.ToJsonString(),
        "last_seen_at": issue.last_seen_at.ToJsonString(),
        "created_at": issue.created_at.ToJsonString(),
        "occurrence_count": issue.occurrence_count,
        "trace_count": issue.trace_count,
    }


def _monitor_json(monitor_id: str, name: str, agent_name: str) -> dict[str, object]:
    return {"id": monitor_id, "name": name, "agent_name": agent_name}


def _plain_text(text: str) -> dict[str, object]:
    """Slack finds no markup, link or mention in plain text whose &, < and > are escaped."""
    if len(text) > SLACK_LINE_CHARACTERS:
        text = text[: SLACK_LINE_CHARACTERS - 1] + "…"
    return {"type": "plain_text", "text": html.escape(text, quote=False), "emoji": False}


def _where(monitor_name: str, agent_name: str) -> str:
    return f"Monitor: {monitor_name} · Agent: {agent_name}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
