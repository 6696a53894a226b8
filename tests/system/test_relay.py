"""What the relay passes and refuses. The test holds both ends of each connection."""

import contextlib
import json
import os
import resource
import select
import signal
import socket
from pathlib import Path

import pytest

from harness.faults import process_status
from harness.monitoring import secret
from harness.programs import dnsmoat_log
from harness.relay import MODES, NEIGHBOUR, RELAY, descendants, ending
from harness.streams import (ACCESS_DENIED, BANNER, OK, carry, expect, hello, hello_with, offer,
                             receive, record, request, reset, rest, server_hello, server_name)
from harness.waiting import PATIENCE, wait_for
from harness.world import GOOD, GOOD6, OTHER

RULE = "allow good.example ports=22,80,443,8443"
RUNS = MODES[:2]
every_mode = pytest.mark.parametrize("mode", MODES)
# Where the two modes of `run` do not differ.
run_and_serve = pytest.mark.parametrize("mode", ["named", "serve"])

NAMELESS = [(443, hello(None)), (443, BANNER), (80, BANNER),
            (80, request(None, line="GET / HTTP/1.0")),
            (80, request("good.example:443", line="CONNECT good.example:443 HTTP/1.1")),
            (80, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")]


def pair(relays, mode, *lines, port=22, first=BANNER):
    """The relay, and the agent's and the server's end of one connection through it."""
    relay, server = relays.start(mode, RULE, *lines), relays.listen(port)
    return relay, relay.dial(port, first), server.accept(first)


def is_silent(udp):
    return not select.select([udp], [], [], 0)[0]


@every_mode
def test_a_connection_with_an_allowed_name_passes_and_is_logged(relays, mode):
    relay = relays.start(mode, RULE)
    for port, protocol, first, reply in [(443, "tls", hello("Good.Example"), server_hello()),
                                         (80, "http", request("GOOD.example:80"), OK),
                                         (8443, "tls", hello("good.example"), server_hello())]:
        server = relays.listen(port)
        with relay.dial(port, first) as near, server.accept(first) as far:
            carry(far, near, reply)
            [row] = wait_for(lambda: relay.rows(port=port, protocol=protocol), "the first record")
            assert (row["verdict"], row["duration"]) == ("allowed", None)
            client = near.getsockname()[0]
        ended = relay.ended(port=port, agent=relay.agent, name="good.example", address=GOOD,
                            protocol=protocol, verdict="allowed", sent=len(first),
                            received=len(reply))
        assert ended["id"] == row["id"] and "good.example" in ended["rule"]
        assert mode != "serve" or ended["client"] == client
    assert len(relay.rows()) == 3


@every_mode
def test_another_name_at_an_allowed_address_gets_a_403_or_an_alert(relays, mode):
    relay = relays.start(mode, RULE, "deny banned.example", "allow other.example ports=25")
    servers = {port: relays.listen(port) for port in (80, 443, 8443)}
    for name, verdict in [("twin.example", "denied"), ("banned.example", "denied"),
                          ("other.example", "wrong-port")]:
        for port in 443, 8443:
            alert = rest(relay.dial(port, hello(name)))
            assert (alert[0], alert[3:]) == (21, ACCESS_DENIED)
            relay.ended(name=name, port=port, protocol="tls", verdict=verdict, sent=0)
        head, body = rest(relay.dial(80, request(name))).split(b"\r\n\r\n")
        lines = head.decode().lower().split("\r\n")
        assert lines[0].startswith("http/1.1 403 ")
        assert {"content-type: application/json", f"content-length: {len(body)}"} <= set(lines)
        assert verdict in json.loads(body).values()
        relay.ended(name=name, port=80, protocol="http", verdict=verdict, sent=0)
    assert servers[80].waiting() == servers[443].waiting() == []
    assert servers[8443].received() == b""
    assert relays.world.upstream.names() <= {"good.example", "other.example"}


@every_mode
def test_the_name_and_not_the_address_that_was_dialled_chooses_the_server(relays, mode):
    relay, server = relays.start(mode, RULE, "allow other.example"), relays.listen(443)
    first = hello("other.example")
    relay.dial(443, first, name="good.example")
    assert server.accept(first).getsockname()[0] == OTHER


@pytest.mark.parametrize("mode, option", [("allowed", ""), ("named", "unchecked"),
                                          ("serve", "unchecked")])
def test_nameless_bytes_on_a_web_port_pass_as_unchecked(relays, mode, option):
    relay = relays.start(mode, f"{RULE} {option}")
    servers = {port: relays.listen(port) for port in (80, 443)}
    for count, (port, first) in enumerate(NAMELESS, 1):
        with relay.dial(port, first) as near, servers[port].accept(first) as far:
            carry(far, near, OK)
        assert relay.ended(count, verdict="unchecked", address=GOOD)["sent"] == len(first)


@run_and_serve
def test_nameless_bytes_on_a_web_port_are_refused(relays, mode):
    relay = relays.start(mode, RULE)
    servers = {port: relays.listen(port) for port in (80, 443)}
    for count, (port, first) in enumerate(NAMELESS, 1):
        rest(relay.dial(port, first))
        assert relay.ended(count, verdict="no-name", sent=0)["port"] == port
    assert servers[80].waiting() == servers[443].waiting() == []


@pytest.mark.parametrize("mode", RUNS)
def test_a_request_may_name_the_opened_address_and_no_other(relays, mode):
    relay, server = relays.start(mode, RULE), relays.listen(80)
    with relay.dial(80, request(GOOD)) as near, server.accept(request(GOOD)) as far:
        carry(far, near, OK)
    relay.ended(verdict="unchecked", protocol="http", address=GOOD)
    assert b" 403 " in rest(relay.dial(80, request(OTHER)))
    assert relay.ended(2)["sent"] == 0 and server.waiting() == []


def test_bytes_stay_in_the_row_of_the_name_that_they_were_sent_to(relays):
    relay, server = relays.start("allowed", RULE, "allow twin.example"), relays.listen(80)
    near, far = relay.dial(80, request(GOOD)), server.accept(request(GOOD))
    carry(far, near, OK)
    near.sendall(request("twin.example"))
    assert b" 403 " in rest(near) and rest(far) == b""
    relay.ended(name="good.example", sent=len(request(GOOD)))
    relay.ended(name="twin.example", verdict="denied", sent=0)


@every_mode
def test_a_get_with_a_body_is_not_vouched_for_by_its_host(relays, mode):
    relay, server = relays.start(mode, RULE), relays.listen(80)
    inner = request("twin.example")
    first = request("good.example", f"Content-Length: {len(inner)}") + inner
    with relay.dial(80, first) as near:
        if mode == "allowed":
            server.accept(first).close()
        else:
            assert b" 403 " in rest(near) and server.waiting() == []
    relay.ended(verdict="unchecked" if mode == "allowed" else "no-name")


@pytest.mark.parametrize("mode, option", [("allowed", ""), ("named", "unchecked"), ("named", ""),
                                          ("serve", "unchecked")])
def test_an_allowed_cache_is_asked_for_allowed_hosts_only(relays, mode, option):
    relay = relays.start(mode, RULE, "allow *.good.example",
                         f"allow other.example ports=3142 {option}")
    cache = relays.listen(3142, [OTHER])
    first, second, third = (request(host, line=f"GET http://{host}/ HTTP/1.1")
                            for host in ("good.example", "a.good.example", "twin.example"))
    near, far = relay.dial(3142, first, "other.example"), cache.accept()
    if mode == "allowed" or option:
        expect(far, first)
        carry(far, near, OK)
        carry(near, far, second)
        carry(far, near, OK)
        near.sendall(third)
    assert b" 403 " in rest(near) and rest(far) == b""
    near.close()
    relay.ended(name="other.example",
                verdict="unchecked" if mode == "allowed" or option else "no-name")


@every_mode
def test_a_server_may_speak_first(relays, mode):
    relay, server = relays.start(mode, RULE), relays.listen(22)
    with relay.dial(22) as near, server.accept() as far:
        carry(far, near, b"220 ready\r\n")
        # These could be the start of a request, until their line ends.
        carry(near, far, b"EHLO agent\r\n")
        carry(far, near, b"250 ok\r\n")
    relay.ended(name="good.example", port=22, protocol="tcp", verdict="allowed", sent=12,
                received=19)


def test_on_a_web_port_a_server_speaks_first_where_nameless_bytes_pass(relays):
    relay, server = relays.start("allowed", RULE), relays.listen(443)
    with relay.dial(443) as near, server.accept() as far:
        carry(far, near, BANNER)
        carry(near, far, BANNER)
    relay.ended(verdict="unchecked", sent=len(BANNER))


def test_silence_does_not_take_another_name_past_the_check(relays):
    relay, server = relays.start("allowed", RULE), relays.listen(443)
    near, far = relay.dial(443), server.accept()
    near.sendall(hello("twin.example"))
    assert rest(far) == b""
    rest(near)
    relay.ended(name="twin.example", verdict="denied")


@pytest.mark.parametrize("mode", RUNS)
def test_connect_itself_fails_where_nothing_was_opened_or_nothing_listens(relays, mode):
    relay = relays.start(mode, RULE)
    servers = [relays.listen(port) for port in (25, 443)]

    def refused(address, port, verdict):
        with pytest.raises(ConnectionRefusedError):
            relay.open(address, port)
        relay.ended(address=address, port=port, verdict=verdict)

    refused(GOOD, 443, "by-address")
    assert relay.resolve("good.example") == [GOOD]
    refused(OTHER, 443, "by-address")
    refused(GOOD6, 443, "by-address")
    refused(GOOD, 25, "wrong-port")
    refused(GOOD, 22, "failed")
    assert [server.waiting() for server in servers] == [[], []]


@run_and_serve
def test_a_web_server_that_is_down_is_logged_as_failed(relays, mode):
    relay = relays.start(mode, RULE)
    assert b" 403 " not in rest(relay.dial(80, request("good.example")))
    assert ACCESS_DENIED not in rest(relay.dial(443, hello("good.example")))
    relay.ended(2, name="good.example", verdict="failed", sent=0)


@run_and_serve
def test_the_next_address_is_tried_when_one_refuses(relays, mode):
    relays.world.upstream.set(f"good.example A {GOOD}", f"good.example A {OTHER}")
    relay, first = relays.start(mode, RULE), hello("good.example")
    for address in GOOD, OTHER:
        with contextlib.closing(relays.listen(443, [address])) as server, relay.dial(443, first):
            server.accept(first)
        relay.ended(address=address, sent=len(first))


@every_mode
def test_the_ports_of_dns_are_never_reached(relays, mode):
    relay = relays.start(mode, "allow good.example ports=53,443,853 unchecked")
    servers = [relays.listen(port) for port in (53, 853)]
    datagrams = [relays.listen_udp(port) for port in (53, 853)]
    for port in [853] if mode == "serve" else [53, 853]:
        with pytest.raises(ConnectionRefusedError):
            relay.dial(port)
        with pytest.raises(ConnectionRefusedError):
            relay.dial(port, b"query", tcp=False).recv(1)
    assert [server.waiting() for server in servers] == [[], []]
    assert all(map(is_silent, datagrams))


@pytest.mark.parametrize("mode, option", [("allowed", ""), ("named", "unchecked")])
def test_datagrams_pass_on_a_rules_ports(relays, mode, option):
    relay = relays.start(mode, f"allow good.example ports=123 {option}",
                         f"allow six.example ports=123 {option}")
    for name, rdtype, address in ("good.example", "A", GOOD), ("six.example", "AAAA", GOOD6):
        server = relays.listen_udp(123, address)
        near = relay.dial(123, b"", name, rdtype, tcp=False)
        for data in b"x", b"", bytes(9000):
            near.send(data)
            arrived, peer = server.recvfrom(65535)
            server.sendto(arrived + b"!", peer)
            assert near.recv(65535) == data + b"!"
    relay.stop()
    for name in "good.example", "six.example":
        # An empty datagram counts as one byte.
        relay.ended(name=name, protocol="udp", verdict="unchecked", sent=9002, received=9004)


@pytest.mark.parametrize("mode", RUNS)
def test_other_datagrams_are_refused(relays, mode):
    relay = relays.start(mode, "allow good.example ports=123")
    relay.resolve("good.example")
    cases = [(OTHER, 123, "by-address"), (GOOD, 124, "wrong-port"), (GOOD, 123, "no-name")]
    for address, port, verdict in cases if mode == "named" else cases[:2]:
        server, near = relays.listen_udp(port, address), relay.open(address, port, tcp=False)
        near.send(b"data")
        with pytest.raises(ConnectionRefusedError):
            near.recv(1)
        relay.ended(address=address, port=port, protocol="udp", verdict=verdict)
        assert is_silent(server)


@run_and_serve
def test_a_slow_head_and_silence_are_refused_and_an_idle_connection_outlives_them(relays, mode):
    relay, web, tls = relays.start(mode, RULE), relays.listen(80), relays.listen(443)
    first = request("good.example")
    near, far = relay.dial(80, first), web.accept(first)
    carry(far, near, OK)
    shell = relays.listen(22)
    quiet_near, quiet_far = relay.dial(22), shell.accept()
    dripping = relay.dial(80, first[:-2] + b"X: ")
    slow = [relay.dial(443, hello("good.example")[:-1]), relay.dial(80, first[:-2]), dripping,
            relay.dial(443)]

    def drip():
        with contextlib.suppress(ConnectionError):
            dripping.send(b"x")
        return select.select([dripping], [], [], 0)[0]
    wait_for(drip, "the end of a head that keeps growing")
    for each in slow:
        rest(each)
    relay.ended(3, verdict="malformed", sent=0)
    relay.ended(verdict="no-name", port=443)
    assert web.waiting() == tls.waiting() == []
    carry(near, far, first)
    carry(far, near, OK)
    carry(quiet_near, quiet_far, BANNER)


def bad_heads():
    whole, good = hello("good.example"), "good.example"

    def post(*headers):
        return request(good, *headers, line="POST / HTTP/1.1") + b"0\r\n\r\n"
    return {
        "a hello split over records": (443, record(whole[5:60]) + record(whole[60:])),
        "an oversized record": (443, hello_with(server_name(good), (21, bytes(20000)))),
        "two server names": (443, hello_with(server_name(good, "twin.example"))),
        "two name extensions": (443, hello_with(server_name(good), server_name("twin.example"))),
        "a zero in a server name": (443, hello_with(server_name(f"{good}\0.twin.example"))),
        "an oversized head": (80, request(good, "X: " + "x" * 70000)),
        "two hosts": (80, request(good, "Host: twin.example")),
        "another host in the target": (80, request(good, line="GET http://twin.example/ HTTP/1.1")),
        "a space before a colon": (80, request(good, "Host : twin.example")),
        "a folded host": (80, request(good, " .twin.example")),
        "a user in the host": (80, request(f"{good}@twin.example")),
        "two lengths": (80, post("Content-Length: 5", "Content-Length: 0")),
        "a length and chunks": (80, post("Content-Length: 5", "Transfer-Encoding: chunked")),
        "an unknown coding": (80, post("Transfer-Encoding: chunky")),
    }


@every_mode
def test_a_bad_or_cut_head_is_refused_with_a_row(relays, mode):
    relay = relays.start(mode, RULE)
    servers = {port: relays.listen(port) for port in (80, 443, 8443)}
    cut = {"a cut hello": (443, hello("good.example")[:100]),
           "a cut head": (80, request("good.example")[:-2])}
    count = 0
    for case, (web_port, data) in {**bad_heads(), **cut}.items():
        for port in web_port, 8443:
            near = relay.dial(port, data)
            if case in cut:
                near.shutdown(socket.SHUT_WR)
            rest(near)
            count += 1
            row = relay.ended(count)
            assert (row["verdict"], row["sent"], servers[port].received()) == \
                ("malformed", 0, b""), (case, port)


@run_and_serve
def test_a_head_may_come_in_pieces_and_a_hello_may_carry_ech(relays, mode):
    relay = relays.start(mode, RULE)
    large = hello_with((21, bytes(1500)), server_name("good.example"), (0xfe0d, bytes(200)))
    for port, data in (443, large), (80, request("good.example")):
        server, near = relays.listen(port), relay.dial(port)
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start, end in (0, 1), (1, 4), (4, 30), (30, -1), (-1, None):
            near.sendall(data[start:end])
            relay.resolve("good.example")  # gives the relay time to read this piece alone
        server.accept(data)


@run_and_serve
def test_a_new_wildcard_name_in_a_hello_is_paid_for_held_or_over_budget(relays, mode):
    relay = relays.start(mode, RULE, "allow *.good.example", "budget 32", "quarantine off")
    server, upstream = relays.listen(443), relays.world.upstream
    first = hello("api.good.example")
    relay.dial(443, first)
    server.accept(first)
    spent = relay.status(kind="agent", agent=relay.agent)["spent_bits"]
    assert spent > 0 and "api.good.example" in upstream.names()
    long = "the-quick-brown-fox.jumps-over.the-lazy-dog.and-runs.far-away.good.example"
    for name, verdict in (secret(1, "good.example"), "held"), (long, "over-budget"):
        if verdict == "over-budget":
            relay.reload(RULE, "allow *.good.example", "budget 32", "hold-score off")
        assert rest(relay.dial(443, hello(name))).endswith(ACCESS_DENIED)
        relay.ended(name=name, verdict=verdict)
    relay.dial(443, first)
    server.accept(first)
    assert relay.status(kind="agent", agent=relay.agent)["spent_bits"] <= spent
    assert upstream.names() == {"good.example", "api.good.example"} and server.waiting() == []


@run_and_serve
def test_no_name_leads_to_loopback_or_a_link_local_address(relays, mode):
    world, local = relays.world, "169.254.7.7"
    world.namespace.run("ip", "address", "add", local, "dev", "lo")
    server = relays.listen(443, ["127.0.0.1", "127.0.0.2", "::1", local])
    addresses = ["127.0.0.1", "127.0.0.2", "0.0.0.0", local, "::1", "::", "::ffff:127.0.0.1"]
    names = [f"{kind}{number}.example" for number in range(len(addresses))
             for kind in ("mirrored", "local")]
    world.upstream.set(*(f"mirrored{number}.example {'AAAA' if ':' in each else 'A'} {each}"
                         for number, each in enumerate(addresses)))
    (world.site / "hosts").write_text("".join(f"{each} local{number}.example\n"
                                              for number, each in enumerate(addresses)))
    relay = relays.start(mode, RULE, f"hosts {world.site}/hosts", "allow localhost",
                         *(f"allow {name}" for name in names[::2]))
    for name in *names, "localhost":
        rest(relay.dial(443, hello(name)))
        assert relay.ended(name=name)["sent"] == 0 and server.waiting() == [], name


def test_no_name_leads_to_a_listener_of_dnsmoat(relays):
    relays.world.upstream.set(f"self.example A {RELAY}")
    relay = relays.start("serve", "allow self.example", "allow good.example ports=9153,5353",
                         f"metrics {GOOD}:9153", f"listen {GOOD}:5353")
    for count, (name, port) in enumerate([("self.example", 80), ("good.example", 9153),
                                          ("good.example", 5353)], 1):
        reply = rest(relay.dial(port, request(name, line="GET /metrics HTTP/1.1"), name))
        assert b" 200 " not in reply
        assert relay.ended(count, agent=relay.agent)["sent"] == 0
    assert len(relay.rows()) == 3


@pytest.mark.parametrize("mode", RUNS)
def test_only_a_host_port_reaches_the_hosts_loopback(relays, mode):
    database, other = (relays.listen(port, ["127.0.0.1"]) for port in (5432, 5433))
    relay = relays.start(mode, flags=["--host-port", "5432", "--host-port", "5434"])
    for first in BANNER, request("localhost:5432"), request("127.0.0.1:5432"):
        with relay.open("127.0.0.1", 5432) as near, database.accept() as far:
            carry(near, far, first)
            carry(far, near, OK)
    relay.ended(3, port=5432, received=len(OK))
    for port in 5433, 5434:
        with pytest.raises(ConnectionRefusedError):
            relay.open("127.0.0.1", port)
    assert other.waiting() == []


@pytest.mark.parametrize("flag, outer, bound", [("3000", 3000, "127.0.0.1"),
                                                ("8000:3000", 8000, "0.0.0.0"),
                                                ("3000", 3000, "::1")])
def test_a_published_port_is_reached_from_the_hosts_loopback_alone(relays, own, flag, outer, bound):
    def visit(address, port):
        with relays.world.namespace.entered():
            return own(socket.create_connection((address, port), PATIENCE))

    relay = relays.start("named", flags=["--publish", flag])
    with contextlib.suppress(ConnectionResetError):
        assert rest(visit("127.0.0.1", outer)) == b"", "nothing listens inside yet"
    server = own(relay.new_socket(bound, tcp=True))
    server.settimeout(PATIENCE)
    server.bind((bound, 3000))
    server.listen()
    for address in "127.0.0.1", "::1":
        visitor, inside = visit(address, outer), own(server.accept()[0])
        inside.settimeout(PATIENCE)
        carry(visitor, inside, request("localhost"))
        offer(inside, OK)
        assert rest(visitor) == OK
    with pytest.raises(ConnectionRefusedError):
        visit(GOOD, outer)


def test_the_commands_own_servers_stay_its_own(relays, own):
    relay, outside = relays.start("named", RULE), relays.listen(443)
    server = own(relay.new_socket("0.0.0.0", tcp=True))
    server.bind(("0.0.0.0", 443))
    server.listen()
    first = hello("good.example")
    relay.dial(443, first)
    outside.accept(first)
    near = relay.open("127.0.0.1", 443)
    carry(near, own(server.accept()[0]), BANNER)
    relay.stop()
    assert [row["address"] for row in relay.rows()] == [GOOD]


@run_and_serve
def test_a_quarantine_cuts_silent_connections_and_a_release_lets_new_ones_through(relays, mode):
    relay, server, tls = relays.start(mode, RULE), relays.listen(22), relays.listen(443)
    first = hello("good.example")
    ends = [relay.dial(22), server.accept(), relay.dial(443, first), tls.accept(first)]
    address = ends[0].getpeername()[0]
    relay.cli("quarantine", relay.agent)
    assert [rest(each) for each in ends] == [b""] * 4
    relay.ended(verdict="quarantined", port=22, sent=0)
    relay.ended(verdict="quarantined", port=443, sent=len(first))
    with contextlib.suppress(ConnectionError):
        near = relay.open(address, 443)
        near.sendall(first)
        rest(near)
    relay.ended(2, verdict="quarantined", port=443)
    assert tls.waiting() == []
    relay.cli("release", relay.agent)
    relay.dial(443, first)
    tls.accept(first)


@run_and_serve
def test_a_killed_worker_fails_closed_and_comes_back(relays, mode):
    relay, server = relays.start(mode, RULE), relays.listen(443)
    first = hello("good.example")
    for count in 1, 2:
        near, far = relay.dial(443, first), server.accept(first)
        worker = relay.worker()
        with ending([worker]):
            os.kill(worker, signal.SIGKILL)
        assert rest(near) == rest(far) == b""
        assert relay.resolve("twin.example") == "NXDOMAIN"
        wait_for(lambda: relay.worker() != worker, "another worker")
        assert rest(relay.dial(443, hello("twin.example"))).endswith(ACCESS_DENIED)
        relay.ended(count, name="good.example")
    assert server.waiting() == []


def test_a_relay_that_stays_down_is_told(relays):
    relay = relays.start("named", RULE)
    [keeper] = [pid for pid, name in descendants(relay.process.pid).items()
                if name == "dnsmoat-relays"]
    with ending([keeper, relay.worker()]):
        os.kill(keeper, signal.SIGKILL)
    wait_for(lambda: "THE RELAY IS DOWN" in relay.cli("status", status=None).stdout, "the status")
    output = relay.stop()
    assert "the relay ended during the run" in output and "nothing denied" not in output
    assert "relay-down" in dnsmoat_log("alerts", relay.state, status=None).stdout


@run_and_serve
def test_the_worker_is_confined_and_has_nothing_of_the_state_folder(relays, mode):
    relay, _, _ = pair(relays, mode)
    folder = Path(f"/proc/{relay.worker()}")
    status = process_status(folder)
    assert descendants(relay.process.pid)[int(status["PPid"])] == "dnsmoat-relays"
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
    held = [os.readlink(each) for each in (folder / "fd").iterdir()]
    assert [each for each in held if str(relay.state) in each] == []
    assert str(relay.state) not in (folder / "maps").read_text()


def test_an_agent_at_its_limit_of_connections_does_not_starve_another(relays):
    relay, server = relays.served(RULE), relays.listen(80)
    relay.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    first, held = request("good.example"), []

    def passes():
        near = relay.open(RELAY, 80)
        with contextlib.suppress(ConnectionError):
            near.sendall(first)
        ends = wait_for(lambda: server.waiting() or select.select([near], [], [], 0)[0], "either")
        if ends != [near]:
            held.append((near, ends[0]))
        return ends != [near]

    while passes():
        assert len(held) <= 1024 // 4
    assert len(held) >= 16 and relay.ended()["sent"] == 0
    relay.dial(80, first, source=NEIGHBOUR)
    assert receive(server.accept(), len(first)) == first
    for near, far in held:
        expect(far, first)
        carry(far, near, OK)
    for near, _ in held[:4]:
        reset(near)
    relay.ended(5)
    assert passes()
