"""summary's sparkline, top, leaked, audit, suggest and replay."""

import random

import pytest

from harness.programs import dnsmoat, dnsmoat_log, json_lines
from harness.traffic import DAY, EVERYDAY, HOUR, MINUTE, cut

HASH = random.Random(5).randbytes(24).hex()
TUNNEL = [f"{part}.evil.example" for part in cut(random.Random(6).randbytes(1000).hex(), 50)]


@pytest.fixture
def daemon(proxy, upstream):
    upstream.set("*.wild.example 60 A 192.0.2.1", "*.example 60 A 192.0.2.2")
    return proxy("allow *.wild.example", "allow used.example", "allow idle.example")


def log(daemon, command, *arguments):
    return json_lines(daemon.log(command, "--json", *arguments))


def test_the_sparkline_shows_where_the_queries_are(traffic):
    traffic.series(["pypi.org"] * 80, 0.001)
    traffic.ask(9.5, "pypi.org")
    summary = traffic.run("summary", env={"LC_ALL": "C.UTF-8"}).stdout
    assert "Activity   █        ▁  (1s each)" in summary
    assert traffic.run("summary", env={"LC_ALL": "C"}).stdout.isascii()


def test_top_ranks_by_the_chosen_field(traffic):
    traffic.series(["a.one.example", "b.one.example", "c.one.example"] + ["two.example"] * 2)
    assert [(row["base"], row["queries"]) for row in traffic.json("top")] == \
        [("one.example", 3), ("two.example", 2)]
    assert [row["name"] for row in traffic.json("top", "--by", "name", "-n", 1)] == ["two.example"]
    assert "base, name" in traffic.run("top", "--by", "colour", status=2).stderr


def test_leaked_lists_just_what_reached_the_upstream(daemon, upstream):
    for name in "api.wild.example", "used.example", f"{HASH}.wild.example", "no.example":
        daemon.query(name)
    daemon.query("api.wild.example", source="127.0.0.2")
    daemon.query("mail.wild.example", "MX")
    daemon.cli("approve", "granted.example", "--agent", "127.0.0.1")
    daemon.wait_for_answer("granted.example", ["192.0.2.2"])
    rows = log(daemon, "leaked")
    leaked = [row for row in rows if row["outcome"] == "leaked"]
    assert [(row["agent"], row["name"], row["route"]) for row in leaked] == [
        ("127.0.0.1", "api.wild.example", "lease"), ("127.0.0.2", "api.wild.example", "joined"),
        ("127.0.0.1", "granted.example", "approval")]
    assert {row["name"] for row in leaked} == upstream.names() - {"used.example", "idle.example"}
    assert sum(row["bits"] for row in rows) == sum(row["bits"] for row in daemon.rows()) > 0
    assert {row["name"]: row["verdict"] for row in rows if row["outcome"] == "stopped"} == \
        {f"{HASH}.wild.example": "held", "no.example": "denied"}
    assert "outside the bound" in daemon.log("leaked").stdout


def test_leaked_shows_trusted_routes(proxy, new_upstream):
    inside = new_upstream("*.corp.example 60 A 10.0.0.9")
    daemon = proxy(f"upstream inside {inside.endpoint} trusted", "allow *.corp.example via=inside")
    daemon.query("db.corp.example")
    for arguments in (), ("-c", daemon.config, "--since", "1h"):
        assert [row["route"] for row in log(daemon, "leaked", *arguments)] == ["trusted"]


def test_leaked_does_not_guess_from_a_capture(traffic):
    traffic.series(TUNNEL)
    assert "cannot be known" in traffic.run("leaked").stdout
    assert [row["outcome"] for row in traffic.json("leaked")] == ["unknown"]


def test_audit_finds_permission_creep(daemon):
    for name in "api.wild.example", "cdn.wild.example", "used.example":
        daemon.query(name)
    for name, time in ("long.example", "forever"), ("brief.example", "1h"), ("gone.example", "9d"):
        daemon.cli("approve", name, "--agent", "127.0.0.1", "--for", time)
    daemon.cli("revoke", "gone.example")
    creep = log(daemon, "audit", "--creep", "-c", daemon.config)
    assert [(row["kind"], row["rule"] or row["name"], row["names"]) for row in creep] == [
        ("long-approval", "long.example", []),
        ("wide-wildcard", "allow *.wild.example", ["api.wild.example", "cdn.wild.example"]),
        ("unused-rule", "allow idle.example", [])]
    assert [row["kind"] for row in log(daemon, "audit")] == ["approve"] * 3 + ["revoke"]
    text = dnsmoat_log("audit", "-c", daemon.config).stdout
    assert "revoke" in text and "dnsmoat.conf:4" in text


def suggested(traffic, tmp_path):
    path = tmp_path / "suggested.rules"
    path.write_text(traffic.run("suggest").stdout)
    dnsmoat("check", "-e", "upstream outside 127.0.0.1:9", "-e", f"rules {path}")
    rules = [line.split("#")[0].strip() for line in path.read_text().splitlines()]
    return path, [rule for rule in rules if rule]


def test_suggest_allows_the_ordinary_names_and_no_tunnel(traffic, tmp_path):
    traffic.series(EVERYDAY + TUNNEL + ["pypi.org.svc.cluster.local", "1.2.0.192.in-addr.arpa"])
    traffic.ask(5, "mail.example", rdtype="MX")
    path, rules = suggested(traffic, tmp_path)
    assert sorted(rules) == sorted([f"allow {name}" for name in EVERYDAY]
                                   + ["allow mail.example types=A,AAAA,MX"])
    assert f"# allow {min(TUNNEL)}" in path.read_text()
    after = {row["name"]: row["after"] for row in traffic.json("replay", "-c", path)}
    assert {after[name] for name in EVERYDAY} == {"allowed"}
    assert {after[name] for name in TUNNEL} == {"denied", "quarantined"}


def test_suggest_uses_a_wildcard_only_for_many_names_of_one_owner(traffic, tmp_path):
    for parent in "big.example", "github.io":
        traffic.series([f"{word}{n}.{parent}" for word in ("cdn", "api", "img") for n in range(9)])
    rules = suggested(traffic, tmp_path)[1]
    assert rules[-1] == "allow *.big.example" and len(rules) == 28


def test_a_hostile_name_becomes_no_rule(traffic, tmp_path):
    labels = [b"*", b"x\nallow *", b"a b", b"a.b", b"#", b"\0", b"\xc3\xa9", b"x types=TXT"]
    traffic.series([[label, b"site%d" % n, b"example"] for n, label in enumerate(labels)]
                   + [[b"*"], [], "192.0.2.1", "pypi.org"])
    assert suggested(traffic, tmp_path)[1] == ["allow pypi.org"]


def test_suggest_stays_within_the_prefetch_limit(traffic, tmp_path):
    traffic.series([f"www.site{n}.example" for n in range(2010)])
    assert sum(rule.endswith(" lazy") for rule in suggested(traffic, tmp_path)[1]) == 10


def test_replay_under_the_same_policy_changes_nothing_and_touches_nothing(daemon, upstream):
    for name in "api.wild.example", "used.example", f"{HASH}.wild.example", "no.example":
        daemon.query(name)
    daemon.cli("approve", "no.example", "--agent", "127.0.0.1")
    daemon.wait_for_answer("no.example", ["192.0.2.2"])
    for name in TUNNEL:
        daemon.query(name)
    daemon.stop()
    before = len(upstream.packets), {path: path.read_bytes() for path in daemon.state.iterdir()}
    assert log(daemon, "replay", "-c", daemon.config) == []
    changes = log(daemon, "replay", "-c", daemon.config, "-e", "deny used.example", "--rules-only")
    assert {(row["name"], row["before"], row["after"]) for row in changes} == \
        {("used.example", "allowed", "denied"), ("no.example", "allowed", "denied")}
    assert before == (len(upstream.packets),
                      {path: path.read_bytes() for path in daemon.state.iterdir()})


def test_replay_spends_and_refills_the_budget_on_the_logs_clock(traffic):
    names = [f"{word}.wild.example" for word in "api cdn img www docs mail blog shop".split()]
    traffic.series(names, MINUTE)
    traffic.ask(900 * DAY + HOUR, "wiki.wild.example")
    rows = traffic.json("replay", "-e", "allow *.wild.example", "-e", "budget 12")
    after = {row["name"]: row["after"] for row in rows}
    assert [after[name] for name in (names[0], names[-1], "wiki.wild.example")] == \
        ["allowed", "over-budget", "allowed"]


def test_replay_needs_a_sound_policy(traffic):
    traffic.ask(0, "pypi.org")
    assert "-c FILE" in traffic.run("replay", status=2).stderr
    assert "alow" in traffic.run("replay", "-e", "alow x.example", status=2).stderr
