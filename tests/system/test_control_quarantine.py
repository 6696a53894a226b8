"""The kill switch."""

import pytest
from harness.client import outcome, question
from harness.load import flood
from harness.monitoring import Hook, secret
from harness.programs import dnsmoat, json_lines

ADDRESS = ["192.0.2.1"]
OTHER = {"source": "127.0.0.2"}
NAMES = ["exact.example", "www.cdn.example", "db.corp", "localhost"]


@pytest.fixture
def guard(proxy, upstream):
    upstream.set("*.example A 192.0.2.1")
    return lambda *lines: proxy("allow exact.example", "allow *.cdn.example", "hosts hosts",
                                "agent bot 127.0.0.1", *lines, files={"hosts": "10.0.0.1 db.corp"})


def test_every_name_stops_on_a_connection_that_was_open(guard, upstream, new_folder):
    hook = Hook(new_folder())
    daemon = guard(hook.line)
    with daemon.connect(tcp=True) as connection:
        def answered():
            return [outcome(connection.exchange(question(name))) != "NXDOMAIN" for name in NAMES]
        assert all(answered())
        assert daemon.cli("quarantine", "127.0.0.1", "--reason", "odd").stdout == \
            "quarantined bot\n"
        assert not any(answered())
        assert daemon.resolve("new.cdn.example") == "NXDOMAIN"
        assert daemon.resolve("exact.example", **OTHER) == ADDRESS
        assert daemon.cli_json("requests") == []
        daemon.cli("release", "bot")
        assert all(answered())
    assert "new.cdn.example" not in upstream.names()
    assert hook.wait_for(kind="quarantine")["agent"] == "bot"


def test_it_holds_from_the_moment_that_it_returns_under_a_flood(guard, own):
    daemon = guard("rate-limit off")
    assert daemon.resolve("exact.example") == ADDRESS
    load = own(flood(daemon, ["exact.example"]))
    for _ in range(3):
        daemon.cli("quarantine", "bot")
        assert daemon.resolve("exact.example", tcp=True) == "NXDOMAIN"
        load.wait_for_more()
        daemon.cli("release", "bot")
        assert daemon.resolve("exact.example", tcp=True) == ADDRESS


def test_it_is_kept_across_a_kill_and_all_covers_agents_not_yet_seen(guard):
    daemon = guard()
    daemon.cli("quarantine", "bot")
    daemon.cli("quarantine", "--all")
    daemon.restart(kill=True)
    assert daemon.resolve("exact.example", **OTHER) == "NXDOMAIN"
    assert "release --all" in daemon.cli("release", "127.0.0.2", status=2).stderr
    assert "of their own: 1" in daemon.cli("release", "--all").stdout
    daemon.restart(kill=True)
    assert daemon.resolve("exact.example", **OTHER) == ADDRESS
    assert daemon.resolve("exact.example") == "NXDOMAIN"


@pytest.mark.parametrize("source, agent", [("127.0.0.1", "bot"), ("127.0.0.2", "127.0.0.2")])
def test_many_high_scoring_names_bring_it_about(guard, upstream, source, agent):
    daemon = guard("quarantine after=5 within=10m")
    for number in range(5):
        assert daemon.resolve("exact.example", source=source) == ADDRESS
        daemon.resolve(secret(number, "cdn.example"), source=source)
    assert daemon.resolve("exact.example", source=source) == "NXDOMAIN"
    daemon.restart()
    [row] = [row for row in daemon.cli_json("status") if row.get("state") == "quarantined"]
    assert row["agent"] == agent and row["automatic"] and row["reason"]
    assert (row["until"] is None) == (agent == "bot")
    assert upstream.names() == {"exact.example"}
    daemon.cli("release", agent)
    assert daemon.resolve("exact.example", source=source) == ADDRESS


def test_a_released_agent_starts_counting_afresh(guard):
    daemon = guard("quarantine after=3 within=10m")
    for number in range(3):
        daemon.resolve(secret(number))
    daemon.cli("release", "bot")
    daemon.resolve(secret(3))
    assert daemon.resolve("exact.example") == ADDRESS


@pytest.mark.parametrize("whom, known_as", [("bot", "bot"), ("127.0.0.1", "bot"),
                                            ("bot", "127.0.0.1"), ("--all", "--all")])
def test_with_no_daemon_it_takes_effect_at_the_next_start(guard, whom, known_as):
    daemon = guard()
    daemon.kill()
    assert "next start" in daemon.cli("quarantine", whom, "--reason", "while down").stdout
    assert daemon.start().resolve("exact.example") == "NXDOMAIN"
    assert [row["reason"] for row in json_lines(daemon.log("audit", "--json"))] == ["while down"]
    daemon.stop()
    assert daemon.cli_json("release", known_as)[0]["offline"]
    assert daemon.start().resolve("exact.example") == ADDRESS


def test_orders_left_for_one_agent_under_two_names_are_carried_out_in_turn(guard):
    daemon = guard()
    for first, second, expected in [("release", "quarantine", "NXDOMAIN"),
                                    ("quarantine", "release", ADDRESS)]:
        daemon.stop()
        daemon.cli(first, "127.0.0.1")
        daemon.cli(second, "bot")
        assert daemon.start().resolve("exact.example") == expected


def test_naming_an_address_in_the_configuration_does_not_free_it(guard):
    daemon = guard()
    daemon.cli("quarantine", "127.0.0.2")
    daemon.config.write_text(daemon.config.read_text() + "agent late 127.0.0.2\n")
    daemon.cli("reload")
    assert daemon.resolve("exact.example", **OTHER) == "NXDOMAIN"
    daemon.cli("release", "late")
    daemon.restart()
    assert daemon.resolve("exact.example", **OTHER) == ADDRESS


def test_an_order_is_not_left_in_a_folder_that_no_daemon_reads(tmp_path):
    assert "not a state folder" in dnsmoat("quarantine", "--all", "--state", tmp_path,
                                           status=2).stderr
    dnsmoat("quarantine", "--all", "--state", tmp_path / "typo", status=3)
    assert list(tmp_path.iterdir()) == []
