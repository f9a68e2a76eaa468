"""The JSON values of a file, one at a time, each with the line on which it starts."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# What the server takes in one request. A top-level array may be any size.
MAX_VALUE_MIB = 64
MAX_VALUE_CHARACTERS = MAX_VALUE_MIB * 1024 * 1024
CHUNK_CHARACTERS = 1024 * 1024
GZIP_MAGIC = b"\x1f\x8b"
# An array of objects, or an object that goes on past its first line. All else is JSON Lines.
DOCUMENT_START = re.compile(r"\s*(\[\s*[{\]]|\{([^\n]*[,:\[{])?[ \t]*\n(?!\{))")
SPACE = re.compile(r"\s*")
TOO_LARGE = f"it is over the limit of {MAX_VALUE_MIB} MiB"

_decoder = json.JSONDecoder()


@dataclass(frozen=True)
class Value:
    line: int
    content: Any


@dataclass(frozen=True)
class Problem:
    line: int
    reason: str


def read_values(file: io.BufferedReader) -> Iterator[Value | Problem]:
    binary = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
    # Bytes that are not UTF-8 pass as surrogates, so that they cost only their own line.
    with io.TextIOWrapper(binary, encoding="utf-8-sig", errors="surrogateescape") as decoded:
        text = _Text(decoded)
        # A title or a comment says nothing about the layout.
        while text.next_character() not in ("", "{", "["):
            yield _take_line_value(text)
        is_document = DOCUMENT_START.match(text.buffer, text.position)
        yield from _document(text) if is_document else _lines(text)
    if text.damage:
        yield Problem(text.line, f"the file cannot be read past here: {text.damage}")


class _Text:
    """A window on a file's text. What lies before `position` has been dealt with."""

    def __init__(self, file: io.TextIOBase) -> None:
        self._file = file
        self.buffer = ""
        self.position = 0
        self.line = 1
        self.damage: Exception | None = None

    @property
    def is_full(self) -> bool:
        return len(self.buffer) - self.position > MAX_VALUE_CHARACTERS

    def read_more(self) -> bool:
        """Doubles what is ahead, so that finding a large value's end takes linear time."""
        parts = [self.buffer[self.position :]]
        wanted = max(min(len(parts[0]), MAX_VALUE_CHARACTERS - len(parts[0])), CHUNK_CHARACTERS)
        try:
            # By lines, as a larger read that meets damage loses what came before it.
            while wanted > 0 and not self.damage and (part := self._file.readline(wanted)):
                parts.append(part)
                wanted -= len(part)
        except (OSError, EOFError, zlib.error) as error:
            self.damage = error
        self.buffer, self.position = "".join(parts), 0
        return len(parts) > 1

    def take_until(self, end: int) -> str:
        taken = self.buffer[self.position : end]
        self.position = end
        self.line += taken.count("\n")
        return taken

    def next_character(self) -> str:
        """Skips white space. Empty at the end of the file."""
        while True:
            self.take_until(SPACE.match(self.buffer, self.position).end())  # type: ignore[union-attr]
            if self.position < len(self.buffer) or not self.read_more():
                return self.buffer[self.position : self.position + 1]

    def accept(self, character: str) -> bool:
        found = self.next_character() == character
        self.position += found
        return found

    def take_line(self) -> str | None:
        """None for a line over the limit, which is skipped."""
        fits = True
        while (end := self.buffer.find("\n", self.position)) < 0:
            if self.is_full:
                fits, self.position = False, len(self.buffer)
            if not self.read_more():
                end = len(self.buffer)
                break
        line = self.take_until(end)
        return line if fits else None


def _lines(text: _Text) -> Iterator[Value | Problem]:
    while text.next_character():
        yield _take_line_value(text)


def _take_line_value(text: _Text) -> Value | Problem:
    number, line = text.line, text.take_line()
    if line is None:
        return Problem(number, TOO_LARGE)
    try:
        line.encode()
        return Value(number, _decoder.decode(line))
    except (ValueError, RecursionError) as error:
        return Problem(number, _explain(error))


def _document(text: _Text) -> Iterator[Value | Problem]:
    """Without lines to go by, there is no telling where a broken value ends."""
    try:
        while text.next_character():
            if text.accept("["):
                yield from _items(text)
            else:
                yield _take_value(text)
    except (ValueError, RecursionError) as error:
        end = error.pos if isinstance(error, json.JSONDecodeError) else text.position
        reason = _explain(error) + (f", or {TOO_LARGE}" if text.is_full else "")
        text.take_until(end)
        yield Problem(text.line, f"{reason}; the rest of the file was not read")


def _items(text: _Text) -> Iterator[Value | Problem]:
    while not text.accept("]"):
        yield _take_value(text)
        if not text.accept(",") and text.next_character() != "]":
            raise json.JSONDecodeError("Expecting ',' or ']'", text.buffer, text.position)


def _take_value(text: _Text) -> Value | Problem:
    while True:
        try:
            content, end = _decoder.raw_decode(text.buffer, text.position)
            break
        except json.JSONDecodeError as error:
            ahead = error.pos - text.position
            if text.is_full or not text.read_more():
                raise json.JSONDecodeError(error.msg, text.buffer, text.position + ahead) from None
    line = text.line
    try:
        text.take_until(end).encode()
    except UnicodeError as error:
        return Problem(line, _explain(error))
    return Value(line, content)


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text"
    if isinstance(error, RecursionError):
        return "its JSON is nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
    return "it holds a number with too many digits"
