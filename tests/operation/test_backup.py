"""A backup taken under load, and what the two commands refuse."""

import gzip
import io
import itertools
import json
import random
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.clickhouse import EMBEDDED
from tests.support.shop import AGENT, END, START, refund_trace
from tests.support.stack import TRACEWATCH, Stack, environment
from tests.support.waiting import eventually
from tracewatch_cli.backup.archive import MANIFEST
from tracewatch_cli.backup.commands import back_up, restore
from tracewatch_cli.backup.snapshot import Mirror
from tracewatch_common.errors import TracewatchError
from tracewatch_common.settings import Settings

EVENTS = ("trace.processed", "generation.completed", "tool.called", "span.errored")
BATCH = 6
# Of each batch, the first three traces fail. One is corrected, and another deleted.
CORRECTED, DELETED = 0, 1


def tracewatch(*arguments, **settings):
    command = [*TRACEWATCH, *map(str, arguments)]
    subprocess.run(command, env=environment(**settings), check=True)


class Shop:
    """Every step can be repeated, as a client does that does not know how far it got."""

    def __init__(self, api, project, monitors):
        self.api, self.project = api, project
        self.monitors = self.plain, self.taught = monitors

    @classmethod
    def open(cls, stack):
        project = stack.create_project()
        path, body = (
            f"/projects/{project}/monitors",
            {"agent_name": AGENT, "template": "tool_failure"},
        )
        ids = [stack.api.post(path, json=body).json()["id"] for _ in range(2)]
        return cls(stack.api, project, [f"{path}/{each}" for each in ids])

    def send(self, batch):
        traces = [refund_trace(n) | {"id": f"{batch}-{n}"} for n in range(BATCH)]
        body = {"project_id": self.project, "traces": traces}
        self.api.post("/traces/ingest-batch", json=body).raise_for_status()

    def correct(self, batch):
        path = f"{self.taught}/feedback/{batch}-{CORRECTED}"
        eventually(lambda: self.api.put(path, json={"verdict": "exclude"}).is_success)

    def delete(self, *batches):
        body = {"project_id": self.project, "trace_ids": [f"{b}-{DELETED}" for b in batches]}
        self.api.post("/traces/bulk-delete", json=body).raise_for_status()

    def recalibrate(self):
        started = eventually(lambda: self.api.post(f"{self.taught}/recalibrate").json().get("id"))
        run = f"{self.taught}/runs/{started}"
        eventually(lambda: self.api.get(run).json()["status"] != "running")
        return self.api.get(run).json()["status"]

    def listed(self, path, key, **filters):
        page = {"next_cursor": ""}
        while (cursor := page["next_cursor"]) is not None:
            page = self.api.get(path, params=filters | {"limit": 100, "cursor": cursor}).json()
            yield from page[key]

    def trace_ids(self):
        traces = self.listed("/traces/dashboard", "data", project_id=self.project)
        return sorted(trace["id"] for trace in traces)

    def fit_ids(self, monitor):
        return {fit["trace_id"] for fit in self.listed(f"{monitor}/traces", "traces")}

    def measure(self, event, **how):
        query = {"from": event, "start": START, "end_exclusive": END}
        query["measures"] = [{"as": "n", "agg": "count", **how}]
        answer = self.api.post(f"/projects/{self.project}/analytics/query", json=query)
        return answer.json()["rows"][0]["n"]

    def settle(self, ids):
        """Waits until analytics and both monitors count just these traces, once each."""
        failed = sum(int(each[-1]) < 3 for each in ids)

        def agree():
            plain, taught = (self.api.get(f"{path}/summary").json() for path in self.monitors)
            counts = [plain["traces_seen"], taught["traces_seen"], *map(self.measure, EVENTS)]
            return [*counts, plain["fit_count"]] == [len(ids)] * 5 + [failed] * 2

        eventually(agree)
        assert self.trace_ids() == sorted(ids)

    def answers(self):
        def read(path, **query):
            return self.api.get(path, params=query).raise_for_status().json()

        window = {"start": START, "end": END}
        return [
            read("/projects"),
            read("/traces/0-2", project_id=self.project),
            read(f"{self.plain}/summary", **window)["series"],
            self.fit_ids(self.plain),
            self.measure("generation.completed", agg="sum", field="input_tokens"),
        ]


@pytest.fixture(scope="module")
def taken(tmp_path_factory):
    """A backup, made while traces, deletions, corrections and runs go on."""
    folder = tmp_path_factory.mktemp("original")
    file, stop = folder / "backup.tar.gz", threading.Event()
    done = SimpleNamespace(sent=0, corrected=0, deleted=0, runs=0)

    def keep(name, step, after=None, pause=0.0):
        for batch in itertools.count():
            while after and getattr(done, after) <= batch and not stop.wait(0.01):
                pass
            if stop.wait(pause):
                return
            step(batch)
            setattr(done, name, batch + 1)

    with Stack(folder, **EMBEDDED) as stack, ThreadPoolExecutor(4) as pool:
        shop = Shop.open(stack)
        workers = [
            pool.submit(keep, "sent", shop.send, pause=0.03),
            pool.submit(keep, "corrected", shop.correct, after="sent", pause=0.03),
            pool.submit(keep, "deleted", shop.delete, after="sent"),
            pool.submit(keep, "runs", lambda _: shop.recalibrate(), after="corrected"),
        ]
        try:
            eventually(lambda: min(vars(done).values()) > 0)
            before = SimpleNamespace(**vars(done))
            tracewatch("backup", file, data_dir=stack.data_dir)
        finally:
            stop.set()
        for worker in workers:
            worker.result()
        ids = [
            f"{batch}-{n}"
            for batch, n in itertools.product(range(done.sent), range(BATCH))
            if n != DELETED or batch >= done.deleted
        ]
        shop.settle(ids)
        answers = shop.answers()
    return SimpleNamespace(
        file=file,
        data_dir=stack.data_dir,
        shop=shop,
        before=before,
        done=done,
        ids=ids,
        answers=answers,
    )


def test_a_backup_taken_under_load_restores_to_the_same_answers(taken, tmp_path):
    before, done = taken.before, taken.done
    assert done.sent > before.sent
    tracewatch("restore", taken.file, "--data-dir", tmp_path / "data")

    with Stack(tmp_path, **EMBEDDED) as stack:
        shop = Shop(stack.api, taken.shop.project, taken.shop.monitors)
        # Once this batch is judged, so is all that the backup held.
        shop.send("last")
        last = {"project_id": shop.project, "trace_ids": [f"last-{n}" for n in range(BATCH)]}
        eventually(lambda: "last-0" in shop.fit_ids(shop.plain))
        stack.api.post("/traces/bulk-delete", json=last).raise_for_status()

        restored = shop.trace_ids()
        shop.settle(restored)
        assert {f"{batch}-2" for batch in range(before.sent)} <= set(restored)
        assert not {f"{batch}-{DELETED}" for batch in range(before.deleted)} & set(restored)
        corrected = {f"{batch}-{CORRECTED}" for batch in range(before.corrected)}
        assert corrected <= shop.fit_ids(shop.plain) - shop.fit_ids(shop.taught)

        for batch in range(done.sent):
            shop.send(batch)
        shop.delete(*range(done.deleted))
        shop.settle(taken.ids)
        assert shop.answers() == taken.answers

        # A run that the backup caught keeps the other monitor's lock until its lease ends.
        shop.taught = shop.plain
        shop.correct(0)
        assert shop.recalibrate() == "succeeded"


def test_only_its_owner_can_read_a_backup_and_no_copy_is_left(taken):
    assert taken.file.stat().st_mode & 0o777 == 0o600
    assert not list(taken.file.parent.rglob("*.partial"))


def test_a_stopped_installation_is_saved_with_its_keys(taken, tmp_path):
    (taken.data_dir / "admin.key").touch(0o600)
    back_up(Settings(data_dir=taken.data_dir), tmp_path / "file")
    restore(Settings(data_dir=tmp_path / "data"), tmp_path / "file")
    assert (tmp_path / "data" / "admin.key").stat().st_mode & 0o777 == 0o600


def test_nothing_is_overwritten(taken, tmp_path):
    with pytest.raises(TracewatchError, match="exists already"):
        back_up(Settings(data_dir=taken.data_dir), taken.file)
    (tmp_path / "monitors.db-wal").write_text("mine")
    with pytest.raises(TracewatchError, match=r"holds data already \(monitors.db-wal\)"):
        restore(Settings(data_dir=tmp_path), taken.file)


def archive(**members):
    with tarfile.open(mode="w:gz", fileobj=(packed := io.BytesIO())) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def manifest(form):
    return {MANIFEST: json.dumps({"format": form, "version": "9.0", "taken_at": ""}).encode()}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda whole: whole[: len(whole) // 2], "is cut short"),
        (lambda whole: whole[:-1], "is cut short"),
        (lambda whole: whole[:20], "is cut short"),
        (lambda whole: whole[:-8] + bytes(4) + whole[-4:], "is damaged"),
        (lambda whole: whole[:5000] + random.Random(1).randbytes(9) + whole[5009:], "is damaged"),
        (gzip.decompress, "was unzipped"),
        (lambda _: b"", "is not a file that"),
        (lambda _: gzip.compress(b'{"name": "agent"}\n' * 99), "is not a file that"),
        (lambda _: archive(notes=b"mine"), "is not a file that"),
        (lambda _: archive(**manifest(2)), "was made by Tracewatch 9.0"),
        (lambda _: archive(**manifest(1)), "is damaged: it has no monitors.db"),
        (lambda _: archive(**manifest(1), **{"../stray": b""}), "is damaged"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing(taken, tmp_path, spoil, reason):
    (tmp_path / "monday").write_bytes(spoil(taken.file.read_bytes()))
    with pytest.raises(TracewatchError, match=f"monday {reason}"):
        restore(Settings(data_dir=tmp_path / "data"), tmp_path / "monday")
    assert {path.name for path in (tmp_path / "data").iterdir()} == {".gitignore", "up.lock"}


@pytest.mark.parametrize("command", [back_up, restore])
@pytest.mark.parametrize(("name", "tool"), [("DATABASE", "pg_dump"), ("CLICKHOUSE", "BACKUP DATA")])
def test_with_a_server_its_own_tool_is_named(command, name, tool, tmp_path, monkeypatch):
    settings = Settings(data_dir=tmp_path)
    monkeypatch.setenv(f"TRACEWATCH_{name}_URL", "set")
    with pytest.raises(TracewatchError, match=f"{name}_URL is set.*{tool}"):
        command(settings, tmp_path / "file")


def test_a_folder_without_all_the_stores_is_refused(tmp_path):
    with pytest.raises(TracewatchError, match="holds no Tracewatch data"):
        back_up(Settings(data_dir=tmp_path), tmp_path / "file")
    (tmp_path / "clickhouse").mkdir()
    with pytest.raises(TracewatchError, match=r"has no monitors\.db.*pg_dump"):
        back_up(Settings(data_dir=tmp_path), tmp_path / "file")


def test_the_mirror_follows_a_merge_and_leaves_out_unfinished_parts(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    for part in ("old", "tmp_merge_new", "tmp_insert_next"):
        (source / part).mkdir(parents=True)
        (source / part / "status.bin").write_text(part)
    mirror = Mirror(source, target)
    assert [mirror.catch_up(), mirror.catch_up()] == [False, True]

    (source / "tmp_merge_new").rename(source / "new")
    (source / "old").rename(source / "delete_tmp_old")
    assert [mirror.catch_up(), mirror.catch_up()] == [False, True]
    assert sorted(target.rglob("*")) == [target / "new", target / "new" / "status.bin"]
