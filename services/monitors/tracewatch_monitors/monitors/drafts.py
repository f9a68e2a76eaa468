"""Checks what a user wrote about a monitor, whether to create it or to preview it."""

from dataclasses import dataclass

from tracewatch.learning.v1.judge_pb2 import (
    MONITOR_KIND_SIGNAL,
    MONITOR_KIND_TOOL,
    CorrectionRevision,
    Words,
)
from tracewatch.learning.v1.templates_pb2 import ListTemplatesRequest, Template
from tracewatch.monitors.v1.monitors_pb2 import NewMonitor
from tracewatch_common.errors import InvalidInput
from tracewatch_monitors.feedback.checking import Checked, check_corrections
from tracewatch_monitors.peers import Peers


@dataclass(frozen=True)
class Draft:
    words: Words
    examples: list[Checked]

    @property
    def revisions(self) -> list[CorrectionRevision]:
        return [each.as_revision(number) for number, each in enumerate(self.examples, start=1)]


async def check_draft(peers: Peers, project_id: str, given: NewMonitor) -> Draft:
    template = await _find_template(peers, given.template) if given.template else Template()
    if template.kind and given.kind and given.kind != template.kind:
        raise InvalidInput("kind differs from the template's: leave it out")
    words = Words(
        name=given.name or template.name,
        kind=given.kind or template.kind or MONITOR_KIND_SIGNAL,
        expected_behavior=given.expected_behavior,
        seed_hint=given.seed_hint,
        template=template.key,
    )
    if not words.name.strip():
        raise InvalidInput("name is required")
    if words.kind == MONITOR_KIND_SIGNAL and words.expected_behavior:
        raise InvalidInput("A signal cannot set expected_behavior: for a behavior, send kind tool")
    if words.kind == MONITOR_KIND_TOOL and not (words.expected_behavior.strip() or words.template):
        raise InvalidInput("expected_behavior is required when kind is tool")
    examples = await check_corrections(
        peers, project_id, given.agent_name, words.kind, given.examples
    )
    return Draft(words, examples)


async def _find_template(peers: Peers, key: str) -> Template:
    listed = await peers.templates.ListTemplates(ListTemplatesRequest())
    templates = {template.key: template for template in listed.templates}
    if key not in templates:
        raise InvalidInput(f"template must be one of {', '.join(templates)}")
    return templates[key]
