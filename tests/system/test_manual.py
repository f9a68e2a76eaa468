import json
import re
import sys

from tests.support import snippets

PAGES = [*snippets.ROOT.glob("*.md"), *snippets.ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_quickstart_finds_the_frustrated_user_and_the_unverified_reset(sqlite_stack, tmp_path):
    variables = snippets.reader_environment(sqlite_stack, sqlite_stack.create_project())
    [agent] = snippets.code_blocks("quickstart.md", "python")
    watch, read_issues, ask = snippets.code_blocks("quickstart.md", "sh")

    snippets.run([sys.executable, "-c", agent], variables, tmp_path)
    board = snippets.run_shell([watch], variables, tmp_path)
    [issue] = json.loads(snippets.run_shell([read_issues], variables, tmp_path))["issues"]

    assert re.search(r"frustrated +helpdesk +active +25.0%", board)
    assert (issue["monitor_name"], issue["occurrence_count"]) == ("Verifies before a reset", 1)
    assert re.search(r"reset_password +2 ", snippets.run_shell([ask], variables, tmp_path))
