"""Who pays for a lease, what an empty bucket does, and that nothing refunds it."""

import signal
import sqlite3

import pytest

from harness.client import outcome, question
from harness.samples import OUTSIDE

RULES = "allow *.example.test", "hold-score off", "quarantine off"
NAME = "api.example.test"
# So long that it never fits in what is left of a bucket that refused a short name.
DEAR = "a-rather-longer-name.example.test"


@pytest.fixture
def upstream(new_upstream):
    return new_upstream(f"*.test A {OUTSIDE}")


def drain(daemon, prefix="host", **route):
    """Asks for new names until one is refused. Returns those that were answered."""
    answered = []
    for number in range(200):
        name = f"{prefix}{number}.example.test"
        if daemon.resolve(name, **route) == "NXDOMAIN":
            return answered
        answered.append(name)
    raise AssertionError("the bucket never ran dry")


def paid(daemon, **fields):
    return sum(row["bits"] for row in daemon.rows(**fields))


def test_empty_bucket_stops_new_names_only(proxy, upstream):
    daemon = proxy(*RULES, "allow exact.test", "budget 32")
    answered = drain(daemon)
    assert answered and 32 * 8 / 2 < paid(daemon) <= 32 * 8
    assert (daemon.last_row()["verdict"], daemon.last_row()["bits"]) == ("over-budget", 0)
    for name in *answered, "exact.test":
        assert daemon.resolve(name) == [OUTSIDE]
    assert upstream.names() == {*answered, "exact.test"}


def test_budget_of_zero_lets_no_wildcard_name_out(proxy, upstream):
    assert drain(proxy(*RULES, "budget 0")) == []
    assert upstream.packets == []


def test_a_and_aaaa_agree_at_the_bottom_of_the_bucket(proxy, upstream):
    daemon = proxy(*RULES, "budget 32")
    pairs = {tuple(daemon.resolve(f"host{number}.example.test", rdtype) == "NXDOMAIN"
                   for rdtype in ("A", "AAAA")) for number in range(20)}
    assert pairs == {(False, False), (True, True)}


def test_each_agent_has_its_own_bucket_and_a_profile_its_own_size(proxy):
    daemon = proxy(*RULES, "budget 16", "profile roomy 127.0.1.0/24 {", "budget 64", "}")
    for source in "127.0.0.2", "127.0.0.3", "127.0.1.1":
        assert drain(daemon, source=source)
    assert paid(daemon, agent="127.0.0.2") <= 128 and paid(daemon, agent="127.0.0.3") <= 128
    assert 256 < paid(daemon, agent="127.0.1.1") <= 512


def test_addresses_of_one_agent_share_its_bucket(proxy):
    daemon = proxy(*RULES, "budget 32", "agent alice 127.0.0.2 127.0.0.3")
    assert drain(daemon, source="127.0.0.2")
    assert daemon.resolve(DEAR, source="127.0.0.3") == "NXDOMAIN"


def test_second_agent_pays_for_an_open_lease_and_nothing_more_leaves(proxy, upstream):
    daemon = proxy(*RULES, "profile poor 127.0.0.4/32 {", "budget 1", "}")
    for source in "127.0.0.2", "127.0.0.3", "127.0.0.3":
        assert daemon.resolve(NAME, source=source) == [OUTSIDE]
    assert daemon.resolve(NAME, source="127.0.0.4") == "NXDOMAIN"
    assert [row["bits"] > 0 for row in daemon.rows()] == [True, True, False, False]
    assert len(upstream.asked(NAME, "A")) == 1


@pytest.mark.parametrize("kill", [False, True], ids=["restart", "kill"])
def test_total_bucket_bounds_an_agent_that_changes_address(proxy, upstream, kill):
    daemon = proxy(*RULES, "budget-total 32")
    answered = {name for host in range(2, 40)
                if daemon.resolve(name := f"host{host}.example.test",
                                  source=f"127.0.0.{host}") == [OUTSIDE]}
    assert 0 < len(answered) < 20
    daemon.restart(kill)
    assert daemon.resolve(DEAR, source="127.0.0.99") == "NXDOMAIN"
    assert daemon.last_row()["verdict"] == "over-budget"
    assert daemon.resolve(min(answered), source="127.0.0.99") == [OUTSIDE]
    assert upstream.names() == answered


@pytest.mark.parametrize("kill", [False, True], ids=["restart", "kill"])
def test_new_start_keeps_leases_and_refunds_nothing(proxy, upstream, kill):
    daemon = proxy(*RULES, "budget 32")
    answered = drain(daemon)
    before = paid(daemon)
    daemon.restart(kill)
    assert daemon.resolve(DEAR) == "NXDOMAIN"
    assert [daemon.resolve(name) for name in answered] == [[OUTSIDE]] * len(answered)
    assert paid(daemon) == before
    assert upstream.names() == set(answered)


def test_reload_refunds_nothing(proxy):
    daemon = proxy(*RULES, "budget 32")
    drain(daemon)
    daemon.config.write_text(daemon.config.read_text() + "allow added.test\n")
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_for_answer("added.test", [OUTSIDE])
    assert daemon.resolve(DEAR) == "NXDOMAIN"


def test_payment_is_on_disk_when_its_packet_arrives(proxy, upstream, own):
    daemon = proxy(*RULES, "budget 32")
    process = daemon.process.popen
    upstream.script = lambda packet: process.send_signal(signal.SIGSTOP)
    with daemon.connect() as client:
        client.send(question(DEAR))
        upstream.wait_for(DEAR)
    upstream.stop()
    daemon.kill()
    upstream.script = upstream.answer
    upstream.start()
    assert daemon.start().resolve(DEAR) == [OUTSIDE]
    assert daemon.last_row()["bits"] == 0
    drain(daemon)
    database = own(sqlite3.connect(daemon.state / "log.db"))
    prices = dict(database.execute("SELECT name, sum(bits) FROM lease_log GROUP BY name"))
    assert prices[DEAR] > 0 and sum(prices.values()) <= 32 * 8


def test_nothing_leaves_while_leases_cannot_be_stored_and_the_rest_is_served(proxy, upstream, own):
    daemon = proxy(*RULES, "allow exact.test")
    database = own(sqlite3.connect(daemon.state / "log.db", isolation_level=None, timeout=30))
    database.execute("BEGIN IMMEDIATE")
    with daemon.connect() as client:
        client.send(question(NAME))
        assert outcome(client.exchange(question("localhost"))) == ["127.0.0.1"]
        assert outcome(client.receive()) == "SERVFAIL"
    assert daemon.resolve("exact.test") == [OUTSIDE]
    assert upstream.names() == {"exact.test"}
    database.execute("ROLLBACK")
    daemon.wait_for_answer(NAME, [OUTSIDE])


def test_75_ordinary_names_fit_the_default_budget_and_cost_once(proxy, upstream):
    labels = ("api raw codeload www cdn static files docs download registry auth objects assets "
              "packages uploads").split()
    domains = [f"{word}.test" for word in ("forge", "modules", "images", "cloud", "models")]
    names = [f"{label}.{domain}" for domain in domains for label in labels]
    daemon = proxy(*(f"allow *.{domain}" for domain in domains))
    assert [daemon.resolve(name) for name in names] == [[OUTSIDE]] * 75
    cost = paid(daemon)
    assert cost <= 8 * 1024
    daemon.restart()
    assert [daemon.resolve(name) for name in names] == [[OUTSIDE]] * 75
    assert paid(daemon) == cost and upstream.names() == set(names)
