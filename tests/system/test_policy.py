"""The order of deciding, negative answers, and who gets which rules."""

import datetime
import time

import dns.flags
import dns.rdatatype
import pytest

from harness.client import outcome, question, rcode
from harness.samples import GIT, OUTSIDE, ZONE
from harness.waiting import wait_for

SINK = ["192.0.2.99"]
SINKHOLE_ADDRESS = "sinkhole-address 192.0.2.99 2001:db8::99"
ANSWERED = [OUTSIDE]


@pytest.fixture
def upstream(new_upstream):
    """It would answer any name, so a denial is always the daemon's."""
    return new_upstream(f"*.test A {OUTSIDE}")


def assert_outcomes(daemon, expected, **route):
    assert {name: daemon.resolve(name, **route) for name in expected} == expected


def extended_errors(reply):
    """The options' codes and texts."""
    wires = [option.to_wire() for option in reply.options if option.otype == 15]
    return [(int.from_bytes(wire[:2], "big"), wire[2:].decode()) for wire in wires]


@pytest.mark.parametrize("pattern, apex, below", [
    ("example.test", ANSWERED, "NXDOMAIN"),
    ("*.example.test", "NODATA", ANSWERED),
    (".example.test", ANSWERED, ANSWERED),
])
def test_pattern_covers_its_names_and_only_those_reach_the_upstream(proxy, upstream, pattern,
                                                                    apex, below):
    expected = {"example.test": apex, "api.example.test": below, "eu.api.example.test": below,
                "notexample.test": "NXDOMAIN", "example.test.other.test": "NXDOMAIN"}
    assert_outcomes(proxy(f"allow {pattern}"), expected)
    assert upstream.names() == {name for name in expected if expected[name] == ANSWERED}


def test_rules_match_whole_labels(proxy, upstream):
    daemon = proxy("allow *.example.test", "hold-score off")
    for name in r"api\.example.test", r"api.x\007example.test", r"api.example\.test", \
            r"api.example\000.test":
        assert daemon.resolve(name) == "NXDOMAIN"
    assert upstream.packets == []


@pytest.mark.parametrize("order", [1, -1], ids=["forward", "backward"])
def test_most_specific_rule_wins_whatever_the_order(proxy, upstream, order):
    rules = ["allow *.example.test", "deny .ads.example.test", "allow ok.ads.example.test",
             "sinkhole trap.example.test", "deny *.closed.test", "allow .open.closed.test"]
    daemon = proxy(SINKHOLE_ADDRESS, *rules[::order])
    expected = {"api.example.test": ANSWERED, "ads.example.test": "NXDOMAIN",
                "www.ads.example.test": "NXDOMAIN", "ok.ads.example.test": ANSWERED,
                "trap.example.test": SINK, "www.closed.test": "NXDOMAIN",
                "www.open.closed.test": ANSWERED}
    assert_outcomes(daemon, expected)
    assert upstream.names() == {"open.closed.test",
                                *(name for name in expected if expected[name] == ANSWERED)}
    assert [(row["verdict"], row["rule"]) for row in daemon.rows()[:5]] == [
        ("allowed", "allow *.example.test"), ("denied", "deny .ads.example.test"),
        ("denied", "deny .ads.example.test"), ("allowed", "allow ok.ads.example.test"),
        ("sinkholed", "sinkhole trap.example.test")]


@pytest.mark.parametrize("actions, expected", [
    (["allow"], GIT), (["allow", "sinkhole"], SINK), (["allow", "sinkhole", "deny"], "NXDOMAIN"),
], ids=["zone", "sinkhole", "deny"])
def test_tie_goes_to_deny_then_sinkhole_then_zone(local, upstream, actions, expected):
    daemon = local(f"upstream outside {upstream.endpoint}", SINKHOLE_ADDRESS,
                   *(f"{action} .corp.test" for action in actions))
    assert daemon.resolve("git.corp.test") == expected
    assert upstream.packets == []


def test_denial_has_ra_a_short_soa_and_an_error_that_tells_nothing(proxy, upstream):
    daemon = proxy("deny .secret-rule.test")
    for name in "unlisted.test", "www.secret-rule.test":
        reply = daemon.exchange(question(name, use_edns=0))
        assert outcome(reply) == "NXDOMAIN" and reply.flags & dns.flags.RA
        [soa] = reply.authority
        assert (soa.rdtype, soa.ttl, soa[0].minimum) == (dns.rdatatype.SOA, 5, 5)
        [(code, text)] = extended_errors(reply)
        assert code == 15 and "secret-rule" not in text and not any(map(str.isdigit, text))
    assert [row["rule"] for row in daemon.rows(verdict="denied")] == \
        [None, "deny .secret-rule.test"]
    assert upstream.packets == []


def test_ancestor_of_an_allowed_name_is_nodata(local, upstream):
    daemon = local(f"upstream outside {upstream.endpoint}", "allow api.eu.example.test")
    for name in "eu.example.test", "example.test", "test":
        reply = daemon.query(name)
        assert outcome(reply) == "NODATA" and reply.flags & dns.flags.RA
    assert daemon.resolve("us.example.test") == "NXDOMAIN"
    assert {row["verdict"] for row in daemon.rows()} == {"denied"}
    assert upstream.names() <= {"api.eu.example.test"}


def test_special_names_are_answered_locally(proxy, upstream):
    daemon = proxy(SINKHOLE_ADDRESS, "default sinkhole")
    expected = {("localhost", "A"): ["127.0.0.1"], ("localhost", "AAAA"): ["::1"],
                ("app.localhost", "A"): ["127.0.0.1"], ("_dns.resolver.arpa", "SVCB"): "NODATA",
                ("use-application-dns.net", "A"): "NXDOMAIN",
                ("10.2.0.192.in-addr.arpa", "PTR"): "NXDOMAIN",
                ("1." + "0." * 29 + "d.f.ip6.arpa", "PTR"): "NXDOMAIN"}
    assert {key: daemon.resolve(*key) for key in expected} == expected
    assert {row["verdict"] for row in daemon.rows()} == {"local"}
    assert upstream.packets == []


def test_rule_beats_a_special_name(serve):
    assert serve("deny .localhost").resolve("app.localhost") == "NXDOMAIN"


def test_allowed_name_with_no_upstream_fails(serve):
    daemon = serve("allow example.test")
    assert daemon.resolve("example.test") == "SERVFAIL"
    assert daemon.last_row()["verdict"] == "failed"


def test_sinkhole_answers_addresses_only(proxy, upstream):
    daemon = proxy(SINKHOLE_ADDRESS, "default sinkhole", "deny denied.test")
    assert [daemon.resolve("unlisted.test", rdtype) for rdtype in ("A", "AAAA", "TXT")] == \
        [SINK, ["2001:db8::99"], "NODATA"]
    assert {row["verdict"] for row in daemon.rows()} == {"sinkholed"}
    assert extended_errors(daemon.exchange(question("unlisted.test", use_edns=0)))[0][0] == 4
    assert daemon.resolve("denied.test") == "NXDOMAIN"
    assert upstream.packets == []


def test_search_expansions_are_never_sinkholed(proxy):
    daemon = proxy(SINKHOLE_ADDRESS, "default sinkhole", "search svc.lan", "allow example.test")
    assert_outcomes(daemon, {"anything.svc.lan": "NXDOMAIN", "example.test.other.lan": "NXDOMAIN",
                             "anything.other.lan": SINK})


def test_rule_runs_out_while_serving(proxy, upstream):
    end = datetime.datetime.fromtimestamp(time.time() + 3, datetime.timezone.utc)
    daemon = proxy("allow past.test until=2001-01-01", "allow future.test until=2099-01-01",
                   f"allow soon.test until={end:%Y-%m-%dT%H:%M:%SZ}")
    assert_outcomes(daemon, {"past.test": "NXDOMAIN", "future.test": ANSWERED})
    daemon.wait_for_answer("soon.test", "NXDOMAIN")
    assert time.time() >= int(end.timestamp())
    assert "past.test" not in upstream.names()


def test_client_outside_clients_is_refused(proxy, upstream):
    daemon = proxy("clients 127.0.1.0/24", "allow *.example.test")
    for tcp in False, True:
        assert daemon.resolve("www.example.test", source="127.0.2.1", tcp=tcp) == "REFUSED"
    assert daemon.resolve("api.example.test", source="127.0.1.1") == ANSWERED
    assert [row["verdict"] for row in daemon.rows()] == ["refused", "refused", "allowed"]
    assert upstream.names() == {"api.example.test"}


def test_only_loopback_and_private_clients_are_admitted_by_default(local, new_namespace):
    namespace = new_namespace()
    daemon = local(namespace=namespace)
    for source, expected in ("10.9.9.9", GIT), ("192.168.9.9", GIT), ("203.0.113.9", "REFUSED"):
        namespace.run("ip", "address", "add", source, "dev", "lo")
        assert daemon.resolve("git.corp.test", source=source) == expected


def test_profile_adds_rules_and_zones_but_cannot_undo_a_deny(proxy):
    daemon = proxy("allow common.test", "deny .banned.test",
                   "profile builders 127.0.1.0/24 {", "allow extra.test", "zone corp.zone",
                   "allow api.banned.test", "}", files={"corp.zone": ZONE})
    assert_outcomes(daemon, {"common.test": ANSWERED, "extra.test": ANSWERED, "git.corp.test": GIT,
                             "api.banned.test": "NXDOMAIN"}, source="127.0.1.1")
    assert_outcomes(daemon, {"common.test": ANSWERED, "extra.test": "NXDOMAIN",
                             "git.corp.test": "NXDOMAIN"}, source="127.0.2.1")


def test_profile_is_chosen_by_listener_then_agent_then_longest_network(serve, new_port):
    port = new_port()
    profiles = ["wide 127.1.0.0/16", "narrow 127.1.1.0/24", "named", "bound"]
    daemon = serve(
        *(f"profile {profile} {{\ndefault sinkhole\nsinkhole-address 192.0.2.{number}\n}}"
          for number, profile in enumerate(profiles, 1)),
        "agent alice 127.1.1.7 profile=named", f"listen 127.0.0.1:{port} profile=bound")
    routes = [{"source": "127.1.2.1"}, {"source": "127.1.1.1"}, {"source": "127.1.1.7"},
              {"source": "127.1.1.7", "port": port}]
    assert [daemon.resolve("unlisted.test", **route) for route in routes] == \
        [[f"192.0.2.{number}"] for number in range(1, 5)]


def test_agent_is_the_listeners_then_the_named_then_the_address(serve, new_port):
    port = new_port()
    daemon = serve("agent alice 127.0.0.2 127.0.0.3", f"listen 127.0.0.1:{port} agent=box")
    for source in "127.0.0.2", "127.0.0.3", "127.0.0.4":
        daemon.query("localhost", source=source)
    daemon.query("localhost", source="127.0.0.2", port=port)
    assert [row["agent"] for row in daemon.rows()] == ["alice", "alice", "127.0.0.4", "box"]


def test_rate_limit_refuses_one_agents_excess_without_rows(local):
    daemon = local("rate-limit 5")
    started = time.monotonic()
    outcomes = [daemon.resolve("git.corp.test", source="127.0.0.2") for _ in range(300)]
    answered = outcomes.count(GIT)
    assert 5 <= answered <= 5 * (time.monotonic() - started + 2)
    assert outcomes.count("REFUSED") == 300 - answered
    assert daemon.resolve("git.corp.test", source="127.0.0.3") == GIT
    assert len(daemon.rows(agent="127.0.0.2")) == answered
    wait_for(lambda: daemon.resolve("git.corp.test", source="127.0.0.2") == GIT, "the limit's end")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rule_file_as_people_save_it_means_the_same(proxy, upstream, encoding):
    text = "# ours\r\n  Example.TEST.  \r\nexample.test\r\n\r\n\tbücher.test # shop\r\n*.CDN.test."
    daemon = proxy("rules list.txt", files={"list.txt": text.encode(encoding)})
    names = {"example.test", "xn--bcher-kva.test", "img.cdn.test"}
    assert_outcomes(daemon, dict.fromkeys(names, ANSWERED))
    assert upstream.names() == names


@pytest.mark.parametrize("line, advice", [
    ("https://example.test/path", "example.test"), ("example.test:443", "example.test"),
    ("api.*.example.test", "*.example.test"), ("192.0.2.1", "address"),
    ("upstream other 127.0.0.1:9", "rule file"),
])
def test_bad_rule_stops_the_start_with_its_place_and_advice(serve, line, advice):
    daemon = serve("rules list.txt", files={"list.txt": f"good.test\n{line}\n"}, start=False)
    errors = daemon.cli("serve", status=2).stderr
    assert "list.txt:2:" in errors and advice in errors.replace(line, "")


def test_explain_agrees_with_the_daemon_and_sends_nothing(local, upstream):
    daemon = local("allow *.example.test", "deny .ads.example.test", "sinkhole trap.test",
                   SINKHOLE_ADDRESS, f"upstream outside {upstream.endpoint}")
    names = ["api.example.test", "x.ads.example.test", "trap.test", "git.corp.test", "other.test",
             "example.test", "localhost"]
    explained = daemon.cli_json("explain", *names, status=None)
    assert upstream.packets == [] and daemon.rows() == []
    for number, each in enumerate(explained[:3], 1):
        assert each["source"].endswith(f"dnsmoat.conf:{number}") and each["parts"]
    assert explained[0]["bits"] > 0
    rcodes = [rcode(daemon.query(name, source=f"127.0.0.{host}"))
              for host, name in enumerate(names, 2)]
    # Only the upstream could tell the first.
    assert [each["rcode"] for each in explained] == [None, *rcodes[1:]]
    fields = "name", "verdict", "rule", "base", "score"
    assert [[each.get(field) for field in fields] for each in explained] == \
        [[row[field] for field in fields] for row in daemon.rows()]
