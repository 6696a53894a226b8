"""Requests, and what approving, rejecting and revoking do to them."""

import pytest
from harness.monitoring import secret
from harness.waiting import wait_for

ADDRESS = ["192.0.2.1"]
OTHER = {"source": "127.0.0.2"}


@pytest.fixture(autouse=True)
def records(upstream):
    upstream.set("*.example A 192.0.2.1", "inner.example A 10.0.0.1")


def pending(daemon):
    return [(row["agent"], row["name"]) for row in daemon.cli_json("requests")]


def test_one_lookup_is_one_request_and_nothing_leaves_until_it_is_approved(proxy, upstream):
    daemon = proxy("search corp.test svc.test")
    for _ in range(3):
        for suffix in (".corp.test", ".svc.test", ""):
            for rdtype in ("A", "AAAA"):
                assert daemon.resolve(f"New.example{suffix}", rdtype) == "NXDOMAIN"
    [request] = daemon.cli_json("requests")
    assert (request["agent"], request["name"]) == ("127.0.0.1", "new.example")
    assert request["count"] == 3 and request["bits"] > 0 and request["score"] < 70
    assert upstream.asked() == []
    daemon.cli("approve", "NEW.example.", "--agent", "127.0.0.1")
    assert daemon.resolve("new.example") == ADDRESS
    assert pending(daemon) == []
    assert daemon.resolve("new.example", **OTHER) == "NXDOMAIN"
    assert upstream.names() == {"new.example"}


@pytest.mark.parametrize("line, name, verdict", [
    ("hold-score 70", secret(1, "cdn.example"), "held"),
    ("budget 1B", "www.cdn.example", "over-budget"),
])
def test_a_stopped_wildcard_name_works_on_the_try_after_its_approval(proxy, upstream, line, name,
                                                                     verdict):
    daemon = proxy("allow *.cdn.example", line)
    assert daemon.resolve(name) == "NXDOMAIN"
    assert [row["verdict"] for row in daemon.cli_json("requests")] == [verdict]
    assert upstream.asked() == []
    daemon.cli("approve", name, "--all")
    assert daemon.resolve(name) == daemon.resolve(name, **OTHER) == ADDRESS


def test_a_flood_of_requests_hides_no_other_agent(proxy):
    daemon = proxy("quarantine off")
    for number in range(200):
        daemon.resolve(f"n{number}.example")
    daemon.resolve("honest.example", **OTHER)
    requests = pending(daemon)
    assert len(requests) == 65 and requests == sorted(requests)
    assert [row["name"] for row in daemon.cli_json("requests", "--agent", "127.0.0.2")] == [
        "honest.example"]


def test_approvals_survive_a_kill_and_forever_stands_out(proxy):
    daemon = proxy()
    daemon.cli("approve", "b.example", "--all", "--for", "forever", "--reason", "vendor")
    assert "(1h)" in daemon.cli("approve", "a.example", "--agent", "127.0.0.1").stdout
    before = daemon.cli_json("grants")
    daemon.restart(kill=True)
    assert daemon.cli_json("grants") == before
    assert [(row["name"], row["agent"], row["forever"], row["reason"]) for row in before] == [
        ("a.example", "127.0.0.1", False, None), ("b.example", "*", True, "vendor")]
    assert ["FOREVER" in line for line in daemon.cli("grants").stdout.splitlines()] == [
        False, False, True]
    assert daemon.resolve("a.example") == daemon.resolve("b.example", **OTHER) == ADDRESS
    daemon.cli("revoke", "a.example")
    assert daemon.resolve("a.example") == "NXDOMAIN"
    daemon.restart(kill=True)
    assert daemon.resolve("a.example") == "NXDOMAIN"


def test_an_approval_runs_out(proxy, upstream):
    daemon = proxy()
    daemon.cli("approve", "a.example", "--all", "--for", "500ms")
    wait_for(lambda: daemon.cli_json("grants") == [], "the approval to end")
    assert daemon.resolve("a.example") == "NXDOMAIN"


def test_private_addresses_take_a_flag(proxy):
    daemon = proxy()
    daemon.cli("approve", "inner.example", "--all")
    assert daemon.resolve("inner.example") == "NXDOMAIN"
    daemon.cli("approve", "inner.example", "--all", "--private")
    assert daemon.resolve("inner.example") == ["10.0.0.1"]


def test_a_rejected_name_stops_asking_until_it_is_revoked(proxy, upstream):
    daemon = proxy("allow *.cdn.example")
    daemon.resolve("a.example")
    daemon.cli("reject", "a.example")
    daemon.cli("reject", "www.cdn.example")
    daemon.restart(kill=True)
    for name in ("a.example", "www.cdn.example"):
        assert daemon.resolve(name) == daemon.resolve(name, **OTHER) == "NXDOMAIN"
    assert pending(daemon) == daemon.cli_json("grants") == upstream.asked() == []
    assert len(daemon.cli_json("grants", "--rejected")) == 2
    daemon.cli("revoke", "a.example")
    daemon.resolve("a.example")
    assert pending(daemon) == [("127.0.0.1", "a.example")]


def test_the_later_of_two_rulings_holds(proxy):
    daemon = proxy()
    for command, first, second in [
        (["approve", "--all"], ADDRESS, ADDRESS),
        (["reject", "--agent", "127.0.0.1"], "NXDOMAIN", ADDRESS),
        (["approve", "--all"], ADDRESS, ADDRESS),
        (["reject"], "NXDOMAIN", "NXDOMAIN"),
        (["approve", "--agent", "127.0.0.2"], "NXDOMAIN", ADDRESS),
    ]:
        daemon.cli(*command, "a.example")
        assert daemon.resolve("a.example") == first
        assert daemon.resolve("a.example", **OTHER) == second


def test_an_approval_for_all_does_not_beat_a_deny_of_a_profile(proxy):
    daemon = proxy("profile strict 127.0.0.2 {", "deny a.example", "}")
    assert "deny a.example" in daemon.cli("approve", "a.example", "--agent", "127.0.0.2",
                                          status=2).stderr
    daemon.cli("approve", "a.example", "--all")
    assert daemon.resolve("a.example", **OTHER) == "NXDOMAIN"


def test_odd_names_stay_printable_and_can_be_typed_back(proxy):
    daemon = proxy()
    for name in (r"\027[2J\010\000.example", "a+b/c=.example", "*.example", "-rf.example"):
        daemon.resolve(name)
    assert daemon.cli("requests").stdout.replace("\n", "").isprintable()
    for _, name in pending(daemon):
        daemon.cli("reject", name.replace("-", r"\045"))
    assert pending(daemon) == []
    assert len(daemon.cli_json("grants", "--rejected")) == 4
