"""The score and its features, as they reach the log."""

import pytest

from harness.samples import GIT, OUTSIDE, noise

HIGH = 70


def test_every_verdict_gets_a_score_and_its_features(local, upstream):
    upstream.set(f"example.test A {OUTSIDE}")
    daemon = local(f"upstream outside {upstream.endpoint}", "allow example.test",
                   "sinkhole trap.test", "sinkhole-address 192.0.2.99")
    verdicts = {"git.corp.test": "local", "example.test": "allowed", "trap.test": "sinkholed",
                "www.unlisted.test": "denied"}
    for name in verdicts:
        daemon.query(name)
    rows = daemon.rows()
    assert {row["name"]: row["verdict"] for row in rows} == verdicts
    assert [row["rate"] for row in rows] == [1, 2, 3, 4]
    for row in rows:
        assert 0 <= row["score"] < HIGH and row["entropy"] > 0
        assert row["length"] == len(row["name"])


def test_encoded_data_outscores_an_ordinary_name(serve):
    daemon = serve()
    for name in "www.example.com", f"{noise(1)}.{noise(2)}.example.net":
        daemon.query(name)
    ordinary, encoded = daemon.rows()
    assert ordinary["score"] < HIGH <= encoded["score"]
    assert ordinary["entropy"] < encoded["entropy"]


def test_base_is_the_registrable_domain_by_the_icann_section(serve):
    bases = {"a.b.Example.CO.UK": "example.co.uk", "x.s3.amazonaws.com": "amazonaws.com",
             "me.github.io": "github.io", r"a\.b.example.com": "example.com",
             "git.corp.internal": "corp.internal"}
    daemon = serve()
    for name in bases:
        daemon.query(name)
    assert [row["base"] for row in daemon.rows()] == list(bases.values())


def test_unique_subdomains_count_per_agent_and_base(serve):
    daemon = serve("search svc.lan")
    for label in "api", "www", "API", "img", "www":
        for rdtype in "A", "AAAA":
            daemon.query(f"{label}.example.com", rdtype)
    assert daemon.last_row()["unique_subdomains"] == 3
    daemon.query("api.example.net")
    daemon.query("api.example.com", source="127.0.0.2")
    assert [row["unique_subdomains"] for row in daemon.rows()[-2:]] == [1, 1]
    assert daemon.last_row()["rate"] == 1


def test_many_short_subdomains_raise_the_score(serve):
    daemon = serve("quarantine off")
    for number in range(300):
        daemon.query(f"{noise(number, 10)}.example.com")
    rows = daemon.rows()
    assert rows[-1]["unique_subdomains"] == pytest.approx(300, rel=0.25)
    assert rows[0]["score"] < rows[-1]["score"] and rows[-1]["score"] >= HIGH


def test_rate_alone_is_never_high(local):
    daemon = local("rate-limit off")
    for _ in range(1000):
        assert daemon.resolve("git.corp.test") == GIT
        assert daemon.resolve("www.example.com") == "NXDOMAIN"
    rows = daemon.rows()
    assert max(row["rate"] for row in rows) > 500
    assert max(row["score"] for row in rows) < HIGH


def test_high_score_holds_a_new_wildcard_name_but_no_exact_one(proxy, upstream):
    encoded = f"{noise(1)}.{noise(2)}"
    upstream.set(f"*.test A {OUTSIDE}")
    daemon = proxy("allow *.example.test", f"allow {encoded}.exact.test")
    assert daemon.resolve(f"{encoded}.example.test") == "NXDOMAIN"
    assert daemon.resolve(f"{encoded}.exact.test") == [OUTSIDE]
    assert [(row["verdict"], row["bits"]) for row in daemon.rows()] == [("held", 0), ("allowed", 0)]
    assert upstream.names() == {f"{encoded}.exact.test"}
