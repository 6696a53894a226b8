"""The client for upstreams: what it sends, what it believes, and where it goes."""

import socket

import dns.flags
import dns.opcode
import pytest

from harness.client import outcome, question, values
from harness.samples import OUTSIDE, OUTSIDE6, noise
from harness.upstream import record

NAME = "api.example.test"
FORGED = "203.0.113.66"


def forged(packet, **changes):
    reply = packet.reply(f"{NAME} A {FORGED}")
    for field, value in changes.items():
        setattr(reply, field, value)
    return reply


FORGERIES = {
    "id": lambda packet: forged(packet, id=packet.message.id ^ 1),
    "name": lambda packet: forged(packet, question=question("other.test").question),
    "type": lambda packet: forged(packet, question=question(NAME, "TXT").question),
    "class": lambda packet: forged(packet, question=question(NAME, rdclass="CH").question),
    "no question": lambda packet: forged(packet, question=[]),
    "not a reply": lambda packet: forged(packet, flags=dns.flags.RD),
    "opcode": lambda packet: forged(
        packet, flags=dns.flags.QR | dns.opcode.to_flags(dns.opcode.NOTIFY)),
    "scrap": lambda packet: packet.wire[:2],
}


def with_address_data(packet, data):
    """A reply whose one A record holds these bytes."""
    reply = packet.reply(f"{NAME} A {FORGED}")
    reply.use_edns(False)
    return reply.to_wire()[:-6] + len(data).to_bytes(2, "big") + data


TROUBLES = {
    "silence": lambda packet: None,
    "servfail": lambda packet: packet.reply(rcode="SERVFAIL"),
    "refused": lambda packet: packet.reply(rcode="REFUSED"),
    "two questions": lambda packet: forged(packet, question=packet.message.question * 2),
    "cut reply": lambda packet: forged(packet).to_wire()[:-14],
    "empty address": lambda packet: with_address_data(packet, b""),
    "long address": lambda packet: with_address_data(packet, b"\xcb\0\x71\x42\0"),
    "alias loop": lambda packet: packet.reply(f"{NAME} CNAME b.test.", f"b.test CNAME {NAME}."),
    "truncated over tcp too": lambda packet: forged(packet, answer=[],
                                                    flags=dns.flags.QR | dns.flags.TC),
}


def test_resolves_through_a_real_server(serve, nsd):
    texts = sorted(f'"{noise(number)}"' for number in range(40))
    server = nsd({"example.test": f"@ A {OUTSIDE}\n@ AAAA {OUTSIDE6}\nwww CNAME @\n"
                                  f"only4 A {OUTSIDE}\n" + "".join(f"big TXT {text}\n"
                                                                   for text in texts)})
    daemon = serve(f"upstream real {server.endpoint}", "allow .example.test",
                   "allow big.example.test types=TXT")
    assert daemon.resolve("example.test") == [OUTSIDE]
    assert daemon.resolve("www.example.test", "AAAA") == [OUTSIDE6]
    assert daemon.resolve("only4.example.test", "AAAA") == "NODATA"
    assert daemon.resolve("none.example.test") == "NXDOMAIN"
    assert daemon.resolve("big.example.test", "TXT", tcp=True) == texts
    assert {row["verdict"] for row in daemon.rows()} == {"allowed"}


def test_ids_and_ports_are_random_within_and_across_runs(proxy, upstream):
    daemon = proxy(*(f"allow host{number}.test types=A" for number in range(60)))
    first = upstream.wait_for(count=60)
    daemon.restart()
    packets = upstream.wait_for(count=len(first) + 60)
    for numbers in [packet.message.id for packet in packets], [packet.port for packet in packets]:
        steps = {after - before for before, after in zip(numbers, numbers[1:])}
        assert len(set(numbers)) > 100 and len(steps) > 100
        assert max(numbers) - min(numbers) > 10000


@pytest.mark.parametrize("forgery", FORGERIES)
def test_reply_that_does_not_match_is_ignored(proxy, upstream, forgery):
    upstream.set(f"{NAME} A {OUTSIDE}")
    upstream.script = lambda packet: [FORGERIES[forgery](packet), upstream.answer(packet)]
    assert proxy(f"allow {NAME} types=A").resolve(NAME) == [OUTSIDE]


@pytest.mark.parametrize("wrong", ["address", "port"])
def test_reply_from_another_place_is_ignored(proxy, upstream, own, wrong):
    stranger = own(socket.socket(type=socket.SOCK_DGRAM))
    stranger.bind(("127.0.0.2", upstream.port) if wrong == "address" else ("127.0.0.1", 0))

    def script(packet):
        stranger.sendto(forged(packet).to_wire(), (packet.address, packet.port))
        return packet.reply(f"{NAME} A {OUTSIDE}")
    upstream.script = script
    assert proxy(f"allow {NAME} types=A").resolve(NAME) == [OUTSIDE]


def test_only_the_asked_chain_is_kept(proxy, upstream):
    def script(packet):
        if packet.name != NAME:
            return packet.reply(f"{packet.name} A {OUTSIDE}")
        reply = packet.reply(f"victim.test A {FORGED}", f"edge.test A {OUTSIDE}",
                             f"{NAME} CNAME edge.test.", 'edge.test TXT "smuggled"')
        reply.authority.append(record("example.test NS smuggled.test."))
        reply.additional += [record(f"edge.test A {FORGED}"), record(f"victim.test A {FORGED}")]
        return reply
    upstream.script = script
    daemon = proxy("allow *.example.test types=A", "allow victim.test types=A")
    reply = daemon.query(NAME)
    assert outcome(reply) == [OUTSIDE] and b"smuggled" not in reply.wire
    assert reply.authority == reply.additional == []
    assert daemon.resolve("victim.test") == [OUTSIDE]


@pytest.mark.parametrize("trouble", TROUBLES)
def test_upstream_trouble_is_servfail_never_nxdomain(proxy, upstream, trouble):
    upstream.script = TROUBLES[trouble]
    daemon = proxy(f"allow {NAME} types=A")
    assert daemon.resolve(NAME) == "SERVFAIL"
    assert daemon.last_row()["verdict"] == "failed"


def test_truncated_reply_is_fetched_again_over_tcp(proxy, upstream):
    upstream.set(f"{NAME} A {OUTSIDE}")
    upstream.script = lambda packet: upstream.answer(packet) if packet.tcp else \
        forged(packet, flags=dns.flags.QR | dns.flags.RA | dns.flags.TC)
    assert proxy(f"allow {NAME} types=A").resolve(NAME) == [OUTSIDE]
    assert not upstream.packets[0].tcp and upstream.packets[-1].tcp


@pytest.mark.parametrize("trouble", ["closed", "silence", "servfail", "refused"])
def test_fails_over_to_the_next_address(serve, new_upstream, trouble):
    broken = new_upstream(start=trouble != "closed")
    broken.script = TROUBLES.get(trouble)
    working = new_upstream(f"{NAME} A {OUTSIDE}")
    daemon = serve(f"upstream outside {broken.endpoint} {working.endpoint}", "allow *.example.test")
    assert daemon.resolve(NAME) == [OUTSIDE]
    assert broken.packets or trouble == "closed"


def test_starts_with_the_upstream_down_and_catches_up_unasked(local, new_upstream):
    upstream = new_upstream(f"{NAME} A {OUTSIDE}", start=False)
    daemon = local(f"upstream outside {upstream.endpoint}", f"allow {NAME}")
    assert daemon.resolve("git.corp.test") == ["10.0.0.1"]
    assert daemon.resolve(NAME) == "SERVFAIL"
    upstream.start().wait_for(NAME, "A")
    daemon.wait_for_answer(NAME, [OUTSIDE])


def test_system_upstream_is_read_from_resolv_conf(serve, new_upstream, new_namespace):
    namespace = new_namespace()
    namespace.write_etc("resolv.conf", "# ours\nsearch lan\nnameserver 127.0.0.8\nnameserver ::1\n")
    new_upstream(f"{NAME} A {OUTSIDE}", namespace=namespace, address="::1", port=53)
    daemon = serve("upstream outside system", f"allow {NAME}", namespace=namespace)
    assert daemon.resolve(NAME) == [OUTSIDE]


@pytest.mark.parametrize("target", ["system", "127.0.0.1"])
@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
def test_upstream_that_is_the_daemon_itself_is_an_error(serve, new_namespace, address, target):
    daemon = serve(f"upstream outside {target}", namespace=new_namespace(), address=address,
                   port=53, start=False)
    assert "dnsmoat.conf:1:" in daemon.cli("serve", status=2).stderr


def test_via_routes_a_rule_and_nothing_else(proxy, upstream, new_upstream):
    upstream.set(f"*.test A {OUTSIDE}")
    partner = new_upstream("*.test A 198.51.100.1")
    daemon = proxy(f"upstream partner {partner.endpoint}", "allow *.partner.test via=partner",
                   "allow *.example.test")
    assert daemon.resolve("api.partner.test") == ["198.51.100.1"]
    assert daemon.resolve(NAME) == [OUTSIDE]
    assert (partner.names(), upstream.names()) == ({"api.partner.test"}, {NAME})
    assert all(row["bits"] > 0 for row in daemon.rows())


def test_trusted_route_is_free_never_held_and_cached_by_ttl(serve, new_upstream):
    cluster = new_upstream("*.svc.test A 10.0.0.7", "brief.svc.test 1 A 127.0.0.7")
    daemon = serve(f"upstream cluster {cluster.endpoint} trusted", "allow *.svc.test via=cluster",
                   "budget 1")
    encoded = f"{noise(1)}.{noise(2)}.svc.test"
    assert [daemon.resolve(encoded) for _ in range(3)] == [["10.0.0.7"]] * 3
    assert len(cluster.asked(encoded, "A")) == 1
    assert daemon.resolve("brief.svc.test") == ["127.0.0.7"]
    cluster.set("brief.svc.test 1 A 10.0.0.8")
    daemon.wait_for_answer("brief.svc.test", ["10.0.0.8"])
    assert {(row["verdict"], row["bits"]) for row in daemon.rows()} == {("allowed", 0)}


def test_trusted_upstream_is_never_the_default_route(serve, upstream, new_upstream):
    upstream.set(f"{NAME} A {OUTSIDE}")
    cluster = new_upstream(f"{NAME} A 10.0.0.7")
    daemon = serve(f"upstream cluster {cluster.endpoint} trusted",
                   f"upstream outside {upstream.endpoint}", "allow *.example.test")
    assert values(daemon.query(NAME)) == [OUTSIDE]
    assert cluster.packets == []
