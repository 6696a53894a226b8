"""Commands that meet a daemon as it stops. An approval is often what lets a run end."""

import contextlib
import signal
import socket
import sqlite3

import pytest

from harness.faults import SlowDisk
from harness.programs import DNSMOAT
from harness.terminal import Terminal
from harness.waiting import PATIENCE, wait_for
from test_ask import NAME, PROMPT, waiting

CHANGES = [(["approve", "a.example", "--all"], ["grants"], "a.example"),
           (["agent", "add", "builder", "127.0.0.7"], ["agent", "list"], "builder")]


@pytest.fixture
def disk(new_folder):
    return SlowDisk(new_folder())


def slow_job(world, disk, *flags):
    """A run that waits for a person, and then ends before their approval has been synced."""
    job = world.spawn(*(f"{key}={value}" for key, value in disk.env.items()), world.program, "run",
                      "--ask", *flags, "env", "-u", "LD_PRELOAD", "curl", "-fsS", f"{NAME}/hello")
    waiting(world)
    disk.set(700)
    return job


def drop_unread(daemon, spawn, *command, removes_socket=True):
    """Stands in for a daemon that ends between accepting this command and reading it."""
    daemon.stop()
    path = daemon.state / "control.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        listener.bind(str(path))
        listener.listen()
        client = spawn(DNSMOAT, *command, "--state", daemon.state)
        with listener.accept()[0]:
            if removes_socket:
                path.unlink()
    return client


def test_the_approval_that_ends_a_run_is_done(world, disk):
    job = slow_job(world, disk)
    result = world.cli("approve", NAME, "--agent", "run")
    disk.set(0)
    assert f"approved {NAME}" in result.stdout and result.stderr == ""
    assert job.wait() == 0 and NAME in world.cli("grants").stdout


@pytest.mark.parametrize("flags", [[], ["--name", "builder"]], ids=["unnamed", "named"])
def test_review_keeps_the_approval_that_ends_a_run(world, disk, flags):
    world.user("touch", "kept.rules")
    job = slow_job(world, disk, "--rules", "kept.rules", *flags)
    terminal = world.own(Terminal(*world.as_user, world.program, "review", "--keep", "kept.rules"))
    terminal.expect(PROMPT)
    terminal.press("k")
    shown = terminal.expect("watching")
    disk.set(0)
    terminal.press("q")
    assert f"approved {NAME}" in shown and terminal.wait() == 0 and job.wait() == 0
    assert (world.home / "kept.rules").read_text() == f"allow {NAME}\n"


@pytest.mark.parametrize("change, listing, word", CHANGES, ids=["approve", "agent add"])
def test_a_change_that_the_last_write_stores_is_done(proxy, spawn, disk, change, listing, word):
    daemon = proxy(start=False).start(env=disk.env)
    disk.set(700)
    client = spawn(DNSMOAT, *change, "--state", daemon.state)
    wait_for(lambda: word in daemon.cli(*listing).stdout, "the change to be in force")
    daemon.stop()
    assert client.wait() == 0 and "dnsmoat:" not in client.output, client.output
    assert word in daemon.start().cli(*listing).stdout


@pytest.mark.parametrize("change, listing, word", CHANGES, ids=["approve", "agent add"])
def test_a_change_that_the_last_write_loses_says_so(proxy, spawn, change, listing, word):
    daemon = proxy()
    with contextlib.closing(sqlite3.connect(daemon.state / "state.db", timeout=PATIENCE)) as state:
        state.execute("BEGIN IMMEDIATE")
        client = spawn(DNSMOAT, *change, "--state", daemon.state)
        wait_for(lambda: word in daemon.cli(*listing).stdout, "the change to be in force")
        assert "cannot store the last changes" in daemon.stop()
        assert client.wait() == 3
    assert "not stored" in client.output and "locked" in client.output
    assert word not in daemon.start().cli(*listing).stdout


def test_an_unread_client_is_dropped_only_after_the_socket_has_gone(proxy):
    daemon = proxy()
    path = daemon.state / "control.sock"
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect(str(path))
        daemon.cli("status")
        daemon.send_signal(signal.SIGTERM)
        assert client.recv(1) == b"" and not path.exists()
    process, daemon.process = daemon.process, None
    with contextlib.closing(process):
        assert process.wait() == 0


def test_a_ruling_that_the_daemon_never_read_is_stored_without_it(proxy, spawn):
    daemon = proxy()
    client = drop_unread(daemon, spawn, "approve", "a.example", "--all")
    assert client.wait() == 0 and "stored with no daemon" in client.output
    assert "a.example" in daemon.start().cli("grants").stdout


@pytest.mark.parametrize("removes_socket, words", [(True, "no daemon is running"),
                                                   (False, "without a reply")],
                         ids=["stopped", "killed"])
def test_a_daemon_that_stopped_is_told_from_one_that_died(proxy, spawn, removes_socket, words):
    client = drop_unread(proxy(), spawn, "status", removes_socket=removes_socket)
    assert client.wait() == 3 and words in client.output
