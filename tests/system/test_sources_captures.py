"""Captures as sources."""

import gzip
import hashlib
import random

import pytest
from harness.captures import (CLIENT, COOKED, COOKED2, ETHERNET, RAW, SERVER, START, SYN, TCP, UDP,
                              framed, in_turn, ip, pcap, pcapng, query, reply, sized, tcp, udp)
from harness.programs import outside_data

NAMES = [f"host{i}.example.com" for i in range(20)]
STREAM = b"".join(sized(query(name)) for name in NAMES)
V6 = {"source": "fd00::7", "destination": "fd00::53"}
PLAIN = pcap(in_turn(ip(udp(query(name))) for name in NAMES))


def capture(packets, **options):
    return pcap(in_turn(packets), **options)


def back(message, port=40000):
    return ip(udp(message, 53, port), source=SERVER, destination=CLIENT)


def segments(size, first=1000):
    return [ip(tcp(STREAM[at:at + size], first + at), TCP) for at in range(0, len(STREAM), size)]


def test_a_query_gets_its_own_reply(sources):
    first, second = query("WWW.Example.com"), query("gone.example.com", "AAAA", id=2)
    answer = reply(first, "WWW.Example.com. CNAME Edge.example.net.",
                   "edge.example.net. A 192.0.2.1")
    rows = sources.rows(capture([
        ip(udp(first)), ip(udp(second)), ip(udp(query("lost.example.com", id=3))),
        back(reply(second, rcode=3)), back(reply(first, rcode=2), port=9), back(answer)]))
    assert [(row["rcode"], row["answers"]) for row in rows] == [
        ("NOERROR", "edge.example.net 192.0.2.1"), ("NXDOMAIN", None), (None, None)]
    assert rows[0].items() >= {
        "time": "2026-01-01T00:00:00.000000Z", "agent": CLIENT, "transport": "udp", "type": "A",
        "name": "www.example.com", "asked": "WWW.Example.com", "verdict": "observed",
        "base": "example.com", "length": 15}.items()
    assert sources.said == ""


@pytest.mark.parametrize("link, tags", [(ETHERNET, ()), (ETHERNET, (0x88a8, 0x8100)), (RAW, ()),
                                        (COOKED, (0x8100,)), (COOKED2, ()), (0, ())])
def test_each_link_type_carries_both_versions_of_ip(sources, link, tags):
    packets = [ip(udp(query(NAMES[0]))), ip(udp(query(NAMES[1])), **V6)]
    content = capture([framed(packet, link, tags) + bytes(9) for packet in packets], link=link)
    assert sources.fields("agent name", content) == [(CLIENT, NAMES[0]), ("fd00::7", NAMES[1])]


def test_a_query_inside_vxlan_is_the_inner_clients(sources):
    inner = bytes(8) + framed(ip(udp(query(NAMES[0]))))
    content = capture([ip(udp(inner, destination=4789), source="10.9.9.9")])
    assert sources.column("agent", content) == [CLIENT]


def test_byte_order_and_nanoseconds_change_nothing(sources):
    frames = [(START + 0.25, ip(udp(query(NAMES[0]))))]
    assert sources.column("time", pcap(frames, order=">", ticks=10**9)) == [
        "2026-01-01T00:00:00.250000Z"]


@pytest.mark.parametrize("order", "<>")
def test_pcapng_with_mixed_interfaces_and_sections(sources, order):
    packets = [ip(udp(query(name))) for name in NAMES]
    content = pcapng([(ETHERNET, 6), (RAW, 9), (127, 6)], [
        (0, (START + 2) * 10**6, framed(packets[1])), (1, (START + 1) * 10**9 + 5000, packets[0]),
        (2, 0, b"radio")], order)
    content += pcapng([(COOKED, 3)], [(0, (START + 3) * 1000, framed(packets[2], COOKED))])
    rows = sources.rows(content)
    assert [row["name"] for row in rows] == NAMES[:3]
    assert [row["time"][17:] for row in rows] == ["01.000005Z", "02.000000Z", "03.000000Z"]
    assert "not supported (127): 1" in sources.said


@pytest.mark.parametrize("ends", [{}, V6])
def test_fragments_in_any_order_make_one_query(sources, ends):
    whole = udp(query("a-name-that-needs-several-fragments.example.com"))
    parts = [ip(whole[at:at + 16], UDP, offset=at, more=at + 16 < len(whole), **ends)
             for at in range(0, len(whole), 16)]
    content = capture([parts[-1], parts[1], *parts[:-1]])
    assert sources.column("name", content) == ["a-name-that-needs-several-fragments.example.com"]


def test_fragments_that_never_end_lose_no_question(sources):
    start = udp(query(NAMES[0]) + bytes(100))[:64]
    content = capture(ip(start, more=True, id=id) for id in range(3000))
    assert sources.column("name", content) == [NAMES[0]] * 3000


@pytest.mark.parametrize("size", [1, 7, 37, 500, 5000])
@pytest.mark.parametrize("opening", [[ip(tcp(b"", 999, SYN), TCP)], []], ids=["syn", "no-syn"])
def test_tcp_is_read_however_it_is_cut(sources, size, opening):
    assert sources.fields("name transport", capture(opening + segments(size))) == [
        (name, "tcp") for name in NAMES]


def test_retransmitted_and_reordered_segments_count_once_across_the_wrap(sources):
    first = 2**32 - 100
    opening = ip(tcp(b"", first - 1, SYN), TCP)
    parts = segments(50, first) + segments(70, first) + [opening]
    random.Random(1).shuffle(parts)
    assert sorted(sources.column("name", capture([opening, *parts]))) == sorted(NAMES)


def test_tcp_goes_on_after_a_late_start_and_a_lost_segment(sources):
    parts = segments(30)
    names = sources.column("name", capture(parts[1:10] + parts[11:]))
    assert names == NAMES[1:8] + NAMES[9:]


def test_a_query_whose_length_was_not_captured_is_read(sources):
    message = query(NAMES[0])
    content = capture([ip(tcp(message, 2), TCP), ip(tcp(STREAM[37:], 2 + len(message)), TCP)])
    assert sources.column("name", content) == NAMES


def test_a_port_that_is_used_again_is_a_new_connection(sources):
    content = capture(packet for start in (5000, 4000) for packet in (
        ip(tcp(b"", start, SYN), TCP), ip(tcp(STREAM, start + 1), TCP)))
    assert sources.column("name", content) == NAMES * 2


def test_another_port_is_read_only_when_named(sources):
    content = capture([ip(udp(query(NAMES[0]), destination=5300))])
    assert sources.rows(content) == [] and "--port" in sources.said
    assert sources.column("name", content, "--port", "5300") == NAMES[:1]


def test_what_is_not_dns_on_its_port_is_counted(sources):
    content = capture([ip(udp(query(NAMES[0]))), ip(udp(b"SSH-2.0-OpenSSH")), ip(udp(b"\xff"))])
    assert sources.column("name", content) == NAMES[:1]
    assert "2 unreadable packets; the first is packet 2" in sources.said


@pytest.mark.parametrize("content", [
    PLAIN[:-5], gzip.compress(PLAIN[:-5]), gzip.compress(PLAIN, 0)[:-13],
    pcapng([(RAW, 0)], [(0, START, ip(udp(query(name)))) for name in NAMES])[:-5]],
    ids=["pcap", "inside-gzip", "gzip", "pcapng"])
def test_a_cut_off_capture_gives_what_it_holds(sources, content):
    assert sources.column("name", content) == NAMES[:-1]
    assert "cut off" in sources.said


def test_a_damaged_capture_gives_what_it_holds_and_fails(sources):
    assert sources.column("name", PLAIN + b"\xff" * 99, status=2) == NAMES
    assert "damaged after packet 20" in sources.said


def test_an_unknown_link_type_is_an_error_with_the_fix(sources):
    sources.rows(capture([b"radio"], link=127), status=2)
    assert "tcpdump -i any" in sources.said


def test_a_tunnel_scores_high_and_its_neighbour_does_not(sources):
    packets = []
    for i in range(40):
        secret = hashlib.sha256(bytes([i])).hexdigest()[:40]
        packets += [ip(udp(query(f"{secret}.example.net")), source="10.0.0.66"),
                    ip(udp(query("pypi.org.default.svc.cluster.local"))),
                    ip(udp(query("pypi.org")))]
    assert sources.column("agent", capture(packets), "--min-score", "70") == ["10.0.0.66"] * 40


def test_public_captures_give_the_counts_of_tshark(sources):
    counts = outside_data("captures/counts.tsv")
    for line in counts.read_text().splitlines()[1:]:
        name, count = line.split("\t")
        scores = sources.column("score", counts.with_name(name))
        assert (len(scores), max(scores) >= 70) == (int(count), "tunnel" in name), name
