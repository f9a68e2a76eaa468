import json
import random
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.analytics.asking import (
    GENERATION_COST,
    TRACE_COST,
    Analytics,
    at,
    by,
    call,
    trace,
)
from tests.support.stack import TRACEWATCH, environment
from tracewatch_analytics.prices.public_list import PublicList

TIERED = {"base": 1, "tiers": [{"start": 1000, "price": 2}, {"start": 3000, "price": 4}]}
PRICES = [
    {"prices": {"input_mtok": TIERED, "output_mtok": 5, "cache_read_mtok": 0.1}},
    {"constraint": {"start_date": "2026-09-25"}, "prices": {"input_mtok": 7, "requests_kcount": 3}},
    {
        "constraint": {"start_time": "22:00:00Z", "end_time": "02:30:00Z"},
        "prices": {
            "input_mtok": TIERED,
            "output_mtok": TIERED,
            "cache_write_mtok": 9,
            "cache_write_1h_mtok": 15,
        },
    },
]
NEWER_LIST = {
    "units": {},
    "providers": [
        {
            "id": "newco",
            "name": "Newco",
            "api_pattern": "newco",
            "model_match": {"starts_with": "newco-"},
            "models": [
                {
                    "id": "newco-1",
                    "match": {"starts_with": "newco-1"},
                    "prices": PRICES,
                    "price_variants": [
                        {"when": {"service_tier": "flex"}, "prices": {"output_mtok": 1}}
                    ],
                }
            ],
        }
    ],
}


@pytest.fixture
def prices(odd_stack):
    def run(*arguments):
        settings = environment(
            data_dir=odd_stack.data_dir, admin_key=odd_stack.settings["admin_key"]
        )
        command = [*TRACEWATCH, "prices", *arguments]
        done = subprocess.run(
            command, env=settings | {"NO_PROXY": "*"}, capture_output=True, text=True, check=False
        )
        return done.stdout if done.returncode == 0 else f"failed: {done.stderr}"

    return run


@pytest.fixture
def publisher():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path == "/missing" else 200)
            self.end_headers()
            self.wfile.write(json.dumps(NEWER_LIST).encode() if self.path == "/" else b"<html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_own_price_is_set_shown_and_unset(prices):
    table = prices("set", "Mine", "--input", "1", "--output", "2", "--cache-read", "0.5")
    assert table.splitlines()[1].split() == ["mine", "1.00", "2.00", "0.5", "1.00", "0"]
    assert prices("show").endswith(table)
    assert prices("unset", "mine") == ""
    assert prices("show", "mine").startswith("failed: tracewatch: mine has no price")


def test_a_failed_update_says_why(prices, publisher):
    assert "Cannot download" in prices("update", "--url", f"{publisher}/missing")
    assert "not a genai-prices list" in prices("update", "--url", f"{publisher}/page")


def test_after_an_update_late_prices_and_a_backfill_equal_prices_on_arrival(
    odd_stack, prices, publisher
):
    dice = random.Random(1)

    def random_call(number):
        usage = {"cache_read_input_tokens": dice.randrange(200), "cache_creation_input_tokens": 50}
        usage |= dice.choice([{}, {"cache_creation_1h_input_tokens": 20}])
        usage |= {"service_tier": "flex"} if number % 50 < 10 else {}
        began = at(minutes=30 * dice.randrange(48 * 4), seconds=dice.choice([-1, 0]))
        size = dice.choice([500, 1000, 1001, 3001])
        return call(f"newco-1-{number % 50}", size, 90, usage, started_at=began)

    def costs(analytics):
        calls = analytics.rows(
            "generation.completed", [GENERATION_COST], group_by=by("model", "trace_id")
        )
        traces = analytics.rows("trace.processed", [TRACE_COST], group_by=by("user_id"))
        return [row["estimated_cost_usd"] for row in calls + traces], traces[0]["cost_source"]

    traces = [trace(random_call(n), random_call(n + 1), id=f"t{n}", user_id=n) for n in range(200)]
    before = Analytics(odd_stack).send(*traces)
    assert costs(before) == ([None] * 600, "stored")

    listed = f"Public prices: {PublicList.bundled().model_count + 1:,} models, downloaded on"
    assert prices("update", "--url", publisher).startswith(listed)
    assert "gpt-4o,openai,2.5," in prices("show", "gpt-4o", "--format", "csv")
    on_arrival, _ = costs(Analytics(odd_stack).send(*traces))

    assert all(on_arrival)
    assert costs(before) == (pytest.approx(on_arrival), "query_time")
    assert f"{before.project}: priced 400 model calls" in prices("backfill")
    assert costs(before) == (pytest.approx(on_arrival), "stored")
    assert "newco-1,newco," in prices("show", "route/newco-1", "--format", "csv")
