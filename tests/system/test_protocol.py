"""EDNS, truncation and odd packets: RFC 6891, 7766, 8906 and 9619."""

import random
import struct

import dns.edns
import dns.flags
import pytest

from harness.client import outcome, question, rcode, values
from harness.samples import GIT

QUESTION = b"\3git\4corp\4test\0\0\1\0\1"
OPT = b"\0\0\x29\x04\xd0\0\0\0\0\0\0"
Z_FLAG = 0x40
NOTIMP = 4
UNKNOWN_OPTION = dns.edns.GenericOption(100, b"secret")


def header(flags=0x0100, questions=1, answers=0, additional=0):
    return struct.pack("!6H", 0xBEEF, flags, questions, answers, 0, additional)


MALFORMED = {
    "no question": header(questions=0),
    "two questions": header(questions=2) + QUESTION * 2,
    "missing question": header(),
    "cut question": header() + QUESTION[:-3],
    "pointer loop": header() + b"\xc0\x0c\0\1\0\1",
    "reserved label type": header() + b"\x41a\0\0\1\0\1",
    "name over 255 bytes": header() + (b"\x3f" + b"a" * 63) * 4 + b"\0\0\1\0\1",
    "trailing bytes": header() + QUESTION + b"secret",
    "missing record": header(additional=1) + QUESTION,
    "two OPT records": header(additional=2) + QUESTION + OPT * 2,
    "OPT with an owner": header(additional=1) + QUESTION + b"\1a" + OPT,
    "option past its OPT": header(additional=1) + QUESTION + OPT[:-2] + b"\0\4\0\x64\0\x09",
}


@pytest.fixture
def daemon(local):
    return local()


def test_reply_echoes_the_id_and_the_question_in_its_case(daemon):
    query = question("GiT.cOrP.TeSt")
    reply = daemon.exchange(query)
    assert query.is_response(reply) and outcome(reply) == GIT
    assert reply.wire[12:].startswith(query.to_wire()[12:])
    row = daemon.last_row()
    assert (row["name"], row["asked"]) == ("git.corp.test", "GiT.cOrP.TeSt")


def test_header_flags_follow_rfc_8906(daemon):
    always = dns.flags.QR | dns.flags.AA | dns.flags.RA
    for asked, echoed in [(0, 0), (dns.flags.RD, dns.flags.RD), (dns.flags.CD, dns.flags.CD),
                          (dns.flags.AD, 0), (Z_FLAG, 0)]:
        query = question("corp.test", "SOA")
        query.flags = asked
        reply = daemon.exchange(query)
        assert reply.flags == always | echoed and reply.answer


def test_unknown_type_is_nodata(daemon):
    assert daemon.resolve("corp.test", "TYPE1000") == "NODATA"


def test_edns_is_answered_only_when_asked_for(daemon):
    for name in "git.corp.test", "unlisted.test":
        assert daemon.query(name).edns == -1
        reply = daemon.exchange(question(name, use_edns=0, payload=4096))
        assert reply.edns == 0 and 512 <= reply.payload <= 1432


def test_unknown_edns_options_and_flags_are_ignored_and_do_is_copied(daemon):
    for flags, echoed in (0x40, 0), (dns.flags.DO, dns.flags.DO):
        reply = daemon.exchange(
            question("git.corp.test", use_edns=0, ednsflags=flags, options=[UNKNOWN_OPTION]))
        assert (outcome(reply), reply.ednsflags, list(reply.options)) == (GIT, echoed, [])


def test_later_edns_version_gets_badvers_in_version_0(daemon):
    reply = daemon.exchange(question("git.corp.test", use_edns=1, options=[UNKNOWN_OPTION]))
    assert (rcode(reply), reply.edns, reply.answer, list(reply.options)) == ("BADVERS", 0, [], [])
    assert not reply.flags & (dns.flags.AA | dns.flags.CD)
    assert daemon.last_row()["verdict"] == "malformed"


def test_udp_reply_is_truncated_to_the_size_offered_and_keeps_addresses(daemon):
    for edns, payload, limit in (-1, 0, 512), (0, 100, 512), (0, 700, 700), (0, 65535, 1432):
        query = question("crowd.corp.test")
        query.use_edns(edns, payload=payload)
        reply = daemon.exchange(query)
        assert reply.flags & dns.flags.TC and reply.edns == edns
        assert len(reply.wire) <= limit and len(values(reply)) >= 25


def test_edns_and_tcp_carry_what_plain_udp_cannot(daemon):
    with_edns = daemon.exchange(question("sixty.corp.test", use_edns=0, payload=1232))
    over_tcp = daemon.query("crowd.corp.test", tcp=True)
    assert (len(values(with_edns)), len(values(over_tcp))) == (60, 200)
    assert not (with_edns.flags | over_tcp.flags) & dns.flags.TC


@pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
def test_malformed_queries_get_formerr_and_a_row_with_their_client(daemon, tcp):
    for fault, wire in MALFORMED.items():
        reply = daemon.exchange(wire, tcp=tcp, source="127.0.0.9")
        assert (reply.id, rcode(reply)) == (0xBEEF, "FORMERR"), fault
        assert len(reply.wire) <= len(wire), fault
    assert [(row["client"], row["verdict"]) for row in daemon.rows()] == \
        [("127.0.0.9", "malformed")] * len(MALFORMED)


def test_other_opcodes_get_notimp_with_the_opcode_copied(daemon):
    with daemon.connect() as client:
        for opcode in range(1, 16):
            for wire in header(opcode << 11, questions=0), header(opcode << 11) + QUESTION:
                client.send(wire)
                flags = int.from_bytes(client.receive_wire()[2:4], "big")
                assert (flags >> 15, flags >> 11 & 15, flags & 15) == (1, opcode, NOTIMP)


def test_replies_and_scraps_get_silence_and_a_row(daemon):
    with daemon.connect() as client:
        for wire in b"", b"\0", header()[:11], header(flags=0x8180) + QUESTION:
            client.send(wire)
        assert outcome(client.exchange(question("git.corp.test"))) == GIT
    assert [row["verdict"] for row in daemon.rows()] == ["malformed"] * 4 + ["local"]


def test_other_classes_and_transfers_are_refused(daemon):
    queries = [question("version.bind", "TXT", rdclass="CH"),
               question("git.corp.test", rdclass="HS"),
               question("corp.test", "AXFR"), question("corp.test", "IXFR")]
    for query in queries:
        assert outcome(daemon.exchange(query, tcp=True)) == "REFUSED"
    assert len(daemon.rows(verdict="refused")) == len(queries)


def test_name_with_any_bytes_is_logged_whole(daemon):
    name = r"a\000\010\027\046\255b.corp.test"
    assert daemon.resolve(name) == "NXDOMAIN"
    assert question(daemon.last_row()["name"]).question == question(name).question


def test_mangled_packets_stop_nothing_and_each_has_a_row(local):
    daemon = local("rate-limit off", "quarantine off")
    generator = random.Random(1)
    sound = question("www.corp.test", use_edns=0, options=[UNKNOWN_OPTION]).to_wire()
    with daemon.connect() as client:
        for _ in range(20):
            for _ in range(40):
                wire = bytearray(sound)
                for _ in range(generator.randint(1, 4)):
                    wire[generator.randrange(len(wire))] = generator.randrange(256)
                client.send(bytes(wire[:generator.choice([None, generator.randrange(len(wire))])]))
            assert daemon.resolve("git.corp.test") == GIT
    assert len(daemon.rows()) == 20 * 41
