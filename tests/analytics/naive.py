"""Random traces, the events that they should become, and queries answered the slow, plain way."""

import operator
from collections import defaultdict
from datetime import datetime, timedelta

import numpy

from tests.analytics.asking import at, call, tool, trace

AWKWARD = ["it's", "back\\slash", "\\N", "{p0:String}", "100%s", "tab\there", "Ünï 😀", '"q"\n']
AGENTS = ["support", "billing", *AWKWARD[:4]]
TOOLS = ["search", "refund", "lookup", *AWKWARD[4:]]
# US dollars per million input and output tokens.
PRICES = {"gpt-4o": (2.5, 10), "gpt-4o-mini": (0.15, 0.6)}
MODELS = [*PRICES, "never-priced"]
COMPARISONS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


def random_traces(dice, count):
    return [_random_trace(dice, f"t{number}") for number in range(count)]


def _random_trace(dice, trace_id):
    # Near midnight, so that a trace's calls often fall on two days.
    began = dice.randrange(-3, 12) * 86_400 + dice.choice([-90, -1, 0, 30, dice.randrange(86_400)])

    def timing(offset):
        duration = dice.choice(
            [None, 0, 250, dice.randrange(1, 4000), dice.randrange(10**6) / 1000]
        )
        error = "failed" if dice.random() < 0.2 else None
        return {"started_at": at(seconds=began + offset), "duration_ms": duration, "error": error}

    def tokens():
        return dice.choice([None, 100, dice.randrange(1, 5000)])

    def span(number):
        fields = {"id": f"s{number}", **timing(dice.randrange(180))}
        return dice.choice(
            [
                call(dice.choice(MODELS), tokens(), tokens(), **fields),
                tool(dice.choice(TOOLS), **fields),
                tool(TOOLS[0], usage={"output_tokens": 7}, **fields),
                {"name": "step", **fields},
            ]
        )

    return trace(
        *map(span, range(dice.randrange(9))),
        id=trace_id,
        name=dice.choice(AGENTS),
        user_id=dice.choice([None, "7", "ann", "bo"]),
        release=dice.choice([None, "1.9", "1.10"]),
        **timing(0),
    )


def events_of(traces):
    events = defaultdict(list)
    for sent in traces:
        shared = {
            "actor": "api_key",
            "surface": "rest",
            "user_id": sent["user_id"] or "",
            "release": sent["release"] or "",
            "environment": "",
        }
        rows = defaultdict(list)
        for span in sent["spans"]:
            for event, row in _span_events(sent, span):
                rows[event].append(row)
        if sent["error"]:
            root = {"time": sent["started_at"], "span_name": sent["name"], "trace_id": sent["id"]}
            rows["span.errored"].append(root)
        rows["trace.processed"].append(_trace_event(sent, rows))
        for event, found in rows.items():
            events[event] += [shared | row for row in found]
    return events


def _span_events(sent, span):
    where = {"time": span["started_at"], "trace_id": sent["id"]}
    usage = span.get("usage", {})
    done = where | {
        "span_id": span["id"],
        "duration_ms": span["duration_ms"],
        "error": int(bool(span["error"])),
        "output_tokens": usage.get("output_tokens"),
    }
    if span["error"]:
        yield "span.errored", where | {"span_name": span["name"]}
    if span.get("type") == "tool":
        yield "tool.called", done | {"tool": span["name"], "agent_name": sent["name"]}
    if span.get("type") == "generation":
        has_speed = span["duration_ms"] and "output_tokens" in usage
        tps = usage["output_tokens"] / (span["duration_ms"] / 1000) if has_speed else None
        counts = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
        price = usage and PRICES.get(span["model"])
        usd = sum(map(operator.mul, counts, price)) / 1e6 if price else None
        own = {"model": span["model"], "input_tokens": usage.get("input_tokens"), "tps": tps}
        yield "generation.completed", done | own | {"usd": usd}


def _trace_event(sent, rows):
    calls = rows["generation.completed"]
    tokens = {key: _sum_known(c[key] for c in calls) for key in ("input_tokens", "output_tokens")}
    return tokens | {
        "time": sent["started_at"],
        "agent_name": sent["name"],
        "root_status_code": "ERROR" if sent["error"] else "OK",
        "root_duration_ms": sent["duration_ms"],
        "error_count": len(rows["span.errored"]),
        "failing_tool_calls": sum(row["error"] for row in rows["tool.called"]),
        "total_tokens": _sum_known(tokens.values()),
        "usd": _sum_known(row["usd"] for row in calls),
    }


def _sum_known(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def answer(events, query):
    groups = query.get("group_by", [])
    aliases = [group.get("as") or group.get("field", "bucket") for group in groups]
    grouped = defaultdict(list, {} if groups else {(): []})
    for row in _select(events, query, query):
        grouped[tuple(_group_value(group, row) for group in groups)].append(row)
    rows = [
        dict(zip(aliases, key, strict=True)) | _measure_all(query["measures"], members)
        for key, members in grouped.items()
    ]
    order = [*query.get("order_by", []), *({"measure": alias} for alias in aliases)]
    for key in reversed(order):
        rows = _sorted(rows, key["measure"], key.get("direction") == "desc")
    rows = rows[: query.get("limit", 500)]
    if join := query.get("join"):
        others = _select(events, join, query)
        for row in rows:
            key = row[join["on"]]
            matches = [other for other in others if key is not None and other[join["on"]] == key]
            found = _measure_all(join["measures"], matches)
            row.update(found if matches else dict.fromkeys(found))
    return rows


def _select(events, part, window):
    start, end = (datetime.fromisoformat(window[edge]) for edge in ("start", "end_exclusive"))
    return [
        row
        for row in events[part["from"]]
        if start <= datetime.fromisoformat(row["time"]) < end
        and all(_passes(each, row) for each in part.get("filters", []))
    ]


def _passes(condition, row):
    value, op = row[condition["field"]], condition["op"]
    if value is None or op in ("is_null", "is_not_null"):
        return op == ("is_null" if value is None else "is_not_null")
    return value in condition["value"] if op == "in" else COMPARISONS[op](value, condition["value"])


def _group_value(group, row):
    if "field" in group:
        return row[group["field"]]
    time = datetime.fromisoformat(row["time"])
    return {
        "minute": f"{time:%Y-%m-%d %H:%M}:00",
        "hour": f"{time:%Y-%m-%d %H}:00:00",
        "day": f"{time:%Y-%m-%d}",
        "week": f"{time - timedelta(days=time.isoweekday() % 7):%Y-%m-%d}",
        "month": f"{time:%Y-%m}-01",
    }[group["bucket"]]


def _measure_all(measures, rows):
    return {measure["as"]: _measure(measure, rows) for measure in measures}


def _measure(measure, rows):
    agg = measure["agg"]
    rows = [row for row in rows if "filter" not in measure or _passes(measure["filter"], row)]
    if agg == "count":
        return len(rows)
    if agg.endswith("_cost"):
        return _sum_known(row["usd"] for row in rows) if rows else 0
    values = [row[measure["field"]] for row in rows if row[measure["field"]] is not None]
    if agg in ("uniqExact", "sum"):
        return sum(values) if agg == "sum" else len(set(values))
    if not values:
        return None
    if agg.startswith("p"):
        return float(numpy.percentile(values, int(agg[1:])))
    return {"min": min, "max": max, "avg": lambda known: sum(known) / len(known)}[agg](values)


def _sorted(rows, alias, descending):
    known = [row for row in rows if row[alias] is not None]
    nulls = [row for row in rows if row[alias] is None]
    return sorted(known, key=operator.itemgetter(alias), reverse=descending) + nulls
