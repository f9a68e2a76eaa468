"""`--replace`: deletes what is stored under a trace's id, once the trace is sure to go in."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing

from tracewatch_cli.client import path_segment
from tracewatch_cli.importing.checking import check
from tracewatch_cli.importing.records import Record
from tracewatch_cli.importing.report import Report
from tracewatch_cli.importing.scratch import Occurrences
from tracewatch_cli.importing.sending import Sender, batches, id_batches, record_batches
from tracewatch_common.errors import Forbidden, TracewatchError

# Each deletion rewrites the files that held the traces, so few large ones cost the least.
MAX_DELETED_TRACES = 10_000
MAX_WAITING_BYTES = 64 * 1024 * 1024
MAY_BE_PARTIAL = "a rejected line may hold a span of any trace, so this file's traces replace none"


def replace(records: Iterable[Record], sender: Sender, report: Report) -> None:
    sound = _sound(records, report)
    with closing(Occurrences()) as seen:
        for chunk in batches(sound, lambda r: r.size, MAX_DELETED_TRACES, MAX_WAITING_BYTES):
            # The first of several traces under one id wins, as it does without this option.
            whole = [r for r in chunk if _is_whole(r, report) and seen.count(r.trace_id) == 1]
            trace_ids = {record.trace_id for record in whole}
            _delete(sender, trace_ids)
            strays = _stored_strays(sender, whole)
            _delete(sender, strays)
            report.leftovers += len(strays)
            for batch in record_batches(chunk):
                # An id is freed only now, so an interrupted import leaves no other unguarded.
                own = trace_ids.intersection(record.trace_id for record in batch)
                trace_ids -= own
                freed = sender.look_up(own).deleted
                _delete(sender, freed, forget_ids=True)
                sender.send_batch(batch, freed)


def _sound(records: Iterable[Record], report: Report) -> Iterator[Record]:
    for record in records:
        if not (record.native or record.spans) or check(record, report):
            yield record


def _is_whole(record: Record, report: Report) -> bool:
    if record.may_be_partial:
        report.warn_once(record.place, MAY_BE_PARTIAL)
    return bool(record.native or record.spans) and not record.may_be_partial


def _delete(sender: Sender, trace_ids: Collection[str], *, forget_ids: bool = False) -> None:
    for some in id_batches(trace_ids, MAX_DELETED_TRACES):
        body = {"project_id": sender.project_id, "trace_ids": some, "forget_ids": forget_ids}
        try:
            sender.call("POST", "/traces/bulk-delete", json=body)
        except Forbidden:
            raise Forbidden("--replace needs an admin key") from None


def _stored_strays(sender: Sender, records: Sequence[Record]) -> list[str]:
    """A short id may be another trace's, so each must also have its row's name and no spans."""
    names = {id_: name for r in records for id_, name in r.strays if id_ != r.trace_id}
    return [id_ for id_ in sender.look_up(names).stored if _is_stray(sender, id_, names[id_])]


def _is_stray(sender: Sender, trace_id: str, name: str) -> bool:
    path, where = f"/traces/{path_segment(trace_id)}", {"project_id": sender.project_id}
    try:
        trace = sender.call("GET", path, params=where)
    except TracewatchError as error:
        if type(error) is not TracewatchError:
            raise
        return False  # Its content has expired.
    return bool(trace.get("name") == name and trace.get("spans") == [])
