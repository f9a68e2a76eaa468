"""Runs the code blocks of a page of the docs as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.stack import ADMIN_KEY, environment

ROOT = Path(__file__).parents[2]


def code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def reader_environment(stack, project_id):
    variables = environment(
        url=stack.url,
        api_key=ADMIN_KEY,
        project=project_id,
        monitors_address=stack.address("monitors"),
        analytics_address=stack.address("analytics"),
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), variables["PATH"]])
    return variables | {"PATH": path, "no_proxy": "127.0.0.1"}


def run(command, variables, folder, typed=""):
    """What it printed. It must succeed."""
    done = subprocess.run(
        command, env=variables, cwd=folder, input=typed, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_shell(blocks, variables, folder, typed=""):
    return run(["bash", "-euo", "pipefail", "-c", "\n".join(blocks)], variables, folder, typed)
