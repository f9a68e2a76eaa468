"""What a released version stored opens, whole, in this one."""

import json
import tarfile

import pytest

from tests.support.shop import AGENT, refund_trace, send
from tests.support.stack import Stack
from tests.support.waiting import eventually
from tests.upgrade.record import RELEASES, SETTINGS

# These tell of the installation or the moment, not of what is stored.
NOT_STORED = {"pricing_fetched_at", "lag", "judge_status", "last_judged_at"}


def as_recorded(answer, recorded):
    """The answer without the keys that were added since."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {
            key: recorded[key] if key in NOT_STORED else as_recorded(answer[key], recorded[key])
            for key in recorded
        }
    if isinstance(answer, list) and isinstance(recorded, list):
        return [as_recorded(*pair) for pair in zip(answer, recorded, strict=True)]
    return answer


@pytest.mark.parametrize("release", [path.stem for path in sorted(RELEASES.glob("*.json"))])
def test_a_released_data_directory_gives_the_same_answers_and_goes_on_working(tmp_path, release):
    kept = json.loads((RELEASES / f"{release}.json").read_text())
    project = kept["ids"]["project_id"]
    taught = f"/projects/{project}/monitors/{kept['ids']['taught_id']}"
    stack = Stack(tmp_path, **SETTINGS)
    with tarfile.open(RELEASES / f"{release}.tar.xz") as archive:
        archive.extractall(stack.data_dir, filter="data")

    with stack, stack.client(kept["ids"]["key"]) as api:
        for path, recorded in kept["answers"].items():
            assert as_recorded(api.get(path).raise_for_status().json(), recorded) == recorded, path

        repeat = {"project_id": project, "traces": [refund_trace(0)]}
        assert api.post("/traces/ingest-batch", json=repeat).json()["duplicates"] == 1

        run = api.post(f"{taught}/recalibrate").json()["id"]
        eventually(lambda: api.get(f"{taught}/runs/{run}").json()["status"] == "succeeded")
        send(api, project, [{"id": "new", "name": AGENT, "input": "Do you sell socks?"}])
        # Only the correction that the released version learned from makes this fit.
        eventually(lambda: '"new"' in api.get(f"{taught}/traces").text)
