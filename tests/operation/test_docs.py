import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = [
    path.read_text()
    for folder in ("cli", "common", "gateway", "services")
    for path in (ROOT / folder).rglob("*.py")
]
PAGE = (ROOT / "docs" / "operations.md").read_text()


def declared_settings():
    classes = re.findall(r"\(EnvironmentSettings\):\n((?:    .*\n|\n)*)", "".join(SOURCES))
    names = re.findall(r"^    (\w+): ", "".join(classes), re.MULTILINE)
    return {f"TRACEWATCH_{name.upper()}" for name in names}


def named_in(text):
    return set(re.findall(r"TRACEWATCH_(?!TESTS_)[A-Z_]*[A-Z]", text))


def test_every_setting_is_on_some_page():
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert declared_settings() - named_in(pages) == set()


def test_the_page_and_the_deployments_name_only_real_settings():
    deployed = [path for path in (ROOT / "deploy").rglob("[!.]*") if path.is_file()]
    named = named_in(PAGE + "".join(path.read_text() for path in deployed))
    assert named - declared_settings() == set()


def test_the_page_lists_every_metric_and_no_other():
    served = re.findall(r'(?:gauge|Histogram|Counter)\(\s*"(tracewatch_\w+)"', "".join(SOURCES))
    assert set(re.findall(r"`(tracewatch_\w+)`", PAGE)) == set(served)
