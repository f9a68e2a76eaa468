import json
import os
import shutil
import site
import subprocess
import sys

import pytest
import yaml

from tests.support import snippets
from tests.support.shop import shared_shop
from tests.support.snippets import ROOT
from tests.support.waiting import eventually


@pytest.fixture
def stack(sqlite_stack):
    return sqlite_stack


@pytest.fixture
def checkout(tmp_path):
    """A copy of what `buf generate` reads and writes."""
    for folder in ["protos", "build/protos", "examples"]:
        ignored = shutil.ignore_patterns("gen", "node_modules")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignored)
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    return tmp_path


def generate(language, checkout, variables):
    template = yaml.safe_load((ROOT / "buf.gen.yaml").read_text())
    template["plugins"] = [each for each in template["plugins"] if language in each["out"]]
    snippets.run(["buf", "generate", "--template", json.dumps(template)], variables, checkout)


def check_example(command, stack, variables, folder):
    def meets_the_lock():
        project = stack.create_project()
        printed = snippets.run(command, variables | {"TRACEWATCH_PROJECT": project}, folder)
        [monitor] = stack.api.get(f"/projects/{project}/monitors").json()["monitors"]
        assert f"Created monitor {monitor['id']}" in printed
        assert "Started run" in printed
        assert "Traces in the last day: 1\n" in printed
        return "ABORTED" in printed

    # The first run may end before the second is asked for.
    eventually(meets_the_lock)


def test_the_python_example_runs_on_generated_stubs(stack, project, checkout):
    variables = snippets.reader_environment(stack, project)
    generate("python", checkout, variables)
    # -S leaves out the editable install, whose own stubs would hide the generated ones.
    variables["PYTHONPATH"] = os.pathsep.join(["gen", *site.getsitepackages()])
    command = [sys.executable, "-S", "example.py"]
    check_example(command, stack, variables, checkout / "examples" / "python")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js 20 or later, with npm")
def test_the_typescript_example_runs_on_generated_stubs(stack, project, checkout):
    folder = checkout / "examples" / "typescript"
    install = ["npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    installed = subprocess.run(install, cwd=folder, capture_output=True, text=True, check=False)
    if installed.returncode:
        pytest.skip(f"needs the example's npm packages: {installed.stderr[:300]}")
    variables = snippets.reader_environment(stack, project)
    generate("typescript", checkout, variables)
    snippets.run(["npm", "run", "check"], variables, folder)
    check_example(["npm", "start"], stack, variables, folder)


def api_snippets(program):
    return [block for block in snippets.code_blocks("api.md", "sh") if block.startswith(program)]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_works_by_reflection(stack, tmp_path):
    shop = shared_shop(stack)
    blocks = [
        block.replace("127.0.0.1:50051", stack.address("monitors"))
        for block in api_snippets("grpcurl")
    ]
    variables = snippets.reader_environment(stack, shop.project_id)
    printed = snippets.run_shell(blocks, variables, tmp_path)
    assert "tracewatch.monitors.v1.MonitorService\n" in printed
    assert shop.signal_id in printed


def test_the_rest_snippets_of_the_docs_run(stack, project, tmp_path):
    variables = snippets.reader_environment(stack, project)
    printed = snippets.run_shell(api_snippets("curl"), variables, tmp_path)
    assert '{"trace_id":"order-1843"}' in printed
    assert f'"scope":"ingest","project_id":"{project}"' in printed
