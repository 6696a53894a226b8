"""What the tests of faults share: many queries at once, and the sums that must hold afterwards."""

import contextlib
import functools
import re
import sqlite3
import struct
from pathlib import Path

from .programs import DNSMOAT, DNSMOAT_LOG, json_lines, run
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
