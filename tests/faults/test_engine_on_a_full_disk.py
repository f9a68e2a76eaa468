"""The embedded engine, in a process of its own, when its writes fail without a word."""

import subprocess
import sys

import pytest

# Files can be made, but nothing can be written to them.
PROGRAM = """
import asyncio, resource, sys
from tracewatch_analytics.storage.clickhouse import open_clickhouse
from tracewatch_common.settings import Settings

async def main(folder, *statements):
    async with open_clickhouse(Settings(data_dir=folder)) as clickhouse:
        for sql in statements:
            if sql == "FAIL WRITES":
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            elif sql.startswith("SELECT"):
                print(*(row[0] for row in await clickhouse.query(sql)), flush=True)
            else:
                await clickhouse.command(sql)

asyncio.run(main(*sys.argv[1:]))
"""
INSERT = "INSERT INTO documents (document, position) VALUES ('{0}', {0})"
READ = "SELECT document FROM documents ORDER BY position"


def run(folder, *statements):
    command = [sys.executable, "-c", PROGRAM, folder, *statements]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


@pytest.mark.parametrize(
    "write",
    [
        INSERT.format(3),
        "OPTIMIZE TABLE documents FINAL",
        "DELETE FROM documents WHERE position = 1",
    ],
    ids=["insert", "merge", "deletion"],
)
def test_a_failed_write_is_never_taken_for_done_and_spoils_nothing(tmp_path, write):
    failed = run(tmp_path, INSERT.format(1), INSERT.format(2), "FAIL WRITES", write, "SELECT 1")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "could not write to its disk" in failed.stderr

    restarted = run(tmp_path, INSERT.format(4), READ)
    assert restarted.stdout == "1 2 4\n", restarted.stderr
    assert not list(tmp_path.glob("**/detached/*"))
