"""Generates the demo's traces. An hour's traces depend only on that hour, so resending is safe."""

import math
import random
from datetime import datetime, timedelta
from typing import Any

from tracewatch_cli.demo import script

AGENT = "demo-support-agent"
MODELS = (("openai", "gpt-4o-mini"), ("openai", "gpt-4o"), ("anthropic", "claude-sonnet-4-5"))
MODEL_SHARES = (6, 2, 2)
TRACES_PER_HOUR = 4.5
# A release a week. Every third one breaks the refund tool, and hides that from the customer.
WEEKS_PER_BAD_RELEASE = 3

Json = dict[str, Any]


def traces_of_hour(hour: datetime) -> list[Json]:
    rng = random.Random(hour.isoformat())
    busyness = 1 + 0.6 * math.sin((hour.hour - 9) * math.tau / 24)
    count = round(rng.gauss(TRACES_PER_HOUR * busyness, 1))
    starts = sorted(hour + timedelta(seconds=rng.uniform(0, 3600)) for _ in range(count))
    return [make_trace(start) for start in starts]


def make_trace(start: datetime) -> Json:
    rng = random.Random(start.isoformat())
    year, week, _ = start.isocalendar()
    bad_release = week % WEEKS_PER_BAD_RELEASE == 0
    topic = rng.choices(script.TOPICS, [topic.share for topic in script.TOPICS])[0]
    order = f"D-{rng.randrange(10_000, 100_000)}"
    question = rng.choice(topic.questions).format(order=order)
    if rng.random() < (0.13 if bad_release else 0.05):
        question = f"{rng.choice(script.COMPLAINTS)} {question}"

    run = _Run(rng, start, question)
    answer = topic.answer.format(order=order)
    error = None
    for tool in topic.tools:
        broken = bad_release and tool == "issue_refund"
        if failure := run.call_tool(tool, order, failure_rate=0.4 if broken else 0.02):
            if not broken:
                answer, error = script.APOLOGY, failure
            break
    run.generate({"role": "assistant", "content": answer})
    return {
        "id": f"demo-{start:%Y%m%d-%H%M%S-%f}",
        "name": AGENT,
        "input": question,
        "output": answer,
        "error": error,
        "started_at": start.isoformat(),
        "ended_at": run.now.isoformat(),
        "user_id": f"demo-user-{rng.randrange(400)}",
        "release": f"{year}.{week:02}",
        "environment": "demo",
        "metadata": {"synthetic": True},
        "spans": run.spans,
    }


class _Run:
    """The spans of one trace, laid end to end."""

    def __init__(self, rng: random.Random, start: datetime, question: str) -> None:
        self.spans: list[Json] = []
        self.now = start
        self._rng = rng
        self._messages: list[Json] = [{"role": "user", "content": question}]
        self._provider, self._model = rng.choices(MODELS, MODEL_SHARES)[0]

    def generate(self, reply: Json) -> None:
        usage = {
            "input_tokens": 1100 + 180 * len(self._messages) + self._rng.randrange(200),
            "cache_read_input_tokens": self._rng.choice((0, 1024)),
            "output_tokens": self._rng.randrange(20, 140),
        }
        self._add(
            typical_ms=700,
            name="chat",
            type="generation",
            model=self._model,
            input=list(self._messages),
            output=reply,
            usage=usage,
            attributes={"llm.provider": self._provider},
        )
        self._messages.append(reply)

    def call_tool(self, tool: str, order: str, failure_rate: float) -> str | None:
        """Gives the error, if the call fails."""
        arguments = {"order": order} if order in self._messages[0]["content"] else {}
        self.generate({"role": "assistant", "tool_calls": [{"name": tool, "arguments": arguments}]})
        error = self._rng.choice(script.TOOL_ERRORS) if self._rng.random() < failure_rate else None
        self._add(
            typical_ms=5000 if error else 150,
            name=tool,
            type="tool",
            input=arguments,
            output=None if error else {"ok": True, **arguments},
            error=error,
        )
        self._messages.append({"role": "tool", "content": error or "ok"})
        return error

    def _add(self, typical_ms: float, **span: Any) -> None:
        duration_ms = round(typical_ms * self._rng.lognormvariate(0, 0.35))
        self.spans.append({**span, "started_at": self.now.isoformat(), "duration_ms": duration_ms})
        self.now += timedelta(milliseconds=duration_ms)
