"""MLflow's tracing, which encodes every attribute as JSON."""

from tracewatch_analytics.ingest.senders.metadata import unquoted
from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    for key, value in attributes.items():
        attributes[key] = None if value == "null" else unquoted(value)
    usage, cost = (
        unfold_json(attributes.get(f"mlflow.{n}")) for n in ("chat.tokenUsage", "llm.cost")
    )
    facts = usage_parts(usage) if type(usage) is dict else {}
    return facts | ({"cost": cost.get("total_cost")} if type(cost) is dict else {})


def _adapt(span: Span, attributes: Attributes) -> None:
    if span.type == "generation" and span.model is None and type(span.input) is dict:
        model = span.input.get("model")
        span.model = model if type(model) is str else None
    elif span.type == "span" and "mlflow.spanType" not in attributes:
        # In GenAI's conventions a chain loses its name, and its messages lose their roles.
        if span.input is not None:
            attributes["mlflow.spanInputs"], span.input = span.input, None
        span.workflow = None
    elif span.type == "span" and span.parent_id is None:
        # MLflow names a trace after its root.
        span.workflow = span.workflow or span.name


MLFLOW = Sender(
    "MLflow",
    scopes=("mlflow",),
    marks=("mlflow.spanType", "mlflow.spanInputs", "mlflow.traceRequestId"),
    names={
        "kind": ("mlflow.spanType",),
        "input": ("mlflow.spanInputs",),
        "output": ("mlflow.spanOutputs",),
        "model": ("mlflow.llm.model",),
        "provider": ("mlflow.llm.provider",),
    },
    find_facts=_find_facts,
    adapt=_adapt,
    remedies=Remedies(
        text="Record inputs and outputs with autolog or @mlflow.trace, and do not mask them.",
        name='Decorate the function that answers with @mlflow.trace(name="NAME").',
    ),
)
