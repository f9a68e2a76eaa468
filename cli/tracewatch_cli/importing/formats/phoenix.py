"""Phoenix's spans, from its API, its files, or the rows of its data frame."""

from tracewatch_cli.importing.formats import spans
from tracewatch_cli.importing.parts import Found, Row, is_nan, unfold

SPAN_ID = "context.span_id"
# A data frame has a column for each key of these.
OBJECTS = ("context", "attributes")


def matches(row: Row) -> bool:
    return SPAN_ID in row or ("span_kind" in row and "context" in row)


def read(row: Row) -> Found:
    if type(row.get(SPAN_ID)) is dict:  # Pandas writes by column unless it is told otherwise.
        for index in row[SPAN_ID]:
            yield from read({column: cells[index] for column, cells in row.items()})
        return
    span: Row = {name: dict(unfold(row.get(name)) or {}) for name in OBJECTS}
    for column, value in row.items():
        name, _, key = column.partition(".")
        if name not in OBJECTS:
            span[column] = None if is_nan(value) else value
        elif key:
            span[name][key] = value
    attributes = span["attributes"]
    # The API spells out the metadata, which the instrumentor sent as one object.
    if keys := [key for key in attributes if key.startswith("metadata.")]:
        attributes["metadata"] = {key.partition(".")[2]: attributes.pop(key) for key in keys}
    if kind := span.pop("span_kind", None):
        attributes["openinference.span.kind"] = kind
    yield from spans.read(span)
