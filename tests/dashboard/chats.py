"""Traces that hold a whole chat."""

from datetime import timedelta

from tracewatch_common.clock import utc_now


def chat(trace_id, exchanges, history=()):
    """Takes what the user said, the tool spans that followed, and the answer, for each exchange."""
    messages = [{"role": "system", "content": "You help a shop's customers."}, *history]
    spans = []

    def generate(span_id, reply):
        call = {"id": span_id, "name": "chat", "type": "generation"}
        spans.append(call | {"input": [*messages], "output": reply})

    for n, (asked, calls, answer) in enumerate(exchanges):
        messages.append({"role": "user", "content": asked})
        if calls:
            generate(f"plan-{n}", None)
            spans += ({"id": f"call-{n}-{k}", "type": "tool"} | c for k, c in enumerate(calls))
        generate(f"answer-{n}", reply := {"role": "assistant", "content": answer})
        messages.append(reply)
    start = utc_now() - timedelta(hours=1)
    for n, span in enumerate(spans):
        span |= {"started_at": (start + timedelta(seconds=n)).isoformat(), "duration_ms": 500}
    return {"id": trace_id, "name": "shop", "started_at": start.isoformat(), "spans": spans}


def long_chat(trace_id="long"):
    """60 exchanges in 540 spans."""
    calls = [{"name": "look_up", "input": {"page": page}, "output": "Found"} for page in range(7)]
    return chat(trace_id, [(f"Question {n}?", calls, f"Answer {n}.") for n in range(60)])
