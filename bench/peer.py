"""MLflow at its leanest, on loopback with nothing outbound, in an environment of its own."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx

from bench.harness import post_all
from tests.support.ports import free_ports
from tests.support.waiting import eventually

VERSION = "3.19.0"
ENVIRONMENT = Path(__file__).parents[1] / ".tools" / f"mlflow-{VERSION}"
LEAN = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
OTLP_HEADERS = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
STORE = "sqlite:///mlflow.db"

# What its nightly job runs.
BUILD_ROLLUPS = f"""
import sqlalchemy
from mlflow.store.db.trace_rollups import run_sql_trace_rollups
run_sql_trace_rollups(sqlalchemy.create_engine("{STORE}"), max_partitions_per_run=1000)"""
FILL = """
    WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count)
    INSERT INTO trace_info (request_id, experiment_id, timestamp_ms, execution_time_ms, status)
    SELECT 'tr-' || lower(hex(randomblob(16))), 0, :start + n * (:end - :start) / :count,
        abs(random() % 20000), 'OK'
    FROM numbers"""


def install():
    if not (ENVIRONMENT / "bin" / "mlflow").exists():
        uv = [os.environ.get("UV", "uv"), "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", ENVIRONMENT], check=True)
        options = ["--python", ENVIRONMENT, "--compile-bytecode"]
        subprocess.run([*uv, "pip", "install", *options, f"mlflow=={VERSION}"], check=True)


class Mlflow:
    def __init__(self, folder):
        self.data_dir = folder
        self._variables = os.environ | LEAN
        self._port = free_ports(1)
        self.url = f"http://127.0.0.1:{self._port}"
        self.api = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.api.close()
        self.stop()

    def start(self):
        options = f"--host 127.0.0.1 --port {self._port} --workers 1"
        self.process = subprocess.Popen(
            [
                ENVIRONMENT / "bin" / "mlflow",
                "server",
                *options.split(),
                "--backend-store-uri",
                STORE,
            ],
            cwd=self.data_dir,
            env=self._variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def is_ready():
            assert self.process.poll() is None, "MLflow did not start"
            with suppress(httpx.TransportError):
                return self.api.get("/health").is_success

        eventually(is_ready, seconds=300)

    def stop(self):
        os.killpg(self.process.pid, signal.SIGTERM)
        self.process.wait()
        time.sleep(1)  # Its worker outlives the command for a moment.

    def send(self, exports, connections):
        """It has stored an export by the time that it answers."""
        post_all(f"{self.url}/v1/traces", exports, connections, OTLP_HEADERS)

    def fill(self, count, start, end):
        """Rows go straight into its table of traces. The times are seconds."""
        with closing(sqlite3.connect(self.data_dir / "mlflow.db")) as database, database:
            database.execute(FILL, {"count": count, "start": 1000 * start, "end": 1000 * end})
            database.execute("ANALYZE")

    def turn_on_rollups(self):
        self.stop()
        self._variables["MLFLOW_SQL_TRACE_ROLLUPS_ENABLED"] = "true"
        command = [ENVIRONMENT / "bin" / "python", "-c", BUILD_ROLLUPS]
        subprocess.run(command, cwd=self.data_dir, env=self._variables, check=True)
        self.start()

    def count_and_p95_by_day(self, start, end):
        """It answers for one metric a request."""
        counts = self._metric("trace_count", {"aggregation_type": "COUNT"}, start, end)
        self._metric(
            "latency", {"aggregation_type": "PERCENTILE", "percentile_value": 95}, start, end
        )
        return sum(point["values"]["COUNT"] for point in counts)

    def _metric(self, name, aggregation, start, end):
        body = {
            "experiment_ids": ["0"],
            "view_type": "TRACES",
            "metric_name": name,
            "aggregations": [aggregation],
            "time_interval_seconds": 86_400,
            "start_time_ms": 1000 * start,
            "end_time_ms": 1000 * end,
        }
        answer = self.api.post("/api/3.0/mlflow/traces/metrics", json=body).raise_for_status()
        return answer.json()["data_points"]
