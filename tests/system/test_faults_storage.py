"""A state folder that is full, locked, damaged, taken, or from a newer release."""

import contextlib
import os
import random
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from harness.faults import (MIB, WINDOW, accounted, ask_many, column, figures, long_names,
                            peak_memory, status, totals)
from harness.monitoring import alerts, locked_log
from harness.samples import OUTSIDE
from harness.waiting import PATIENCE, wait_for

RULES = "allow *.example.test", "allow exact.test", "quarantine off", "rate-limit off"
RINGFUL = 20000
MEMORY_MIB = 32


@pytest.fixture
def upstream(new_upstream):
    return new_upstream(f"*.test A {OUTSIDE}")


def wait_until_drained(daemon):
    wait_for(lambda: (now := status(daemon))["log_lag"] == 0 and not now["log_failure"],
             "the log to be written again")


def check_outage(daemon, upstream):
    """With the log unwritable: all is answered, nothing new leaves, and the sums hold."""
    ask_many(daemon, long_names(RINGFUL))
    assert daemon.resolve("exact.test", source="127.0.0.2") == [OUTSIDE]
    assert daemon.resolve("api.example.test", source="127.0.0.2") == "SERVFAIL"
    assert upstream.names() == {"exact.test"}
    assert status(daemon)["log_failure"]
    summary = totals(daemon)
    assert summary["unlogged"] > 0 and summary["queries"] + summary["unlogged"] == RINGFUL + 2
    assert peak_memory(daemon) < MEMORY_MIB
    figures(rows=summary["queries"], counted=summary["unlogged"], memory=peak_memory(daemon))


def check_recovery(daemon):
    wait_until_drained(daemon)
    assert accounted(daemon) == RINGFUL + 2
    daemon.wait_for_answer("www.example.test", [OUTSIDE], source="127.0.0.2")


@pytest.fixture
def small_disk(serve, new_namespace, new_upstream):
    """A daemon, not yet started, whose state folder is a 24 MiB tmpfs; and its upstream."""
    namespace = new_namespace()
    upstream = new_upstream(f"*.test A {OUTSIDE}", namespace=namespace)
    daemon = serve(f"upstream outside {upstream.endpoint}", *RULES, namespace=namespace,
                   start=False)
    daemon.state.mkdir()
    namespace.run("mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "none", daemon.state)
    return daemon, upstream


def fill_disk(daemon, mode="wb"):
    filler = Path(f"/proc/{daemon.namespace.pid}/root{daemon.state}/filler")
    with pytest.raises(OSError, match="No space"), open(filler, mode, 0) as file:
        for _ in range(32):
            file.write(bytes(MIB))
    return filler


@pytest.mark.parametrize("then", ["nothing", "kill", "stop"])
def test_full_disk(small_disk, then):
    daemon, upstream = small_disk
    daemon.start()
    filler = fill_disk(daemon)
    check_outage(daemon, upstream)
    if then != "nothing":
        daemon.restart(kill=then == "kill")
        assert accounted(daemon) == RINGFUL + 2
    filler.unlink()
    check_recovery(daemon)


def test_a_quarantine_holds_on_a_full_disk_and_is_stored_later(small_disk):
    daemon = small_disk[0].start()
    filler = fill_disk(daemon)
    daemon.cli("quarantine", "127.0.0.2", status=None)
    assert daemon.resolve("exact.test", source="127.0.0.2") == "NXDOMAIN"
    filler.unlink()
    wait_for(lambda: not status(daemon)["state_failure"], "the state to be stored")
    daemon.restart(kill=True)
    assert daemon.resolve("exact.test", source="127.0.0.2") == "NXDOMAIN"


def test_a_first_start_on_a_full_disk_says_so_and_loses_nothing(small_disk):
    daemon, _ = small_disk
    filler = fill_disk(daemon)
    assert "No space left" in daemon.cli("serve", status=3).stderr
    filler.unlink()
    assert daemon.start().resolve("api.example.test") == [OUTSIDE]


def test_a_log_keeps_to_the_little_that_other_files_leave(small_disk):
    daemon = small_disk[0]
    daemon.namespace.run("mount", "-o", "remount,size=256m", daemon.state)
    daemon.namespace.run("fallocate", "-l", "236M", daemon.state / "other")
    daemon.start()
    for tag in "abc":
        ask_many(daemon, long_names(RINGFUL, tag))
    assert daemon.resolve("api.example.test", source="127.0.0.2") == [OUTSIDE]
    wait_until_drained(daemon)
    assert (status(daemon)["log_written"], status(daemon)["log_lost"]) == (3 * RINGFUL + 1, 0)


def test_a_log_that_fills_its_volume_prunes_and_goes_on(small_disk):
    daemon = small_disk[0].start()
    for tag in "abcde":
        ask_many(daemon, long_names(RINGFUL, tag))
    assert daemon.resolve("api.example.test", source="127.0.0.2") == [OUTSIDE]
    wait_until_drained(daemon)
    now = status(daemon)
    assert (now["log_written"], now["log_lost"]) == (5 * RINGFUL + 1, 0)
    assert "THE LOG'S VOLUME IS FULL" in daemon.cli("status", status=None).stdout
    kept = totals(daemon)["queries"]
    assert RINGFUL < kept < 5 * RINGFUL

    # Whoever takes all the room that is left gets little more out of the log.
    for _ in range(8):
        fill_disk(daemon, "ab")
        ask_many(daemon, long_names(WINDOW))
        time.sleep(0.1)
    assert totals(daemon)["queries"] > kept * 0.8


def test_new_names_work_with_syncs_of_400_ms(proxy, disk):
    daemon = proxy(*RULES, start=False).start(env=disk.env)
    disk.set(400)
    assert [daemon.resolve(f"h{number}.example.test") for number in range(6)] == [[OUTSIDE]] * 6
    assert not status(daemon)["slow_disk"]
    disk.set(0)


def test_a_disk_that_is_too_slow_is_named_as_the_cause(proxy, upstream, disk):
    daemon = proxy(*RULES, start=False).start(env=disk.env)
    assert daemon.resolve("www.example.test") == [OUTSIDE]
    disk.set(5500)
    assert daemon.resolve("api.example.test") == "SERVFAIL"
    disk.set(0)
    assert "THE DISK IS TOO SLOW: storing a payment" in daemon.cli("status", status=None).stdout
    wait_for(lambda: alerts(daemon, "slow-disk"), "an alert")
    assert not upstream.asked("api.example.test")


@pytest.mark.parametrize("size", [0, 5000, 230000])
def test_a_ring_that_is_cut_while_in_use_is_mended_and_its_loss_counted(proxy, size):
    daemon = proxy(*RULES)
    with locked_log(daemon):
        ask_many(daemon, long_names(100))
        for ring in "ring", "ring-connections":
            os.truncate(daemon.state / ring, size)
        ask_many(daemon, long_names(100, "b"))
    daemon.process.wait_for_output("ring was cut")
    wait_until_drained(daemon)
    now = status(daemon)
    assert 0 < now["log_lost"] <= 100 and now["log_lost"] + now["log_written"] == 200
    with locked_log(daemon):
        ask_many(daemon, long_names(100, "c"))
        daemon.kill()
    assert accounted(daemon.start()) == 300
    assert not list(daemon.state.glob("*.damaged-*"))


def test_counts_in_a_ring_that_are_too_large_to_add_up_are_damage(proxy):
    daemon = proxy("rate-limit 1")
    with locked_log(daemon):
        for source in "127.0.0.2", "127.0.0.3":
            ask_many(daemon, long_names(20), source=source)
        daemon.kill()
    ring = bytearray((daemon.state / "ring").read_bytes())
    slots = list(re.finditer(rb"127\.0\.0\.[23]\0{55}", ring))
    for slot in slots:
        ring[slot.start() + 96:slot.start() + 104] = (2 ** 63 - 1).to_bytes(8, "little")
    (daemon.state / "ring").write_bytes(ring)
    assert len(slots) >= 2 and "damaged" in daemon.log("summary").stderr
    assert totals(daemon)["unlogged"] == 0


def test_a_damaged_row_in_a_ring_is_left_out_with_a_warning(proxy):
    daemon = proxy(*RULES)
    with locked_log(daemon):
        ask_many(daemon, long_names(5))
        daemon.kill()
    ring = daemon.state / "ring"
    ring.write_bytes(ring.read_bytes().replace(b"unlisted", b"\033[31mxyz", 1))
    result = daemon.log("export")
    assert "damaged" in result.stderr and "\033" not in result.stdout
    assert totals(daemon)["queries"] == 4


def test_locked_log(proxy, upstream):
    daemon = proxy(*RULES)
    with locked_log(daemon):
        check_outage(daemon, upstream)
    check_recovery(daemon)


def test_locked_state_opens_no_lease_and_the_log_goes_on(proxy, upstream, own):
    daemon = proxy(*RULES)
    state = own(sqlite3.connect(daemon.state / "state.db", timeout=PATIENCE))
    state.execute("BEGIN IMMEDIATE")
    assert daemon.resolve("api.example.test") == "SERVFAIL"
    ask_many(daemon, long_names(RINGFUL))
    assert upstream.names() == {"exact.test"} and totals(daemon)["queries"] == RINGFUL + 1
    state.rollback()
    daemon.wait_for_answer("www.example.test", [OUTSIDE])


def test_stalled_reader_cannot_grow_the_log_past_its_limit(proxy):
    daemon = proxy(*RULES, "log-limit 64MiB")
    with contextlib.closing(sqlite3.connect(daemon.state / "log.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM query_log")
        ask_many(daemon, long_names(RINGFUL))
        assert daemon.resolve("api.example.test", source="127.0.0.2") == [OUTSIDE]
        assert totals(daemon)["queries"] == RINGFUL + 1
        daemon.configure(*daemon.config.read_text().replace("64MiB", "4MiB").splitlines()[:-2])
        daemon.cli("reload")
        wait_for(lambda: status(daemon)["log_failure"] or not ask_many(daemon, ["a.test"]),
                 "the log to stop growing")
        size = (daemon.state / "log.db-wal").stat().st_size
        ask_many(daemon, long_names(RINGFUL, "b"))
        assert (daemon.state / "log.db-wal").stat().st_size < size + MIB
        assert daemon.resolve("exact.test", source="127.0.0.2") == [OUTSIDE]
        assert peak_memory(daemon) < MEMORY_MIB
        figures(memory=peak_memory(daemon))
    wait_until_drained(daemon)
    wait_for(lambda: sum(file.stat().st_size for file in daemon.state.glob("log.db*")) <= 4 * MIB,
             "the log to shrink")


def garble(path):
    path.write_bytes(random.Random(1).randbytes(path.stat().st_size))


def garble_inside(path):
    """The header stays, so that only reading on can tell."""
    whole = path.read_bytes()
    path.write_bytes(whole[:100] + random.Random(1).randbytes(len(whole) - 100))


DAMAGE = {
    "garbled": garble,
    "garbled-inside": garble_inside,
    "cut": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
}


@pytest.fixture
def used(proxy):
    """A stopped daemon: 127.0.0.1 has spent its budget, and 127.0.0.2 is in quarantine."""
    daemon = proxy(*RULES, "budget 16")
    assert "NXDOMAIN" in [daemon.resolve(f"host{number}.example.test") for number in range(9)]
    daemon.cli("quarantine", "127.0.0.2")
    daemon.stop()
    return daemon


def assert_nothing_gained(daemon, upstream):
    assert daemon.resolve("exact.test", source="127.0.0.2") == "NXDOMAIN"
    assert daemon.resolve("a-new-name.example.test") == "NXDOMAIN"
    assert not upstream.asked("a-new-name.example.test")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["ring", "log.db", "state.db"])
def test_damaged_file_is_set_aside_and_frees_nobody(used, upstream, file, damage):
    DAMAGE[damage](used.state / file)
    left = [path.read_bytes() for path in used.state.glob(file)]
    assert_nothing_gained(used.start(), upstream)
    assert status(used)["all_quarantined"] == (file == "state.db")
    if file == "state.db":
        used.cli("release", "--all")
    assert used.resolve("exact.test") == [OUTSIDE]
    assert used.resolve("another-name.example.test") == "NXDOMAIN"
    assert used.last_row()["verdict"] == "over-budget"
    used.stop()
    assert [path.read_bytes() for path in used.state.glob(f"{file}.damaged-*Z")] == left
    assert column(used.state / "log.db", "PRAGMA integrity_check") == ["ok"]


@pytest.mark.parametrize("deleted", ["state.db*", "*.db*", "[rs]*"])
def test_one_file_that_is_left_shows_that_the_state_is_lost(used, upstream, deleted):
    for path in used.state.glob(deleted):
        path.unlink()
    used.start().restart(kill=True)
    assert_nothing_gained(used, upstream)


def test_an_offline_command_does_not_hide_the_loss(used, upstream):
    (used.state / "state.db").unlink()
    used.cli("quarantine", "127.0.0.9")
    assert_nothing_gained(used.start(), upstream)


def test_state_deleted_while_serving_opens_no_lease_and_is_lost_at_the_next_start(proxy, upstream):
    daemon = proxy(*RULES)
    assert daemon.resolve("www.example.test") == [OUTSIDE]
    (daemon.state / "state.db").unlink()
    assert daemon.resolve("api.example.test") == "SERVFAIL"
    daemon.restart(kill=True)
    assert_nothing_gained(daemon, upstream)
    assert list(daemon.state.glob("state.db.damaged-*-wal"))


def test_an_empty_folder_is_a_fresh_start(used):
    shutil.rmtree(used.state)
    assert used.start().resolve("api.example.test", source="127.0.0.2") == [OUTSIDE]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_second_daemon_disturbs_nothing(proxy, serve):
    first, second = proxy(*RULES), serve(start=False)
    ask_many(first, ["a.test"] * 100)
    assert "another dnsmoat" in second.cli("serve", "--state", first.state, status=3).stderr
    assert first.resolve("api.example.test") == [OUTSIDE]
    assert status(first)["pid"] == first.process.pid and accounted(first) == 101


@pytest.mark.parametrize("file", ["ring", "log.db", "state.db"])
def test_newer_format_stops_the_start_and_nothing_is_changed(used, file):
    if file == "ring":
        with open(used.state / file, "r+b") as ring:
            ring.seek(8)
            ring.write((99).to_bytes(8, "little"))
    else:
        column(used.state / file, "PRAGMA user_version = 99")
    before = contents(used.state)
    assert f"{file} was written by a newer dnsmoat" in used.cli("serve", status=3).stderr
    assert contents(used.state) == before
