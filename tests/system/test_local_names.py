"""Zones and hosts files, as clients see them."""

import json

import dns.flags
import dns.rdatatype
import pytest

from harness.client import outcome, rcode, values
from harness.programs import outside_data
from harness.samples import GIT, OUTSIDE, ZONE_HEAD

HEAD = "$ORIGIN corp.test.\n" + ZONE_HEAD


@pytest.fixture
def zone(proxy):
    """zone(RECORDS, LINE...) serves them in corp.test. The records start on line 5."""
    def make(records, *lines, files=None, **options):
        return proxy("zone corp.zone", *lines,
                     files={"corp.zone": HEAD + records + "\n", **(files or {})}, **options)
    return make


def lines_of(reply):
    return sorted(line for records in reply.answer for line in records.to_text().split("\n"))


def test_local_answer_is_authoritative_and_logged(local):
    daemon = local()
    reply = daemon.query("git.corp.test")
    assert lines_of(reply) == ["git.corp.test. 300 IN A 10.0.0.1"]
    assert reply.flags & dns.flags.AA and reply.flags & dns.flags.RA
    assert daemon.rows(verdict="local", rcode="NOERROR", rule="zone corp.test", type="A",
                       answers="10.0.0.1")


def test_negative_answers_carry_the_zones_soa(local):
    daemon = local()
    for name, rdtype, expected in [("none", "A", "NXDOMAIN"), ("only4", "AAAA", "NODATA"),
                                   ("east", "A", "NODATA"), ("x.git", "A", "NXDOMAIN")]:
        reply = daemon.query(f"{name}.corp.test", rdtype)
        [soa] = reply.authority
        assert (outcome(reply), str(soa.name), soa.rdtype) == \
            (expected, "corp.test.", dns.rdatatype.SOA)
        assert soa.ttl <= 60


def test_common_types_come_back_as_written(zone):
    records = {"A": "10.0.0.1", "AAAA": "fd00::1", "MX": "10 mail.corp.test.",
               "TXT": '"a;b (c" "d\\"e"', "SRV": "1 2 443 git.corp.test.", "PTR": "git.corp.test.",
               "CAA": '0 issue "ca.test"', "SSHFP": "4 2 " + "ab" * 32,
               "TLSA": "3 1 1 " + "cd" * 32, "HTTPS": '1 . alpn="h2" port="8443"',
               "NAPTR": '1 2 "u" "sip" "" git.corp.test.', "TYPE999": r"\# 2 abcd"}
    daemon = zone("\n".join(f"all {rdtype} {data}" for rdtype, data in records.items()))
    for rdtype, data in records.items():
        assert daemon.resolve("all.corp.test", rdtype) == [data]


def test_directives_are_followed(zone):
    daemon = zone("$TTL 0\nzero A 10.0.0.1\n$TTL 1h\n$INCLUDE parts/lab.zone lab\n"
                  "after A 10.0.0.2\n$GENERATE 8-12/2 node${0,3,d} A 10.0.1.$\n"
                  "$ORIGIN east\ndb ( A ; split\n 10.0.0.3 )",
                  files={"parts/lab.zone": "\ufeffbench A 10.0.0.4\r\n"})
    for name, rest in {"zero": "0 IN A 10.0.0.1", "after": "3600 IN A 10.0.0.2",
                       "node010": "3600 IN A 10.0.1.10", "db.east": "3600 IN A 10.0.0.3",
                       "bench.lab": "3600 IN A 10.0.0.4"}.items():
        assert lines_of(daemon.query(f"{name}.corp.test")) == [f"{name}.corp.test. {rest}"]
    assert daemon.resolve("node009.corp.test") == "NXDOMAIN"


def test_wildcards_follow_rfc_4592(zone):
    daemon = zone('* TXT "star"\n* MX 10 host1\nsub.* TXT "sub"\nhost1 A 10.0.0.1\n'
                  "_ssh._tcp.host1 SRV 0 0 22 host1\n_ssh._tcp.host2 SRV 0 0 22 host1")
    expected = {("host3", "MX"): ["10 host1.corp.test."], ("host3", "A"): "NODATA",
                ("foo.bar", "TXT"): ['"star"'], ("host1", "MX"): "NODATA",
                ("sub.*", "MX"): "NODATA", ("_telnet._tcp.host1", "SRV"): "NXDOMAIN",
                ("host2", "MX"): "NODATA", ("ghost.*", "MX"): "NXDOMAIN"}
    assert {(name, rdtype): daemon.resolve(f"{name}.corp.test", rdtype)
            for name, rdtype in expected} == expected


def test_aliases_are_followed_across_zones(zone):
    daemon = zone("www CNAME web.old\nold DNAME lab.test.\ngone CNAME none",
                  "zone lab.zone origin=lab.test",
                  files={"lab.zone": ZONE_HEAD + "web A 10.0.0.1\n"})
    assert lines_of(daemon.query("www.corp.test")) == [
        "old.corp.test. 300 IN DNAME lab.test.", "web.lab.test. 300 IN A 10.0.0.1",
        "web.old.corp.test. 300 IN CNAME web.lab.test.",
        "www.corp.test. 300 IN CNAME web.old.corp.test."]
    assert daemon.resolve("www.corp.test", "CNAME") == ["web.old.corp.test."]
    assert daemon.resolve("gone.corp.test") == "NXDOMAIN"


def test_alias_loop_ends(zone):
    reply = zone("a CNAME b\nb CNAME a").query("a.corp.test")
    assert rcode(reply) in ("NOERROR", "SERVFAIL") and len(reply.answer) <= 2


def test_dname_that_makes_a_name_too_long_is_yxdomain(zone):
    daemon = zone(f"old DNAME {'b' * 60}.{'c' * 60}.corp.test.")
    assert daemon.resolve(f"{'a' * 60}.{'a' * 60}.{'a' * 60}.old.corp.test") == "YXDOMAIN"


def test_name_below_a_delegation_falls_to_the_rules(zone, upstream):
    upstream.set(f"*.team.corp.test A {OUTSIDE}")
    daemon = zone("team NS ns.team\nns.team A 10.0.0.53", "allow api.team.corp.test")
    assert daemon.resolve("api.team.corp.test") == [OUTSIDE]
    for name in "www.team.corp.test", "ns.team.corp.test":
        reply = daemon.query(name)
        assert outcome(reply) == "NXDOMAIN"
        assert [records.rdtype for records in reply.authority] == [dns.rdatatype.SOA]
    assert upstream.names() == {"api.team.corp.test"}


def test_dname_target_outside_the_zones_falls_to_the_rules(zone, upstream):
    upstream.set(f"*.example.test A {OUTSIDE}")
    daemon = zone("out DNAME example.test.", "allow api.example.test")
    assert values(daemon.query("api.out.corp.test"), "A") == [OUTSIDE]
    assert daemon.resolve("secret.out.corp.test") == ["example.test.", "secret.example.test."]
    assert upstream.names() == {"api.example.test"}


def test_cname_to_an_outside_name_is_prefetched_and_allows_nothing_else(zone, upstream):
    upstream.set(f"*.example.test A {OUTSIDE}")
    daemon = zone("docs CNAME pages.example.test.")
    upstream.wait_for("pages.example.test", "A")
    assert values(daemon.query("docs.corp.test"), "A") == [OUTSIDE]
    assert daemon.last_row()["bits"] == 0
    assert daemon.resolve("other.example.test") == "NXDOMAIN"
    assert upstream.names() == {"pages.example.test"}


def test_hosts_file_gives_addresses_and_their_ptr_records(serve):
    daemon = serve("hosts hosts", files={
        "hosts": "# ours\n10.0.0.1  Git.lan git  # main\nfd00::1\tgit.lan\n10.0.0.2 db.lan\n"})
    expected = {("git.lan", "A"): GIT, ("git", "A"): GIT, ("git.lan", "AAAA"): ["fd00::1"],
                ("db.lan", "AAAA"): "NODATA", ("x.db.lan", "A"): "NXDOMAIN",
                ("1.0.0.10.in-addr.arpa", "PTR"): ["git.lan."],
                ("1." + "0." * 29 + "d.f.ip6.arpa", "PTR"): ["git.lan."]}
    assert {key: daemon.resolve(*key) for key in expected} == expected


@pytest.mark.parametrize("line", [
    "$TTL abc", "mail MX 65536 git", "big 4294967296 A 10.0.0.1", "open A ( 10.0.0.2",
    "hello world", "other.test. A 10.0.0.2", "git CNAME other", "$INCLUDE missing.zone",
])
def test_bad_zone_stops_the_start_with_the_true_line(zone, line):
    daemon = zone(f"git A (\n 10.0.0.1 )\n\n; note\n{line}\nlast A 10.0.0.9", start=False)
    assert "corp.zone:9:" in daemon.cli("serve", status=2).stderr


def test_agrees_with_bind_knot_nsd_and_powerdns_on_the_ferret_cases(serve):
    """Each case has a profile and a client of its own, so one daemon serves them all."""
    cases = dict(enumerate(map(json.loads,
                               outside_data("zones/ferret.jsonl").read_text().splitlines())))
    sources = {number: f"127.1.{number // 250}.{number % 250 + 1}" for number in cases}
    daemon = serve(*(f"profile case{number} {sources[number]}/32 {{\nzone {number}.zone\n}}"
                     for number in cases),
                   files={f"{number}.zone": case["zone"] for number, case in cases.items()})
    disagreements = []
    for number, case in cases.items():
        reply = daemon.query(case["name"], case["type"], source=sources[number], tcp=True)
        if (rcode(reply), lines_of(reply)) != (case["rcode"], sorted(case["answer"])):
            disagreements.append((case, rcode(reply), lines_of(reply)))
    assert cases and disagreements == []
