"""Swapping the policy of a running daemon."""

import os
import signal

import pytest
from harness.load import steady_client
from harness.programs import DNSMOAT

ADDRESS = ["192.0.2.1"]


@pytest.fixture
def guard(proxy, upstream):
    upstream.set("*.example A 192.0.2.1")
    return lambda rules, *lines: proxy("rules rules", *lines, files={"rules": rules})


def test_rules_come_and_go_by_the_time_that_it_returns(guard):
    daemon = guard("old.example\n*.cdn.example\n")
    assert daemon.resolve("old.example") == daemon.resolve("www.cdn.example") == ADDRESS
    assert daemon.resolve("new.example") == "NXDOMAIN"
    daemon.write("rules", "new.example\n")
    assert daemon.cli("reload").stdout == "reloaded\n"
    assert daemon.cli_json("requests") == []
    assert daemon.resolve("old.example") == daemon.resolve("www.cdn.example") == "NXDOMAIN"
    assert daemon.resolve("new.example") == ADDRESS


def test_sighup_reloads(guard):
    daemon = guard("")
    daemon.write("rules", "new.example\n")
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_for_answer("new.example", ADDRESS)


@pytest.mark.parametrize("line, complaint", [("alow b.example", "dnsmoat.conf:1: "),
                                             ("include gone", "dnsmoat.conf:1: "),
                                             ("control-group users", "takes a restart")])
def test_a_bad_file_keeps_the_old_policy_and_fails_the_command(guard, line, complaint):
    daemon = guard("a.example\n")
    daemon.configure(line)
    result = daemon.cli("reload", status=2)
    assert complaint in result.stderr and "old policy stays" in result.stderr
    assert result.stdout == "" and daemon.resolve("a.example") == ADDRESS
    assert "reload-failed" in daemon.log("audit").stdout


def test_budgets_approvals_and_quarantines_carry_over(guard, upstream):
    daemon = guard("*.cdn.example\n")
    assert daemon.resolve("www.cdn.example") == ADDRESS
    daemon.cli("approve", "a.example", "--all")
    daemon.cli("quarantine", "127.0.0.2")

    def spent():
        return daemon.cli_json("status")[-1]["spent_bits"]
    before = spent()
    daemon.cli("reload")
    assert daemon.resolve("www.cdn.example") == daemon.resolve("a.example") == ADDRESS
    assert before / 2 < spent() <= before
    assert daemon.resolve("a.example", source="127.0.0.2") == "NXDOMAIN"
    assert len(upstream.asked("www.cdn.example", "A")) == 1
    daemon.write("rules", "deny a.example\n")
    daemon.cli("reload")
    assert daemon.resolve("a.example") == "NXDOMAIN"


def test_no_query_is_lost_under_load(guard, own):
    daemon = guard("a.example\n", "rate-limit off")
    clients = [own(steady_client(daemon, "a.example", tcp=tcp)) for tcp in (False, True)]
    for turn in range(6):
        daemon.write("rules", "a.example\n" + "".join(
            f"deny n{turn}-{number}.example\n" for number in range(10000)))
        daemon.cli("reload")
        clients[0].wait_for_more()
    for client in clients:
        client.close()
        assert all(result == ADDRESS for result in client.results)
    assert daemon.cli_json("status")[0]["queries"] == sum(len(each.results) for each in clients)


def test_queries_and_the_kill_switch_work_while_a_reload_is_stuck(guard, spawn):
    daemon = guard("a.example\n")
    (daemon.folder / "rules").unlink()
    os.mkfifo(daemon.folder / "rules")
    command = spawn(DNSMOAT, "reload", "-c", daemon.config)
    with open(daemon.folder / "rules", "w") as rules:
        assert daemon.resolve("a.example") == ADDRESS
        daemon.cli("quarantine", "127.0.0.2")
        assert command.running
        rules.write("b.example\n")
    assert command.wait() == 0
    assert daemon.resolve("b.example") == ADDRESS
