"""Cells for a CSV file, whose text a spreadsheet must not run as a formula."""

import re

# Where the separator is a semicolon or a tab, a cell can begin inside a quoted text too.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])')


def as_cell(value: object) -> object:
    return _BEFORE_FORMULA.sub("'", value) if isinstance(value, str) else value
