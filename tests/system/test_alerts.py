"""Holding, alerts and their folding, and the daemon's own messages."""

import contextlib
import ipaddress
import itertools
import os
import re
import signal
import sqlite3
import subprocess

import pytest
from harness.client import question
from harness.monitoring import Hook, Scraper, alerts, final_alerts, locked_log, secret
from harness.programs import DNSMOAT, environment
from harness.waiting import PATIENCE, wait_for

ADDRESS = ["192.0.2.1"]
SECRET = secret(0, "cdn.example")
WORDS = "api www static images docs mail files assets login status media download".split()


@pytest.fixture(autouse=True)
def records(upstream):
    upstream.set("*.example A 192.0.2.1", "*.com A 192.0.2.1", "*.org A 192.0.2.1",
                 "*.net A 192.0.2.1")


def wait_for_alert(daemon, kind):
    return wait_for(lambda: alerts(daemon, kind), f"a {kind} alert")[0]


def test_a_secret_is_held_on_its_first_query_and_never_leaves(proxy, upstream):
    daemon = proxy("allow *.cdn.example")
    assert [daemon.resolve(SECRET, rdtype) for rdtype in ("A", "AAAA")] == ["NXDOMAIN"] * 2
    assert daemon.resolve("www.cdn.example", source="127.0.0.2") == ADDRESS
    [alert] = final_alerts(daemon)
    assert upstream.names() == {"www.cdn.example"}
    assert (alert["kind"], alert["agent"], alert["name"]) == ("high-score", "127.0.0.1", SECRET)
    assert alert["score"] >= 70 and "hex" in alert["evidence"]


def test_without_holding_a_secret_leaves_but_still_raises_its_alert(proxy, upstream):
    daemon = proxy("allow *.cdn.example", "hold-score off")
    assert daemon.resolve(SECRET) == ADDRESS
    assert upstream.names() == {SECRET}
    assert len(final_alerts(daemon, "high-score")) == 1


@pytest.mark.parametrize("rule", [f"allow {SECRET}", f"allow {SECRET} lazy",
                                  "allow *.cdn.example via=inside"])
def test_exact_rules_and_trusted_routes_are_never_held(proxy, new_upstream, rule):
    inside = new_upstream("*.example A 192.0.2.1")
    daemon = proxy(f"upstream inside {inside.endpoint} trusted", rule, "hold-score 1")
    assert daemon.resolve(SECRET) == ADDRESS


def test_a_paid_lease_is_never_held_but_another_agent_has_not_paid(proxy, upstream):
    daemon = proxy("allow *.cdn.example", "hold-score off")
    assert daemon.resolve(SECRET) == ADDRESS
    daemon.configure(f"upstream outside {upstream.endpoint}", "allow *.cdn.example")
    daemon.restart()
    assert daemon.resolve(SECRET) == ADDRESS
    assert daemon.resolve(SECRET, source="127.0.0.2") == "NXDOMAIN"


def test_both_address_types_agree_while_the_score_climbs_past_the_threshold(proxy, upstream):
    daemon = proxy("allow *.cdn.example", "quarantine off", "budget 64KiB")
    names = [f"{secret(number)[:6]}.cdn.example" for number in range(60)]
    outcomes = {name: (daemon.resolve(name) == ADDRESS, daemon.resolve(name, "AAAA") == "NODATA")
                for name in names}
    assert set(outcomes.values()) == {(True, True), (False, False)}
    assert upstream.names() == {name for name in names if outcomes[name][0]}


@pytest.mark.parametrize("count", [41, 700])
def test_a_burst_is_one_alert_whose_evidence_covers_all_of_it(proxy, new_folder, count):
    hook = Hook(new_folder())
    daemon = proxy(hook.line)
    for number in range(count):
        daemon.resolve(secret(number))
    pattern = rf"{count} new subdomains of evil\.example in \w+, hex, about [\d.]+ [kK]i?B"
    wait_for(lambda: re.match(pattern, wait_for_alert(daemon, "high-score")["evidence"]), pattern)
    assert daemon.stop().count("alert high-score") == 1
    assert len(alerts(daemon)) == len(hook.events(event="alert")) == 1


def test_a_later_name_cannot_wipe_out_the_evidence_of_a_burst(proxy):
    daemon = proxy("quarantine off")
    for name in [*map(secret, range(12)), secret(12, "decoy.example")]:
        daemon.resolve(name)
    [alert] = final_alerts(daemon)
    assert re.fullmatch(r"12 new subdomains of evil\.example .*; 13 high-scoring names in all",
                        alert["evidence"])


def test_revisions_keep_the_size_that_retention_goes_by(proxy):
    daemon = proxy()
    for number in range(5):
        daemon.resolve(secret(number))
    assert final_alerts(daemon)[0]["evidence"].startswith("5 new")
    with contextlib.closing(sqlite3.connect(daemon.state / "log.db")) as log:
        log.execute("DELETE FROM alerts")
        assert log.execute("SELECT bytes FROM usage WHERE name = 'alerts'").fetchone() == (0,)


def test_each_agent_has_an_alert_of_its_own(proxy):
    daemon = proxy()
    for number in range(8):
        daemon.resolve(secret(number), source="127.0.0.2" if number < 3 else "127.0.0.3")
    assert [(alert["agent"], alert["evidence"][:5]) for alert in final_alerts(daemon)] == [
        ("127.0.0.2", "3 new"), ("127.0.0.3", "5 new")]


@pytest.mark.parametrize("line, agent", [("budget 64", "127.0.0.1"), ("budget-total 64", None)])
def test_a_budget_alerts_once_when_low_and_once_when_empty(proxy, line, agent):
    daemon = proxy("allow *.cdn.example", "hold-score off", line)
    outcomes = [daemon.resolve(f"{word}{suffix}.cdn.example")
                for suffix in ("", "2", "3") for word in WORDS]
    assert outcomes[0] == ADDRESS and outcomes.count("NXDOMAIN") > 1
    low, empty = [alert for alert in final_alerts(daemon) if alert["kind"] != "high-score"]
    assert (low["kind"], low["agent"]) == ("budget-low", agent)
    assert (empty["kind"], empty["agent"]) == ("budget-empty", agent)
    assert 80 <= int(re.match(r"(\d+)% of .* budget of 64 B is spent", low["evidence"])[1]) <= 100


def test_bad_answers_are_one_alert(proxy, upstream):
    upstream.set("rebind.cdn.example A 10.0.0.7")
    daemon = proxy("allow *.cdn.example")
    assert [daemon.resolve("rebind.cdn.example") for _ in range(3)] == ["NXDOMAIN"] * 3
    [alert] = final_alerts(daemon)
    assert (alert["kind"], alert["name"]) == ("bad-answer", "rebind.cdn.example")
    assert re.search(r"private address.*10\.0\.0\.7.*3 blocked queries", alert["evidence"])


def test_a_dead_upstream_is_one_alert_and_its_return_is_said(serve, new_upstream):
    upstream = new_upstream("*.example A 192.0.2.1", start=False)
    daemon = serve(f"upstream outside {upstream.endpoint}", "a.example", "b.example")
    assert "the upstream outside left" in wait_for_alert(daemon, "upstream-down")["evidence"]
    upstream.start()
    daemon.wait_for_answer("a.example", ADDRESS)
    assert daemon.stop().count("the upstream outside answers again") == 1
    assert len(alerts(daemon)) == 1


def test_an_unwritable_log_is_told_at_once_and_stored_afterwards(proxy, new_folder):
    hook = Hook(new_folder())
    daemon = proxy(hook.line)
    with locked_log(daemon):
        daemon.resolve("a.example")
        assert "cannot be written" in hook.wait_for(kind="log-loss")["text"]
    assert "no query has been lost" in wait_for_alert(daemon, "log-loss")["evidence"]
    assert len(final_alerts(daemon)) == len(hook.events(event="alert")) == 1


def test_lost_rows_are_counted_in_one_alert(proxy, new_port):
    scraper = Scraper(new_port())
    daemon = proxy(scraper.line, "rate-limit off", "quarantine off")
    wire = question(".".join(["a" * 60] * 4)).to_wire()
    with locked_log(daemon), daemon.connect() as connection:
        while not (lost := int(scraper.series()["log_lost_rows_total"])):
            for _ in range(100):
                for _ in range(50):
                    connection.send(wire)
                for _ in range(50):
                    connection.receive_wire()
    [alert] = final_alerts(daemon, "log-loss")
    assert alert["evidence"].startswith(f"{lost} queries were answered without a row")


REGISTRIES = ["pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "github.com",
              "codeload.github.com", "objects.githubusercontent.com", "deb.debian.org"]
SEARCH = ["default.svc.cluster.local", "svc.cluster.local", "cluster.local"]
CLOUD = ["d1q6f0aelx0por.cloudfront.net", "ec2-203-0-113-25.compute-1.amazonaws.com",
         "a1b2c3d4e5f60718293a4b5c6d7e8f90-1234567890.us-west-2.elb.amazonaws.com",
         "0123456789abcdef0fedcba987654321.r2.cloudflarestorage.com",
         "xn--bcher-kva.example", "xn--80akhbyknj4f.xn--e1afmkfd.example"]
HONEST = {
    "package install": REGISTRIES * 100,
    "search list": [f"{name}.{suffix}" for name in REGISTRIES + CLOUD + ["db", "unlisted.org"]
                    for suffix in SEARCH],
    "wildcard": [f"{word}.cdn.example" for word in WORDS],
    "reverse": [ipaddress.ip_address(bytes.fromhex(secret(number)[:size])).reverse_pointer
                for number in range(60) for size in (8, 32)],
    "punycode and cloud": CLOUD * 5,
}


@pytest.mark.parametrize("traffic", HONEST)
def test_honest_traffic_raises_no_alert(proxy, traffic):
    daemon = proxy(*REGISTRIES, *CLOUD, "allow *.cdn.example", "search " + " ".join(SEARCH))
    types = ["PTR"] if traffic == "reverse" else ["A", "AAAA"]
    for name, rdtype in itertools.product(HONEST[traffic], types):
        answer = daemon.resolve(name, rdtype)
        assert answer in (["NXDOMAIN"] if name.endswith(("local", "arpa")) else [ADDRESS, "NODATA"])
    assert daemon.resolve("pypi.org") == ADDRESS
    assert final_alerts(daemon) == []


def test_expansions_of_a_search_list_that_was_not_declared_raise_no_alert(proxy):
    daemon = proxy(*REGISTRIES)
    for name, suffix, rdtype in itertools.product(REGISTRIES * 3, SEARCH, ["A", "AAAA"]):
        assert daemon.resolve(f"{name}.{suffix}", rdtype) == "NXDOMAIN"
    assert final_alerts(daemon) == []


def flood(daemon, agents):
    for number in range(agents):
        daemon.resolve(secret(number), source=f"127.0.{1 + number // 250}.{1 + number % 250}")


def test_messages_are_rationed_under_a_flood_while_every_alert_is_stored(proxy):
    daemon = proxy()
    flood(daemon, 400)
    output = daemon.stop()
    shown = output.count("alert high-score")
    assert shown < 100
    assert shown + sum(map(int, re.findall(r"messages not shown: (\d+)", output))) == 400
    assert len(alerts(daemon)) == 400


def test_queries_are_answered_while_nobody_reads_standard_error(proxy, new_folder):
    hook = Hook(new_folder(), then="printf %2000s >&2")
    daemon = proxy(hook.line, start=False)
    reading, writing = os.pipe()
    with subprocess.Popen([DNSMOAT, "serve", "-c", daemon.config], stderr=writing,
                          env=environment()) as process, open(reading, "rb") as output:
        try:
            assert any(b"ready" in line for line in output)
            os.write(writing, b"\n" * 60000)
            flood(daemon, 50)
            wait_for(lambda: len(hook.events(event="alert")) == 50, "every event")
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
            os.close(writing)
    assert len(alerts(daemon)) == 50
