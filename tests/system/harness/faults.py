"""What the tests of faults share: many queries at once, and the sums that must hold afterwards."""

import contextlib
import functools
import glob
import re
import sqlite3
import struct
from pathlib import Path

import pytest

from .programs import DNSMOAT, DNSMOAT_LOG, json_lines, run, tool
from .waiting import PATIENCE

MIB = 1 << 20
# So few that no socket's buffer overflows, and every query that is sent is received.
WINDOW = 50
REFUSED = 5


@functools.lru_cache(maxsize=None)
def is_sanitized():
    return b"__asan_init" in DNSMOAT.read_bytes()


def plain_query(name):
    """For an A record; many times as quick to make as with dnspython."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


def name_and_rcode(reply):
    labels, at = [], 12
    while reply[at]:
        labels.append(reply[at + 1:at + 1 + reply[at]].decode())
        at += 1 + reply[at]
    return ".".join(labels), reply[3] & 15


def ask_many(daemon, names, **route):
    """Every one must get a reply. Returns the rcodes, as numbers."""
    rcodes = []
    with daemon.connect(**route) as client:
        for first in range(0, len(names), WINDOW):
            window = names[first:first + WINDOW]
            for name in window:
                client.send(plain_query(name))
            rcodes += [client.receive_wire()[3] & 15 for _ in window]
    return rcodes


def long_names(count, tag="a"):
    """Some 14,000 of these fill the ring."""
    return [f"{tag}{number}.{'.'.join(['x' * 60] * 3)}.unlisted.test" for number in range(count)]


def totals(daemon):
    [summary] = json_lines(run(*daemon.namespace.prefix, DNSMOAT_LOG, "summary", daemon.state,
                               "--json"))
    return summary


def accounted(daemon):
    summary = totals(daemon)
    return summary["queries"] + summary["unlogged"]


def status(daemon, kind="daemon"):
    return next(line for line in daemon.cli_json("status", status=None) if line["kind"] == kind)


def column(database, statement):
    with contextlib.closing(sqlite3.connect(database, timeout=PATIENCE)) as connection:
        return [row[0] for row in connection.execute(statement)]


def process_status(path):
    """The fields of a process or thread, given its folder under /proc."""
    return dict(re.findall(r"^(\w+):\s*(.*)$", (Path(path) / "status").read_text(), re.M))


def peak_memory(daemon):
    """In MiB. Under the sanitizers, whose own memory would swamp it, 0."""
    peak = int(process_status(f"/proc/{daemon.process.pid}")["VmHWM"].split()[0]) / 1024
    return 0 if is_sanitized() else peak


def figures(**values):
    """Shown by `pytest -rP`, for docs/reliability.md."""
    print("figures:", values)


def faketime_library():
    found = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not found:
        pytest.skip("needs libfaketime")
    return found[0]


class SlowDisk:
    """`env` is for the daemon, whose syncs then take as long as `set` says."""

    def __init__(self, folder):
        self._file, self._held, self._broken = folder / "delay", folder / "held", folder / "broken"
        run(tool("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", folder / "slow_sync.so",
            Path(__file__).parent.parent / "stubs/slow_sync.c", "-ldl")
        self.env = {"LD_PRELOAD": str(folder / "slow_sync.so"), "SLOW_SYNC": str(self._file),
                    "HELD_SYNC": str(self._held), "BROKEN_SYNC": str(self._broken),
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set(self, milliseconds):
        self._file.write_bytes(bytes(milliseconds))

    @contextlib.contextmanager
    def held(self, then_fail=False):
        """No sync ends inside this."""
        self._held.touch()
        try:
            yield
        finally:
            if then_fail:
                self._broken.touch()
            self._held.unlink()


def bad_network(upstream, kind):
    """A script for an upstream that works, but only for some queries."""
    def refuse_edns(packet):
        reply = packet.reply(rcode="FORMERR")
        reply.use_edns(False)
        return reply
    is_affected, instead = {
        "formerr-to-edns": (lambda packet: packet.message.edns >= 0, refuse_edns),
        "drops-edns": (lambda packet: packet.message.edns >= 0, lambda packet: None),
        "loses-udp": (lambda packet: not packet.tcp, lambda packet: None),
        "drops-aaaa": (lambda packet: packet.type == "AAAA", lambda packet: None),
    }[kind]
    return lambda packet: instead(packet) if is_affected(packet) else upstream.answer(packet)
