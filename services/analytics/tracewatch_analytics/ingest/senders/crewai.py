"""CrewAI, through OpenInference."""

import re

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.values import read_label, unfold_json
from tracewatch_analytics.traces.trace import Span

# A crew without a name is called after its id, which is new for every run.
_KICKOFF = re.compile(r"(?:Crew_[0-9a-f-]+|[Cc]rew|(.+))\.kickoff")


def _adapt(span: Span, attributes: Attributes) -> None:
    if kickoff := _KICKOFF.fullmatch(span.name):
        span.agent, span.workflow = None, kickoff[1]
        tasks = unfold_json(attributes.get("crew_tasks"))
        # Without inputs, the task itself is what was asked.
        match span.input or unfold_json(attributes.get("crew_inputs")), tasks:
            case ({} | None | "") as given, [{"description": str(task)}, *_] if not _has_words(
                given
            ):
                span.input = task
            case given, _:
                span.input = given
    elif span.is_run:
        role, _, method = span.name.rpartition(".")
        if method == "_execute_core":
            span.agent = read_label(attributes.get("graph.node.id")) or role
            # The input is the agent object, with its prompts and tools.
            if span.input is not None:
                attributes["input.value"], span.input = span.input, None


def _has_words(inputs: object) -> bool:
    values = inputs.values() if type(inputs) is dict else ()
    return any(type(value) is str and " " in value.strip() for value in values)


CREWAI = Sender(
    "CrewAI",
    scopes=("openinference.instrumentation.crewai",),
    marks=("crew_tasks", "crew_key", "task_key", "graph.node.id"),
    adapt=_adapt,
    remedies=Remedies(
        text="Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS.",
        usage=(
            "CrewAI's instrumentor records no model calls: add the one for your provider, such as "
            "openinference-instrumentation-openai or -litellm."
        ),
        name='Pass name="NAME" to the Crew.',
    ),
)
