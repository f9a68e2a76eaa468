"""Replaces images, audio and files with a marker. They would fill a trace to no use."""

import re
from itertools import islice
from typing import Any

MIN_ATTACHMENT_CHARACTERS = 4096
# How far from its data a part of a message says what the data is.
CONTEXT_CHARACTERS = 120
MAX_LABELS = 10

# Inside JSON that is itself in a string, a slash may be escaped.
_DATA_URL = re.compile(
    r"data:([\w.+/\\-]{0,100}+)(?:;[\w.+=-]{1,100}){0,5}?;base64,"
    r"((?:[A-Za-z0-9+/=_-]++|\\/|(?<=[A-Za-z0-9+/]{64})\r?\n)*+)"
)
_BASE64 = re.compile(
    r"(?<![A-Za-z0-9+/_-])(?=[A-Za-z0-9+/_\\-]{60})"
    r"(?:[A-Za-z0-9+/_-]++|\\/|(?<=[A-Za-z0-9+/]{60})(?:\r?\n|\\n))++=*+"
)
# What Python's `repr` makes of bytes, and JavaScript's `JSON.stringify` of a Buffer or Uint8Array.
_PYTHON_BYTES = re.compile(r"""\bb'(?=[^']{0,32}\\x)(?:[^'\\]++|\\++.)*+'""")
_JAVASCRIPT_BYTES = re.compile(
    r'\{"type": ?"Buffer", ?"data": ?\[[\d, ]*+\]\}|\{"0": ?\d{1,3}(?:, ?"\d+": ?\d{1,3})*+\}'
)
_UNBROKEN = re.compile(r"(?:[\w+/=\\-]|\r?\n){48}|[\d\":, ]{48}", re.ASCII)
_MEDIA_TYPE = re.compile(r"\b(?:image|audio|video|application)/[\w.+-]{1,80}")
_FILE_WORD = re.compile(
    r"base64|b64|mime|media|image|audio|video|inline|blob|bytes|file_?data|screenshot|signature",
    re.IGNORECASE,
)
# In base64, the first bytes of PNG, JPEG, GIF, WebP and WAV, PDF, MP3, Ogg, WebM and ZIP files.
_FILE_STARTS = (
    "iVBORw0K",
    "/9j/",
    "_9j_",
    "R0lGOD",
    "UklGR",
    "JVBERi",
    "SUQz",
    "T2dn",
    "GkXf",
    "UEsDB",
)


def without_attachments(text: str, context: str = "") -> str:
    """`context` is what stands around the text, such as its key and the keys beside it."""
    if len(text) < MIN_ATTACHMENT_CHARACTERS:
        return text
    if "\\x" in text:
        text = _PYTHON_BYTES.sub(_replace_python_bytes, text)
    # Any attachment covers one of these places, and looking there is far quicker than a search.
    places = range(0, len(text), MIN_ATTACHMENT_CHARACTERS // 2)
    if not any(_UNBROKEN.match(text, place) for place in places):
        return text
    if ";base64," in text:
        text = _DATA_URL.sub(_replace_data_url, text)
    text = _JAVASCRIPT_BYTES.sub(_replace_javascript_bytes, text)
    return _without_base64(text, context)


def without_attached_values(value: dict[str, Any], context: str = "") -> Any:
    """An object's keys and short values tell whether a long value beside them is a file."""
    if value.get("type") == "Buffer" and _are_bytes(value.get("data")):
        return marker("data", len(value["data"]))
    if "0" in value and _are_bytes(list(value.values())):
        return marker("data", len(value))
    for key, item in value.items():
        if type(item) is str and len(item) >= MIN_ATTACHMENT_CHARACTERS:
            beside = islice(value.values(), MAX_LABELS)
            labels = [each for each in beside if type(each) is str and len(each) < 100]
            around = [context, key, *islice(value, MAX_LABELS), *labels]
            value[key] = without_attachments(item, " ".join(around))
    return value


def _are_bytes(items: Any) -> bool:
    is_long = type(items) is list and len(items) >= MIN_ATTACHMENT_CHARACTERS
    return is_long and all(type(item) is int and 0 <= item < 256 for item in items)


def marker(media_type: str, size: int) -> str:
    return f"[{media_type} of {size:,} bytes, not stored]"


def _replace_data_url(url: re.Match[str]) -> str:
    characters = url.end(2) - url.start(2)
    if characters < MIN_ATTACHMENT_CHARACTERS:
        return url[0]
    return marker(url[1] or "data", characters * 3 // 4)


def _without_base64(text: str, context: str) -> str:
    """A long run of letters may be a tool's real result, so something must call it a file."""
    kept, place = "", 0
    pieces: list[str] = []
    for found in _BASE64.finditer(text):
        start, end = found.span()
        if end - start < MIN_ATTACHMENT_CHARACTERS:
            continue
        # The marker of the file before it, as in a list of images, is context too.
        before = (kept + text[place:start])[-CONTEXT_CHARACTERS:]
        after = text[end : end + CONTEXT_CHARACTERS].lstrip()
        is_whole_value = before[-1:] in "\"'" and after[:1] in "\"'\\"
        around = f"{before} {after}" if before else context
        if text.startswith(_FILE_STARTS, start) or (is_whole_value and _FILE_WORD.search(around)):
            media_type = _MEDIA_TYPE.search(around)
            kept = marker(media_type[0] if media_type else "data", (end - start) * 3 // 4)
        else:
            kept = found[0]
        pieces += text[place:start], kept
        kept, place = kept[-CONTEXT_CHARACTERS:], end
    return "".join([*pieces, text[place:]])


def _replace_python_bytes(found: re.Match[str]) -> str:
    literal = found[0]
    if len(literal) < MIN_ATTACHMENT_CHARACTERS:
        return literal
    escapes = literal.count("\\") + 2 * literal.count("\\x")
    return f"'{marker('data', len(literal) - escapes - 3)}'"


def _replace_javascript_bytes(found: re.Match[str]) -> str:
    literal = found[0]
    if len(literal) < MIN_ATTACHMENT_CHARACTERS:
        return literal
    return f'"{marker("data", literal.count(",") + ("Buffer" not in literal))}"'
