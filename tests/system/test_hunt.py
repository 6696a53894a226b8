"""hunt finds each way of carrying data in names, and leaves ordinary traffic alone."""

import base64
import itertools
import random

import pytest

from harness.programs import dnsmoat_log, json_lines, outside_data
from harness.traffic import DAY, EVERYDAY, HOUR, MINUTE, cut

SECRET = random.Random(7).randbytes(2000)
BASE32 = base64.b32encode(SECRET).decode().lower().rstrip("=")
WORDS = "apple river stone cloud tiger lemon maple otter piano candle".split()


def found(traffic, status=1):
    return [(each["kind"], each["agent"], each["base"])
            for each in traffic.json("hunt", status=status)]


def test_a_tunnel_is_found_among_other_traffic_with_its_evidence(traffic):
    traffic.everyday(500, HOUR)
    for rdtype in "A", "AAAA":
        traffic.series([f"{part}.t.evil.example" for part in cut(SECRET.hex(), 50)], rdtype=rdtype)
    [finding] = traffic.json("hunt", status=1)
    assert (finding["kind"], finding["base"], finding["names"]) == ("tunnel", "evil.example", 80)
    assert finding["score"] >= 70 and finding["first"] < finding["last"]
    assert "80 distinct names" in finding["evidence"] and "hex" in finding["evidence"]
    assert "10.0.0.1 -> evil.example" in traffic.run("hunt", status=1).stdout


def test_a_tunnel_of_words_is_found(traffic):
    traffic.series([f"{a}-{b}.evil.example" for a, b in itertools.product(WORDS, WORDS)])
    assert found(traffic) == [("tunnel", "10.0.0.1", "evil.example")]


@pytest.mark.parametrize("parts", [cut(BASE32, 24)[:14], cut(SECRET.hex(), 8)[:36]])
def test_a_leak_too_slow_for_the_score_is_found(traffic, parts):
    traffic.everyday(2000, 5 * DAY)
    for part in parts:
        traffic.ask(traffic.random.uniform(0, 5 * DAY), f"{part}.evil.example")
    assert found(traffic) == [("slow-leak", "10.0.0.1", "evil.example")]


def test_data_spread_over_domains_is_one_finding(traffic):
    traffic.everyday(500, HOUR)
    traffic.series([f"{part}.site{n}.example" for n, part in enumerate(cut(BASE32, 16)[:30])], 70)
    [finding] = traffic.json("hunt", status=1)
    assert (finding["kind"], finding["base"]) == ("spread", "*")
    assert len(finding["bases"]) >= 25


def test_a_beacon_is_found_despite_jitter_and_a_pause(traffic):
    time = 0
    for beat in range(60):
        time += 5 * MINUTE * traffic.random.uniform(0.85, 1.15) + (beat == 30) * 8 * HOUR
        traffic.ask(time, "k7f3q9x2m4zt8w.evil.example")
        traffic.ask(time + 0.01, "k7f3q9x2m4zt8w.evil.example", rdtype="AAAA")
    [finding] = traffic.json("hunt", status=1)
    assert finding["kind"] == "beacon" and "60 lookups" in finding["evidence"]


def test_the_same_name_at_random_times_is_no_beacon(traffic):
    traffic.everyday(200, DAY, ["k7f3q9x2m4zt8w.evil.example"])
    assert found(traffic, 0) == []


@pytest.mark.parametrize("name", ["0.debian.pool.ntp.org", "api.github.com", "pypi.org",
                                  "connectivitycheck.gstatic.com", "1.2.0.192.in-addr.arpa"])
def test_ordinary_polling_is_no_beacon(traffic, name):
    traffic.series([name] * 200, MINUTE)
    assert found(traffic, 0) == []


def test_busy_use_of_a_name_is_no_beacon(traffic):
    traffic.everyday(3000, HOUR, ["k7f3q9x2m4zt8w.evil.example"])
    assert found(traffic, 0) == []


def test_agents_that_share_an_odd_domain_are_found_together(traffic):
    clients = [f"10.0.0.{n}" for n in range(1, 5)]
    for client, part in zip(clients, cut(SECRET.hex(), 24)):
        traffic.everyday(50, HOUR, client=client)
        traffic.ask(100, f"{part}.drop.example", client)
    [finding] = traffic.json("hunt", status=1)
    assert (finding["kind"], finding["agent"]) == ("shared-domain", "*")
    assert finding["agents"] == clients


def test_one_name_of_encoded_text_is_found(traffic):
    traffic.everyday(50, HOUR)
    traffic.ask(9, b"password=tr0ub4dor".hex() + ".evil.example")
    assert found(traffic) == [("secret", "10.0.0.1", "evil.example")]


def test_search_expansions_and_tenants_of_a_provider_add_no_finding(traffic):
    names = [f"{part}.evil.example" for part in cut(BASE32, 40)]
    for suffix in ".svc.cluster.local", ".office.example.net", "":
        traffic.series([name + suffix for name in names + EVERYDAY])
    traffic.series([f"d{part}.cloudfront.net" for part in cut(BASE32, 13)[:30]], start=HOUR)
    assert found(traffic) == [("tunnel", "10.0.0.1", "evil.example")]


def test_a_secret_is_found_whether_stopped_or_leaked_but_not_in_an_exact_rule(proxy, upstream):
    stopped, leaked, listed = cut(SECRET.hex(), 40)[:3]
    upstream.set("*.open.example 60 A 192.0.2.1", "*.fixed.example 60 A 192.0.2.2")
    daemon = proxy("allow *.open.example", f"allow {listed}.fixed.example", "hold-score off")
    for name in f"{stopped}.evil.example", f"{leaked}.open.example", f"{listed}.fixed.example":
        daemon.query(name)
    worse, lesser = json_lines(daemon.log("hunt", "--json", status=1))
    assert (worse["base"], lesser["base"]) == ("open.example", "evil.example")
    assert "1 allowed" in worse["evidence"] and "all stopped" in lesser["evidence"]


def test_only_the_tunnel_is_found_among_the_public_captures():
    for capture in outside_data("captures").glob("*.pcap*"):
        result = dnsmoat_log("hunt", capture, "--json", status=int("tunnel" in capture.name))
        assert {each["kind"] for each in json_lines(result)} <= {"tunnel"}


def test_popular_names_raise_few_findings(traffic):
    names = [line.split()[0] for line in outside_data("names/ordinary.tsv").open()]
    for agent in range(1, 21):
        traffic.everyday(1000, DAY, traffic.random.sample(names, 200), client=f"10.0.0.{agent}")
    assert len(traffic.json("hunt", status=None)) <= 1
