import os
import re
import signal
import socket
import stat
import subprocess
import time

import psutil
import pytest

from tests.support.ports import free_ports
from tests.support.stack import TRACEWATCH, Stack, environment
from tests.support.waiting import eventually
from tracewatch_cli.client import connect


def refusal(*arguments, **settings):
    """The one line with which a command gives up."""
    settings = {"port": (port := free_ports(4)), "grpc_port": port + 1} | settings
    ended = subprocess.run(
        [*TRACEWATCH, *arguments],
        env=environment(**settings),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.returncode, ended.stdout) == (1, "")
    (line,) = ended.stderr.splitlines()
    return line.removeprefix("tracewatch: ")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def first_start(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("up"), admin_key=None, service_key=None) as stack:
        yield stack


def test_the_first_start_makes_a_project_and_a_private_admin_key(first_start):
    key_file = first_start.data_dir / "admin.key"
    with connect(first_start.data_dir) as client:
        (project,) = client.call("GET", "/projects")["projects"]

    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert project["id"] in first_start.log
    assert key_file.read_text().strip() not in first_start.log


def test_the_printed_command_sends_a_first_trace(first_start):
    command = re.search(r"curl .*?}}'", first_start.log, re.DOTALL)[0]
    sent = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    assert '"trace_id"' in sent.stdout


def test_a_second_up_on_the_same_data_is_refused(first_start):
    assert refusal("up", data_dir=first_start.data_dir).startswith("Tracewatch is already running")


def test_a_part_that_dies_is_restarted(first_start):
    dead = first_start.part("monitors")
    dead.kill()
    eventually(lambda: "The monitors part ended with status -9" in first_start.log)
    first_start.wait_until_ready()
    assert first_start.part("monitors") != dead


def test_the_parts_end_with_a_killed_supervisor_and_a_new_admin_key_replaces_the_old(first_start):
    old_key = (first_start.data_dir / "admin.key").read_text().strip()
    parts = psutil.Process(first_start.process.pid).children()
    first_start.process.kill()
    first_start.process.wait()
    eventually(lambda: all(map(is_gone, parts)))

    first_start.settings["admin_key"] = "a-new-key"
    first_start.start()

    with first_start.client(old_key) as old, first_start.client("a-new-key") as new:
        assert old.get("/projects").status_code == 401
        assert len(new.get("/projects").json()["projects"]) == 1


def test_a_stop_is_clean_and_quiet(tmp_path):
    with Stack(tmp_path) as stack:
        parts = psutil.Process(stack.process.pid).children()
        welcome = stack.log
    assert len(parts) == 4
    assert (stack.process.returncode, stack.log) == (0, welcome)
    assert all(map(is_gone, parts))


def test_ctrl_c_stops_it_quietly_also_when_repeated_or_started_in_the_background(tmp_path):
    stack = Stack(tmp_path)
    stack.command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *TRACEWATCH]
    with stack:
        welcome = stack.log
        os.killpg(stack.process.pid, signal.SIGINT)
        time.sleep(0.01)
        stack.process.send_signal(signal.SIGINT)
        assert (stack.process.wait(60), stack.log) == (0, welcome)


@pytest.mark.parametrize("offset", [0, 3])
def test_a_taken_port_is_named(tmp_path, offset):
    port = free_ports(4)
    with socket.create_server(("127.0.0.1", port + offset)):
        line = refusal("up", data_dir=tmp_path, port=port, grpc_port=port + 1)
    assert line.startswith(f"Port {port + offset} is already in use")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("port", "http"),
        ("grpc_port", 65535),
        ("admin_key", "two words"),
        ("database_url", "mysql://"),
    ],
)
def test_a_bad_setting_is_named_and_not_echoed(tmp_path, setting, value):
    line = refusal("up", data_dir=tmp_path, **{setting: value})
    assert line.startswith(f"TRACEWATCH_{setting.upper()} is not valid")
    assert str(value) not in line


def test_a_database_that_is_down_is_one_line_without_its_password(tmp_path):
    url = f"postgresql://user:hunter2@127.0.0.1:{free_ports(1)}/db"
    line = refusal("up", data_dir=tmp_path, database_url=url)
    assert line.startswith("Cannot open the")
    assert "hunter2" not in line


def test_a_data_directory_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert refusal("up", data_dir=tmp_path / "file").startswith("Cannot use")


def test_a_service_does_not_run_without_a_service_key(tmp_path):
    assert refusal("serve", "monitors", data_dir=tmp_path).startswith("TRACEWATCH_SERVICE_KEY")
