"""dnsmoat doctor, always in a namespace with a resolv.conf of its own."""

import shutil
import socket

import pytest

from harness.code import linked
from harness.programs import BUILD, DNSMOAT, json_lines, tool

DROPPED = ("--bounding-set", "-net_raw,-net_admin", "--inh-caps", "-all")
NOBODY = ("--securebits", "+noroot", "--inh-caps", "-all")


@pytest.fixture
def sandbox(new_namespace):
    return new_namespace()


@pytest.fixture
def outside(new_upstream, sandbox):
    return new_upstream(address="127.0.0.9", port=53, namespace=sandbox)


@pytest.fixture
def moat(serve, sandbox, outside):
    return lambda *lines: serve("upstream outside 127.0.0.9", *lines, port=53, namespace=sandbox)


@pytest.fixture
def doctor(sandbox):
    return lambda *words, rights=DROPPED, **options: sandbox.run(
        tool("setpriv"), *rights, DNSMOAT, "doctor", *words, **options)


@pytest.fixture
def failures(doctor):
    def find(*words, **options):
        result = doctor("--json", *words, status=None, **options)
        failed = [row for row in json_lines(result) if row["status"] == "failed"]
        assert result.returncode == (1 if failed else 0), result.stderr
        assert all(row["fix"] for row in failed)
        return [row["check"] for row in failed]
    return find


@pytest.mark.parametrize("lines, word", [
    ((), "is denied"),
    (("default sinkhole", "sinkhole-address 192.0.2.1"), "is sinkholed"),
])
def test_a_sound_sandbox_passes_and_nothing_leaves(moat, doctor, outside, lines, word):
    daemon = moat(*lines)
    assert word in doctor().stdout
    assert outside.asked() == []
    assert {row["name"].rsplit(".", 1)[1] for row in daemon.rows()} == {"invalid"}


def test_many_runs_raise_no_request_and_no_quarantine(moat, sandbox, doctor):
    daemon = moat()
    sandbox.write_etc("resolv.conf", "nameserver 127.0.0.1\nsearch corp.example\n")
    for _ in range(25):
        doctor()
    assert daemon.cli_json("requests") == []
    assert {row["verdict"] for row in daemon.rows()} == {"denied"}


def test_a_second_nameserver_fails(moat, sandbox, failures):
    moat()
    sandbox.write_etc("resolv.conf", "nameserver 127.0.0.1\nnameserver 127.0.0.9 # spare\n")
    assert failures() == ["one-nameserver", "dnsmoat"]


def test_no_nameserver_fails(sandbox, failures):
    sandbox.write_etc("resolv.conf", "")
    assert failures() == ["one-nameserver"]


def test_another_resolver_is_asked_only_a_reserved_name(sandbox, outside, failures):
    sandbox.write_etc("resolv.conf", "nameserver 127.0.0.9\nsearch corp.example\n")
    assert failures() == ["dnsmoat"]
    assert [name.rsplit(".", 1)[1] for name in outside.names()] == ["invalid"]


def test_a_reply_that_cannot_be_read_is_not_dnsmoat(sandbox, outside, failures):
    outside.script = lambda packet: packet.wire[:2] + b"\xff" * 20
    sandbox.write_etc("resolv.conf", "nameserver 127.0.0.9\n")
    assert failures() == ["dnsmoat"]


def test_a_failure_comes_with_its_fix(moat, doctor):
    assert "does not answer" in doctor(status=1).stdout
    moat("clients 10.0.0.0/8")
    assert "fix: if it is dnsmoat, add" in doctor(status=1).stdout


def test_a_rule_for_every_name_fails(moat, failures):
    moat("allow *")
    assert failures() == ["denial"]


@pytest.mark.parametrize("lines, expected", [
    ((), []),
    (("allow *.corp.example",), ["search"]),
    (("default sinkhole", "sinkhole-address 192.0.2.1"), ["search"]),
    (("default sinkhole", "sinkhole-address 192.0.2.1", "search corp.example"), []),
])
def test_the_search_list_is_judged_without_a_lookup(moat, sandbox, outside, failures, lines,
                                                    expected):
    moat(*lines)
    sandbox.write_etc("resolv.conf", "nameserver 127.0.0.1\nsearch Corp.example .\n")
    assert failures() == expected
    assert outside.asked() == []


@pytest.mark.parametrize("rights, count", [
    ((), 2),
    (("--bounding-set", "-net_admin", "--inh-caps", "-all"), 1),
    (NOBODY, 2),
    ((*NOBODY, "--no-new-privs"), 0),
])
def test_capabilities_that_are_held_or_can_be_gained_fail(moat, failures, rights, count):
    moat()
    assert failures(rights=rights) == ["capabilities"] * count


def test_other_resolvers_are_tried_where_the_user_says(moat, sandbox, failures):
    moat()
    assert failures("--try", "127.0.0.9") == ["other-resolver"]
    assert failures("--try", "127.0.0.8", "--try", "127.0.0.1") == []
    with sandbox.entered(), socket.create_server(("127.0.0.8", 853)):
        assert failures("--try", "127.0.0.8:853") == ["other-resolver"]


def test_a_name_is_not_looked_up_for_try(doctor):
    result = doctor("--try", "dns.example", status=2)
    assert "is not an address" in result.stderr
    assert result.stdout == ""


def test_the_sandbox_of_dnsmoat_run_passes(sandbox, outside, new_folder):
    result = sandbox.run(DNSMOAT, "run", "--net", "none", "-c", "/dev/null",
                         "-e", "upstream outside 127.0.0.9", "--state", new_folder() / "state",
                         "--", DNSMOAT, "doctor", "--try", "127.0.0.9:5353")
    assert "is dnsmoat" in result.stdout
    assert "denied _doctor" in result.stderr and "--allow" not in result.stderr
    assert outside.asked() == []


def test_the_relay_is_tried(moat, doctor, sandbox, failures):
    daemon = moat("relay 127.0.0.2")
    assert "127.0.0.2:80 is the relay" in doctor().stdout and daemon.cli_json("requests") == []
    daemon.configure("relay 127.0.0.2 answer=127.0.0.3")
    daemon.cli("reload")
    assert failures() == ["relay"]
    with sandbox.entered(), socket.create_server(("127.0.0.3", 80)):
        assert "does not answer as the relay" in doctor(status=1).stdout


def test_the_static_program_needs_no_other_file(moat, sandbox, new_folder):
    if linked(BUILD / "dnsmoat-probe") & {"libasan"}:
        pytest.skip("the sanitizers cannot be linked statically")
    moat()
    root = new_folder()
    shutil.copy(BUILD / "dnsmoat-probe", root)
    result = sandbox.run(tool("chroot"), root, "/dnsmoat-probe", "why", "a.example", status=1)
    assert "not listed" in result.stdout
