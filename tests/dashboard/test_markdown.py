import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracewatch_gateway.dashboard.markdown import MAX_MARKUP_PER_PAGE, Markdown

TAGS = {"p", "br", "hr", "h3", "em", "strong", "s", "code", "pre", "blockquote", "a", "mark"}
TAGS |= {"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    *("[a](", "![a](", ")", "<", ">", '"', "'", "&quot;", "&#106;avascript:", "javascript:"),
    *("https://a.example/", "data:image/png,", "<img src=x onerror=y>", "<script>", " ", "\n"),
    *(
        "```",
        "`",
        "**",
        "_",
        "# ",
        "- ",
        "1. ",
        "> ",
        "|a|b|\n|:-|-:|\n",
        "[r]: ",
        "[r]",
        "\\",
        "a",
    ),
]


def render(text, quote=""):
    return Markdown().render(text, quote)


class Checker(HTMLParser):
    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        assert tag in TAGS
        if tag == "a":
            assert re.match("https?://|mailto:", given.pop("href"), re.IGNORECASE)
            assert (given.pop("rel"), given.pop("target")) == ("noopener noreferrer", "_blank")
        assert given.keys() <= {"title", "class", "start"}


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(0, 30), st.integers(0, 6))
def test_no_text_makes_a_tag_or_an_attribute_that_runs_or_fetches(pieces, start, length):
    quote = "".join(pieces[start : start + length])
    html = render("".join(pieces), quote)
    Checker().feed(html or "")
    assert html is None or ("<mark>" in html) == bool(quote)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**Done**, `a<b`\nBye", "<p><strong>Done</strong>, <code>a&lt;b</code><br>\nBye</p>"),
        ("# Title", "<h3>Title</h3>"),
        ('```x" y\n<b>\n```', "<pre>&lt;b&gt;\n</pre>"),
        ("<b>bold</b>", "<p>&lt;b&gt;bold&lt;/b&gt;</p>"),
        ("[a](javascript:alert(1))", "<p>[a](javascript:alert(1))</p>"),
        ("[a](/ui/sign-out) [b](//a.example)", "<p>[a](/ui/sign-out) [b](//a.example)</p>"),
        ("[note]: https://a.example", "<p>[note]: https://a.example</p>"),
        (
            '![chart](https://a.example/c.png "Harmless")',
            '<p>!<a href="https://a.example/c.png" title="https://a.example/c.png" '
            'target="_blank" rel="noopener noreferrer">chart</a></p>',
        ),
    ],
)
def test_markdown_is_rendered_and_what_is_unsafe_stays_text(text, html):
    assert render(text).strip() == html


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ("Hello. It is done.", "It is done.", ["It is done."]),
        ("Hi. Your **refund** is in.", "Your **refund** is in.", ["Your ", "refund", " is in."]),
        ("**Sorry. It failed.**", "It failed.**", ["It failed."]),
        ("Steps:\n1. Pay <now>\n2. Wait", "1. Pay <now>", ["Pay &lt;now&gt;"]),
        ("See [this](https://a.example) now", "See [this](https://a.example)", ["See ", "this"]),
        ("```\nrm -rf data\n```", "rm -rf", ["rm -rf"]),
    ],
)
def test_evidence_is_highlighted_across_markup(text, quote, marked):
    assert re.findall("<mark>(.*?)</mark>", render(text, quote)) == marked


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("> " * 40 + "too deep for the parser", ""),
        ("- " * 40 + "too deep for the parser", ""),
        ("|a" * 400 + "\n" + "|-" * 400 + "\n" + "a\n" * 400, ""),
        ("|a" * 400 + "\r" + "|-" * 400 + "\r" + "a\r" * 400, ""),
        ("[" * 20_000, ""),
        ("[a](" * 100 + "b" * 40_000, ""),
        ("word " * 200_000, ""),
        ("[here](https://a.example/evidence)", "a.example/evidence"),
    ],
    ids=lambda value: value[:12],
)
def test_what_would_cost_too_much_or_lose_words_is_left_as_written(text, quote):
    assert render(text, quote) is None


def test_the_texts_of_a_page_share_one_budget():
    page = Markdown()
    rendered = [page.render("*a* " * (MAX_MARKUP_PER_PAGE // 5)) for _ in range(4)]
    assert list(map(bool, rendered)) == [True, True, False, False]
    assert page.render("*Still* cheap")
