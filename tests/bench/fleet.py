"""The figures of docs/fleet.md. Needs clickhouse-server. From the top of a built tree:

    PYTHONPATH=tests/system python3 tests/bench/fleet.py
"""

import contextlib
import random
import re
import tempfile
import time
from pathlib import Path

from harness.clickhouse import ClickHouse
from harness.client import question
from harness.daemon import Daemon
from harness.ports import Ports
from harness.programs import DNSMOAT_LOG, run
from harness.upstream import Upstream

AGENTS, QUERIES, EXACT = 100, 300_000, 200
WORDS = "api cdn files auth static git mirror docs registry pkg img status".split()
CHANCE = random.Random(1)


def names(count, ending):
    return [f"{CHANCE.choice(WORDS)}.{CHANCE.choice(WORDS)}{number}.{ending}"
            for number in range(count)]


def private_memory(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


def send_traffic(daemon, exact):
    """Nine lookups in ten are of exact names and the rest unlisted, each A and AAAA, by Zipf."""
    pool = exact + names(2000, "test")
    weights = [9 / rank for rank in range(1, EXACT + 1)] + [0.72 / rank for rank in range(1, 2001)]
    packets = [[question(name, rdtype).to_wire() for rdtype in ("A", "AAAA")] for name in pool]
    clients = [daemon.connect(source=f"127.1.0.{number + 1}").socket for number in range(AGENTS)]
    for _ in range(QUERIES // 50):
        asking = CHANCE.choices(clients, k=25)
        for client, pair in zip(asking, CHANCE.choices(packets, weights, k=25)):
            for packet in pair:
                client.send(packet)
        for client in asking * 2:
            client.recv(4096)


def measure_refreshes(daemon, upstream, period):
    upstream.wait_for(count=2 * EXACT)
    first = len(upstream.asked())
    time.sleep(4 * period)
    packets = upstream.asked()[first:]
    size = sum(len(each.wire) + len(upstream.answer(each).to_wire()) for each in packets)
    print(f"refresh: {len(packets) / 4 / EXACT:.2f} queries a name a period, "
          f"{size / len(packets):.0f} DNS bytes with the reply")


def measure_shipping(daemon, server):
    server.load("schema.sql")
    began = time.monotonic()
    used = run("bash", "-c", 'time "$@"', "-", DNSMOAT_LOG, "ship", daemon.state, "--to",
               server.url, env={"TIMEFORMAT": "%U %S"}).stderr.split()
    print(f"ship: {QUERIES / (time.monotonic() - began):.0f} rows a second, "
          f"{QUERIES / sum(map(float, used)):.0f} a CPU second of the shipper")
    server.run("OPTIMIZE TABLE dnsmoat.queries FINAL")
    [parts] = server.run("SELECT sum(bytes_on_disk) / sum(rows) AS size FROM system.parts"
                         " WHERE active AND table = 'queries'")
    print(f"ClickHouse: {parts['size']:.1f} bytes a row")


def main(stack):
    def own(thing):
        return stack.enter_context(contextlib.closing(thing))

    def folder():
        return Path(stack.enter_context(tempfile.TemporaryDirectory()))

    port = own(Ports()).take
    exact = names(EXACT, "example")
    upstream = own(Upstream(port()))
    upstream.set(*(f"{name} 1 A 192.0.2.{number + 1}" for number, name in enumerate(exact)),
                 *(f"{name} 1 AAAA 2001:db8::{number + 1}" for number, name in enumerate(exact)))
    daemon = own(Daemon(folder(), port()))
    daemon.configure(f"upstream outside {upstream.start().endpoint}", "refresh-floor 4s", *exact)
    measure_refreshes(daemon.start(), upstream, 4)
    idle = private_memory(daemon)
    send_traffic(daemon, exact)
    print(f"memory: {idle / 2**20:.1f} MiB idle, "
          f"{(private_memory(daemon) - idle) / AGENTS / 1024:.1f} KiB more an agent")
    daemon.stop()
    print(f"SQLite: {(daemon.state / 'log.db').stat().st_size / QUERIES:.1f} bytes a row")
    measure_shipping(daemon, own(ClickHouse(folder(), port(), port())).start())


if __name__ == "__main__":
    with contextlib.ExitStack() as cleanup:
        main(cleanup)
