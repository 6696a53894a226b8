"""What a daemon tells people: stored alerts, events for a hook, and metrics."""

import contextlib
import hashlib
import http.client
import json
import sqlite3

from .waiting import PATIENCE, wait_for


def secret(number, domain="evil.example"):
    """A name that carries 30 random bytes as hex."""
    return f"{hashlib.sha256(str(number).encode()).hexdigest()[:60]}.{domain}"


def alerts(daemon, kind=None):
    with contextlib.closing(sqlite3.connect(f"file:{daemon.state}/log.db?mode=ro", uri=True,
                                            timeout=PATIENCE)) as log:
        log.row_factory = sqlite3.Row
        rows = log.execute("SELECT * FROM alert_log ORDER BY id").fetchall()
    return [dict(row) for row in rows if kind in (None, row["kind"])]


def final_alerts(daemon, kind=None):
    """Stops the daemon, so that no alert is still on its way."""
    daemon.stop()
    return alerts(daemon, kind)


@contextlib.contextmanager
def locked_log(daemon):
    with contextlib.closing(sqlite3.connect(daemon.state / "log.db", timeout=PATIENCE)) as log:
        log.execute("BEGIN IMMEDIATE")
        yield


class Hook:
    """An on-event program that keeps its events, and then runs the shell command `then`."""

    def __init__(self, folder, then=""):
        self._file = folder / "events"
        self._file.touch()
        program = folder / "hook"
        program.write_text(f"#!/bin/sh\ncat >>{self._file}\n{then}\n")
        program.chmod(0o755)
        self.line = f"on-event {program}"

    def events(self, **fields):
        events = [json.loads(line) for line in self._file.read_text().split("\n")[:-1]]
        return [event for event in events if fields.items() <= event.items()]

    def wait_for(self, **fields):
        return wait_for(lambda: self.events(**fields), f"an event with {fields}")[0]


class Scraper:
    def __init__(self, port):
        self.port = port
        self.line = f"metrics 127.0.0.1:{port}"

    def get(self, path):
        """The status and the body."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port,
                                                           timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def series(self):
        """Values by name and labels, without the prefix: 'queries_total{verdict="held"}'."""
        lines = [line for line in self.get("/metrics")[1].splitlines() if line[0] != "#"]
        return {name.removeprefix("dnsmoat_"): float(value)
                for name, value in (line.rsplit(" ", 1) for line in lines)}

    def wait_for(self, name, value):
        wait_for(lambda: self.series()[name] == value, f"{name} to be {value}")
