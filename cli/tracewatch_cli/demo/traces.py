"""Generates the demo's traces. An hour's traces depend only on that hour, so resending is safe."""

import math
import random
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

from tracewatch_cli.demo import script

AGENT = script.SUPPORT_AGENT
AGENT_SHARES = {AGENT: 3, script.SHOPPING_AGENT: 1}
MODELS = (("openai", "gpt-4o-mini"), ("openai", "gpt-4o"), ("anthropic", "claude-sonnet-4-5"))
MODEL_SHARES = (6, 2, 2)
TRACES_PER_HOUR = 5
WEEKEND_BUSYNESS = 0.65

Json = dict[str, Any]


class Flaw(Enum):
    """There is a release a week, and each has the next of these."""

    HIDES_FAILED_REFUNDS = 0
    SKIPS_LOOK_UP = 1
    REPEATS_SEARCH = 2
    NONE = 3


def traces_of_hour(hour: datetime) -> list[Json]:
    rng = random.Random(hour.isoformat())
    busyness = 1 + 0.6 * math.sin((hour.hour - 9) * math.tau / 24)
    busyness *= WEEKEND_BUSYNESS if hour.isoweekday() > 5 else 1
    count = round(rng.gauss(TRACES_PER_HOUR * busyness, 1))
    starts = sorted(hour + timedelta(seconds=rng.uniform(0, 3600)) for _ in range(count))
    agents = rng.choices(list(AGENT_SHARES), list(AGENT_SHARES.values()), k=len(starts))
    return list(map(make_trace, starts, agents))


def make_trace(start: datetime, agent: str = AGENT) -> Json:
    rng = random.Random(start.isoformat())
    year, week, _ = start.isocalendar()
    flaw = Flaw((start.toordinal() - 1) // 7 % len(Flaw))
    bad_release = flaw is Flaw.HIDES_FAILED_REFUNDS
    topic = rng.choices(script.TOPICS[agent], [each.share for each in script.TOPICS[agent]])[0]
    order = f"D-{rng.randrange(10_000, 100_000)}"
    question = rng.choice(topic.questions).format(order=order)
    if rng.random() < (0.2 if bad_release else 0.05):
        question = f"{rng.choice(script.COMPLAINTS)} {question}"

    run = _Run(rng, start, question)
    answer = topic.answer.format(order=order)
    error = None
    for tool in _tools_called(topic, flaw if rng.random() < 0.5 else Flaw.NONE):
        broken = bad_release and tool == "issue_refund"
        if failure := run.call_tool(tool, order, failure_rate=0.4 if broken else 0.02):
            if not broken:
                answer, error = script.APOLOGY, failure
            break
    run.generate({"role": "assistant", "content": answer})
    return {
        "id": f"demo-{start:%Y%m%d-%H%M%S-%f}",
        "name": agent,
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


def _tools_called(topic: script.Topic, flaw: Flaw) -> tuple[str, ...]:
    if flaw is Flaw.SKIPS_LOOK_UP and topic is script.ADDRESS_CHANGE:
        return topic.tools[1:]
    if flaw is Flaw.REPEATS_SEARCH and topic is script.GIFT_SEARCH:
        return topic.tools[:1] * 2 + topic.tools
    return topic.tools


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
        question = self._messages[0]["content"]
        arguments = {"order": order} if order in question else {"request": question}
        self.generate({"role": "assistant", "tool_calls": [{"name": tool, "arguments": arguments}]})
        error = self._rng.choice(script.TOOL_ERRORS) if self._rng.random() < failure_rate else None
        self._add(
            typical_ms=5000 if error else 150,
            name=tool,
            type="tool",
            input=arguments,
            output=None if error else {"ok": True},
            error=error,
        )
        self._messages.append({"role": "tool", "content": error or "ok"})
        return error

    def _add(self, typical_ms: float, **span: Any) -> None:
        duration_ms = round(typical_ms * self._rng.lognormvariate(0, 0.35))
        self.spans.append({**span, "started_at": self.now.isoformat(), "duration_ms": duration_ms})
        self.now += timedelta(milliseconds=duration_ms)
