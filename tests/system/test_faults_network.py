"""Too many connections, descriptors and addresses, and upstreams that misbehave."""

import contextlib
import ipaddress
import os
import random
import resource
import signal
import time

import dns.flags
import pytest
from harness.client import outcome, parse, question
from harness.faults import (REFUSED, WINDOW, accounted, ask_many, figures, is_sanitized,
                            peak_memory, plain_query, status, totals)
from harness.samples import OUTSIDE, noise

RULES = "allow *.example.test", "allow exact.test"
HONEST = "127.0.0.2"


@pytest.fixture
def upstream(new_upstream):
    return new_upstream(f"*.test A {OUTSIDE}")


@pytest.fixture
def many_descriptors():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 4096:
        pytest.skip("needs 4,096 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def address(number):
    return str(ipaddress.IPv4Address("127.1.0.0") + number)


def ask_honestly(daemon):
    """Two queries."""
    for tcp in False, True:
        assert daemon.resolve("exact.test", tcp=tcp, source=HONEST) == [OUTSIDE]


@pytest.mark.parametrize("agents, files", [(1, None), (2000, None), (2000, 1024)])
def test_2000_idle_and_slow_connections(proxy, own, many_descriptors, agents, files):
    daemon = proxy(*RULES, start=False)
    daemon.start(preexec_fn=files and (
        lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))))
    for number in range(2000):
        with contextlib.suppress(ConnectionError):
            client = own(daemon.connect(tcp=True, source=address(number % agents)))
            if number % 2:
                client.socket.sendall(b"\xff\xff" + bytes(30000))
        if number % 100 == 99:
            ask_honestly(daemon)
    assert daemon.resolve("api.example.test", tcp=True, source=HONEST) == [OUTSIDE]
    daemon.cli("reload")
    assert accounted(daemon) == 41 and peak_memory(daemon) < 40
    figures(descriptors=len(os.listdir(f"/proc/{daemon.process.pid}/fd")),
            memory=peak_memory(daemon))


def processor_seconds(daemon):
    with open(f"/proc/{daemon.process.pid}/stat") as file:
        return sum(map(int, file.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.skipif(is_sanitized(), reason="the sanitizers need descriptors of their own")
def test_no_descriptors_left(proxy, upstream, own):
    daemon = proxy(*RULES)
    assert daemon.resolve("exact.test") == [OUTSIDE]
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = own(daemon.connect(tcp=True))
    waiting.send(question("exact.test"))
    daemon.send_signal(signal.SIGHUP)
    daemon.process.wait_for_output(r"(?s)Too many open files.*the old policy stays")
    assert daemon.resolve("exact.test") == [OUTSIDE]
    assert daemon.resolve("api.example.test") == "SERVFAIL"
    before = processor_seconds(daemon)
    time.sleep(1)
    assert processor_seconds(daemon) - before < 0.2, "it spins on the listener"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    assert outcome(waiting.receive()) == [OUTSIDE]
    assert accounted(daemon) == 4
    daemon.wait_for_answer("api.example.test", [OUTSIDE])


def test_flood_from_100000_addresses(proxy, upstream):
    daemon = proxy(*RULES, "quarantine after=1 within=10m")
    sources = 20000 if is_sanitized() else 100000
    assert daemon.resolve("api.example.test", source=HONEST) == [OUTSIDE]
    honest = 1
    for first in range(0, sources, WINDOW):
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(daemon.connect(source=address(first + number)))
                       for number in range(WINDOW)]
            # Each earns a request, an alert and a quarantine.
            for number, client in enumerate(clients, first):
                client.send(plain_query(f"{noise(number)}.{noise(-number)}.example.test"))
            for client in clients:
                client.receive_wire()
        if first % 1000 == 0:
            ask_honestly(daemon)
            honest += 2
    assert daemon.resolve("www.example.test", source=HONEST) == [OUTSIDE]
    assert daemon.resolve("exact.test", source="127.0.0.3") == [OUTSIDE], "a newcomer"
    assert upstream.names() == {"exact.test", "api.example.test", "www.example.test"}
    memory = peak_memory(daemon)
    summary = totals(daemon)
    assert (summary["queries"], summary["unlogged"]) == (sources + honest + 2, 0)
    figures(honest=honest, memory=memory, quarantined=status(daemon)["quarantined"],
            with_status=peak_memory(daemon), processor=processor_seconds(daemon))
    assert memory < 128


def test_rows_and_counts_add_up_when_thousands_pass_the_rate_limit(proxy):
    daemon = proxy(*RULES, "rate-limit 2")
    rcodes = [rcode for number in range(2000)
              for rcode in ask_many(daemon, ["a.test"] * 6, source=address(number))]
    ask_honestly(daemon)
    daemon.kill()
    summary = totals(daemon)
    assert summary["rate_limited"] == rcodes.count(REFUSED) > 0
    assert summary["queries"] + summary["unlogged"] == len(rcodes) + 2


def with_wrong_id(packet):
    reply = packet.reply(f"{packet.name} A 192.0.2.66")
    reply.id ^= 1
    return reply


def rubbish(packet):
    chance = random.Random(1)
    header = packet.reply().to_wire()[:4]
    return [header + chance.randbytes(size) for size in range(0, 400, 40)]


def truncated_and_then_silent(packet):
    reply = packet.reply()
    reply.flags |= dns.flags.TC
    return None if packet.tcp else reply


TROUBLES = {
    "dead": None,
    "silent": lambda packet: None,
    "wrong-id": with_wrong_id,
    "rubbish": rubbish,
    "stalls-over-tcp": truncated_and_then_silent,
    "alias-loop": lambda packet: packet.reply(f"{packet.name} CNAME {packet.name}."),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_bad_upstream_gives_servfail_and_holds_up_nobody(proxy, upstream, trouble):
    daemon = proxy(*RULES)
    assert daemon.resolve("exact.test") == [OUTSIDE]
    if TROUBLES[trouble] is None:
        upstream.stop()
    upstream.script = TROUBLES[trouble]
    with daemon.connect() as client:
        for number in range(WINDOW):
            client.send(plain_query(f"host{number}.example.test"))
        started = time.monotonic()
        ask_honestly(daemon)
        replies = [client.receive_wire() for _ in range(WINDOW)]
        figures(seconds=round(time.monotonic() - started, 2), memory=peak_memory(daemon))
    assert {outcome(parse(reply)) for reply in replies} == {"SERVFAIL"}
    assert accounted(daemon) == WINDOW + 3


def test_slow_upstream_gives_servfail_and_its_late_answer_is_used(proxy, upstream):
    daemon = proxy("allow *.example.test types=A")
    told = []

    def answer_once_the_client_is_told(packet):
        deadline = time.monotonic() + 30
        while not told and time.monotonic() < deadline:
            time.sleep(0.01)
        return upstream.answer(packet)
    upstream.script = answer_once_the_client_is_told
    started = time.monotonic()
    told.append(daemon.resolve("api.example.test"))
    figures(seconds=round(time.monotonic() - started, 2))
    assert told == ["SERVFAIL"]
    daemon.wait_for_answer("api.example.test", [OUTSIDE])
