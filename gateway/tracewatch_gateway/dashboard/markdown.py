"""Markdown as HTML that runs nothing and fetches nothing, with a quote highlighted in it."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

# The parser's time grows with the markup in a text. This much is about a page of long answers.
MAX_MARKUP_PER_PAGE = 15_000
# Reading this many characters takes as long as one piece of markup.
CHARACTERS_PER_MARKUP = 100
MAX_CHARACTERS = 50_000
MAX_NESTING = 12

# The characters at which the parser stops to try its rules.
MARKUP = re.compile(r"[\r\n!#$%&*+\-:<=>@[\\\]^_`{|}~]")
LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
# How each token that holds text is written.
TEXT_FORMS = {
    "text": Markup("{}"),
    "code_inline": Markup("<code>{}</code>"),
    "code_block": Markup("<pre>{}</pre>"),
    "fence": Markup("<pre>{}</pre>"),
}
EMPHASIS = re.compile(r"[*`~]+")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(LINK.match(url))


class Markdown:
    """Renders the texts of one page, within a budget that they share."""

    def __init__(self) -> None:
        self._budget = MAX_MARKUP_PER_PAGE

    def render(self, text: str, quote: str = "") -> Markup | None:
        """None for a text to show as written: it costs too much, or a part would be lost."""
        if len(text) > MAX_CHARACTERS or (cost := _cost(text)) > self._budget:
            return None
        self._budget -= cost
        return _render(text, quote)


def _cost(text: str) -> int:
    # Each row of a table is filled up to the width of its header.
    cells = sum(
        len(lines) * max(line.count("|") for line in lines)
        for paragraph in text.split("\n\n")
        if (lines := paragraph.splitlines())
    )
    # Each link that is never closed is read to the end of its word.
    rereading = sum(word.count("](") * len(word) for word in text.split()) // CHARACTERS_PER_MARKUP
    return max(len(MARKUP.findall(text)), cells) + rereading


def _render(text: str, quote: str) -> Markup | None:
    blocks = _parser.parse(text)
    # The parser drops whatever is nested deeper.
    if any(block.level >= MAX_NESTING - 1 for block in blocks):
        return None
    if quote and not _mark(_texts(blocks), quote):
        return None
    for token in _flattened(blocks):
        _restrict(token)
    return Markup(_parser.renderer.render(blocks, _parser.options, {}))


def _flattened(blocks: Sequence[Token]) -> list[Token]:
    return [token for block in blocks for token in block.children or [block]]


def _texts(blocks: Sequence[Token]) -> list[Token]:
    return [token for token in _flattened(blocks) if token.type in TEXT_FORMS]


def _mark(texts: Sequence[Token], quote: str) -> bool:
    """Notes on each token its part of the quote, which was cut from the source, markup and all."""
    shown = "".join(token.content for token in texts)
    as_shown = "".join(token.content for token in _texts(_parser.parse(quote)))
    # A quote may hold only one end of an emphasis.
    forms = (quote, as_shown, EMPHASIS.sub("", as_shown))
    found = next((form for form in forms if form and form in shown), None)
    if found is None:
        return False
    start = shown.index(found)
    for token in texts:
        token.meta["marked"] = max(start, 0), max(start + len(found), 0)
        start -= len(token.content)
    return True


def _restrict(token: Token) -> None:
    if token.type == "link_open":
        # The title shows where a link really leads.
        href = token.attrs["href"]
        token.attrs = {"href": href, "title": href, "target": "_blank"}
        token.attrs["rel"] = "noopener noreferrer"
    elif token.type in ("heading_open", "heading_close"):
        # A message's headings rank below those of the page.
        token.tag = "h3"
    elif style := token.attrs.pop("style", None):
        # The content security policy allows no inline style, such as a cell's alignment.
        token.attrs["class"] = str(style).removeprefix("text-align:")


def _render_text(renderer: Any, tokens: Sequence[Token], index: int, *unused: Any) -> str:
    token = tokens[index]
    start, end = token.meta.get("marked", (0, 0))
    before, marked, after = token.content[:start], token.content[start:end], token.content[end:]
    inner = escape(before) + (Markup("<mark>{}</mark>").format(marked) if marked else "") + after
    return str(TEXT_FORMS[token.type].format(inner))


# Without its rule an image is a link. A reference would hide its definition, and could repeat it.
_parser = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": MAX_NESTING})
_parser.disable(["image", "reference"])
for _type in TEXT_FORMS:
    _parser.add_render_rule(_type, _render_text)
