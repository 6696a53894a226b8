"""Commands that meet a daemon as it stops. An approval is often what lets a run end."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import sqlite3
import time
from pathlib import Path

import pytest

from harness.monitoring import locked_log
from harness.programs import DNSMOAT, dnsmoat
from harness.terminal import Terminal
from harness.waiting import PATIENCE, wait_for
from test_ask import NAME, PROMPT, waiting

APPROVE = "approve", "a.example", "--all"
every_change = pytest.mark.parametrize(
    "change, listing", [(APPROVE, ["grants"]),
                        (("agent", "add", "builder", "127.0.0.7"), ["agent", "list"])],
    ids=["approve", "agent add"])
every_run = pytest.mark.parametrize("name", ["run", "builder"])


@pytest.fixture
def daemon(proxy, disk):
    return proxy(start=False).start(env=disk.env)


@pytest.fixture
def order(daemon, spawn):
    """order(WORD...) starts a command for the daemon."""
    return lambda *words: spawn(DNSMOAT, *words, "--state", daemon.state)


@pytest.fixture
def stop_in_change(daemon, order, own):
    """For use with the disk held. Gives the stopping daemon's process and the waiting command."""
    def stop(change=APPROVE, listing=("grants",)):
        client = order(*change)
        wait_for(lambda: daemon.cli_json(*listing), "the change to be in force")
        process, daemon.process = own(daemon.process), None
        process.popen.terminate()
        wait_for(lambda: not (daemon.state / "control.sock").exists(), "the socket to go")
        return process, client
    return stop


def start_run(world, disk, name, script, *flags):
    """Only its daemon has the slow disk."""
    return world.spawn(*(f"{key}={value}" for key, value in disk.env.items()), world.program, "run",
                       *([] if name == "run" else ["--name", name]), *flags,
                       "env", "-u", "LD_PRELOAD", "sh", "-c", script)


def waiting_run(world, disk, name, *flags):
    job = start_run(world, disk, name, f"curl -fsS {NAME}/hello", "--ask", *flags)
    waiting(world)
    return job


def wait_until_stopping(world):
    wait_for(lambda: not list(world.state.rglob("control.sock")), "the run to be stopping")


@every_run
def test_the_approval_that_ends_a_run_is_done(world, disk, name):
    job = waiting_run(world, disk, name)
    with disk.held():
        client = world.spawn(world.program, "approve", NAME, "--agent", name)
        wait_until_stopping(world)
    assert client.wait() == 0 and client.output.startswith(f"approved {NAME} for {name}")
    assert "dnsmoat:" not in client.output
    assert job.wait() == 0 and NAME in world.cli("grants").stdout


@every_run
@pytest.mark.parametrize("once", [[], ["--once"]], ids=["watching", "once"])
def test_review_keeps_the_approval_that_ends_a_run(world, disk, name, once):
    world.user("touch", "kept.rules")
    job = waiting_run(world, disk, name, "--rules", "kept.rules")
    terminal = world.own(Terminal(*world.as_user, world.program, "review", "--keep", "kept.rules",
                                  *once))
    terminal.expect(PROMPT)
    with disk.held():
        terminal.press("k")
        wait_until_stopping(world)
    assert f"approved {NAME}" in terminal.expect("that run has ended")
    if not once:
        terminal.expect("watching")
        terminal.press("q")
    terminal.expect("1 approved")
    assert terminal.wait() == 0 and job.wait() == 0
    assert (world.home / "kept.rules").read_text() == f"allow {NAME}\n"


def test_a_revocation_that_a_stopping_run_is_slow_to_store_is_not_called_needless(world, disk):
    job = start_run(world, disk, "builder", "echo up; until [ -e end ]; do sleep 0.05; done")
    job.wait_for_output("up\n")
    world.cli("approve", NAME, "--agent", "builder")
    with disk.held():
        client = world.spawn(world.program, "revoke", NAME, "--agent", "builder")
        wait_for(lambda: NAME not in world.cli("grants").stdout, "the revocation to be in force")
        (world.home / "end").touch()
        assert client.wait() == 3 and "it may still do what was asked" in client.output
    assert job.wait() == 0 and NAME not in world.cli("grants").stdout


def test_a_revocation_that_a_stopping_run_loses_is_given_again(world, disk):
    job = start_run(world, disk, "builder", "echo up; until [ -e end ]; do sleep 0.05; done")
    job.wait_for_output("up\n")
    world.cli("approve", NAME, "--agent", "builder")
    with disk.held(then_fail=True):
        client = world.spawn(world.program, "revoke", NAME, "--agent", "builder")
        wait_for(lambda: NAME not in world.cli("grants").stdout, "the revocation to be in force")
        (world.home / "end").touch()
        wait_until_stopping(world)
    client.wait()
    assert "not stored" not in client.output
    job.wait()
    assert NAME not in world.cli("grants").stdout


def test_a_parent_that_hangs_as_it_stops_does_not_keep_a_revocation_from_runs(world, disk):
    job = world.background("echo up; sleep 600", "--name", "builder")
    job.wait_for_output("up\n")
    world.cli("approve", NAME, "--agent", "builder")
    parent = start_run(world, disk, "run", "echo up; until [ -e end ]; do sleep 0.05; done")
    parent.wait_for_output("up\n")
    with disk.held():
        (world.home / "end").touch()
        wait_for(lambda: not (world.state / "control.sock").exists(), "the parent to be stopping")
        client = world.spawn(world.program, "revoke", NAME)
        assert client.wait() == 3 and f"revoked {NAME} for builder" in client.output
        assert "nothing was changed in it" in client.output
    assert parent.wait() == 0


def test_revoke_passes_over_a_run_that_is_pruned_meanwhile(world):
    world.shell("true", "--name", "old")
    world.cli("approve", NAME, "--all")
    folder = world.state / "named-runs/old"
    with open(folder / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        client = world.spawn(world.program, "revoke", NAME)

        def is_at_the_lock():
            with contextlib.suppress(FileNotFoundError):
                return lock.name in map(os.readlink, Path(f"/proc/{client.pid}/fd").iterdir())
        wait_for(is_at_the_lock, "revoke to reach the run")
        shutil.rmtree(folder)
    assert client.wait() == 0 and client.output == f"revoked {NAME} for all agents\n"


def test_revoke_leaves_the_lock_of_another_program_as_it_is(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as other:
        other.execute("CREATE TABLE theirs (value)")
    (tmp_path / "lock").write_text("1234")
    assert "not a dnsmoat" in dnsmoat("revoke", NAME, "--state", tmp_path, status=3).stderr
    assert (tmp_path / "lock").read_text() == "1234"


@every_change
def test_a_change_that_the_last_write_stores_is_done(daemon, disk, stop_in_change, change, listing):
    with disk.held():
        process, client = stop_in_change(change, listing)
    assert client.wait() == 0 and "dnsmoat:" not in client.output and process.wait() == 0
    assert len(daemon.start().cli_json(*listing)) == 1


@every_change
def test_a_change_that_the_last_write_loses_says_so(disk, stop_in_change, change, listing):
    with disk.held(then_fail=True):
        _, client = stop_in_change(change, listing)
    assert client.wait() == 3 and "not stored" in client.output
    assert "the daemon is stopping: " in client.output and "I/O error" in client.output


@every_change
def test_a_kill_in_the_last_write_leaves_the_outcome_open(disk, stop_in_change, change, listing):
    with disk.held():
        process, client = stop_in_change(change, listing)
        process.popen.kill()
        assert client.wait() == 3 and "without a reply" in client.output


def test_a_row_that_the_last_write_cannot_audit_is_not_promised(daemon, disk, stop_in_change):
    with locked_log(daemon):
        with disk.held():
            process, client = stop_in_change()
        assert client.wait() == 0 and "the audit trail may never have this" in client.output
    assert process.wait() == 0


def test_revoke_waits_for_an_approval_that_is_being_stored(daemon, disk, order, stop_in_change):
    with disk.held():
        process, approval = stop_in_change()
        revocation = order("revoke", "a.example")
        time.sleep(0.5)
        assert revocation.running
    assert approval.wait() == 0 and revocation.wait() == 0 and process.wait() == 0
    assert daemon.cli_json("grants") == []


@pytest.mark.parametrize("accepted", [True, False], ids=["accepted", "in the backlog"])
def test_a_client_that_was_not_read_is_told(daemon, own, accepted):
    # More than a turn of the loop accepts, so that the signal finds some in the backlog.
    clients = [own(socket.socket(socket.AF_UNIX)) for _ in range(1 if accepted else 60)]
    if not accepted:
        daemon.send_signal(signal.SIGSTOP)
    for client in clients:
        client.settimeout(PATIENCE)
        client.connect(str(daemon.state / "control.sock"))
    if accepted:
        daemon.cli("status")
    daemon.send_signal(signal.SIGTERM)
    daemon.send_signal(signal.SIGCONT)
    for client in clients:
        assert json.loads(client.makefile().read()) == {
            "result": "failed", "message": "the daemon is stopping, and did not take the request"}
    process, daemon.process = own(daemon.process), None
    assert process.wait() == 0


@pytest.mark.parametrize("command, status, words", [(APPROVE, 0, "stored with no daemon"),
                                                    (["status"], 3, "no daemon is running")],
                         ids=["approve", "status"])
def test_a_command_that_is_turned_away_goes_on_without_the_daemon(daemon, order, command, status,
                                                                  words):
    path = str(daemon.state / "control.sock")
    with socket.socket(socket.AF_UNIX) as unread, socket.socket(socket.AF_UNIX) as stand_in:
        unread.connect(path)
        daemon.stop()
        stand_in.settimeout(PATIENCE)
        stand_in.bind(path)
        stand_in.listen()
        client = order(*command)
        with stand_in.accept()[0] as connection:
            stand_in.close()
            connection.sendall(unread.recv(1000))
    assert client.wait() == status and words in client.output
