"""Upstreams that half work, and what the operator is told of them."""

import pytest
from harness.faults import ask_many, bad_network, status
from harness.monitoring import Scraper, alerts
from harness.samples import OUTSIDE, OUTSIDE6
from harness.waiting import wait_for

NAME = "api.example.test"
GENEROUS = "budget 1MiB", "budget-total 1MiB", "hold-score off", "hold-count off", "rate-limit off"


@pytest.fixture
def upstream(new_upstream):
    return new_upstream(f"*.test A {OUTSIDE}", f"*.test AAAA {OUTSIDE6}")


@pytest.mark.parametrize("kind", ["formerr-to-edns", "drops-edns", "loses-udp"])
def test_a_fall_back_is_found_and_kept(proxy, upstream, kind):
    upstream.script = bad_network(upstream, kind)
    daemon = proxy("allow *.example.test", "allow exact.test")
    assert daemon.resolve("exact.test") == daemon.resolve(NAME) == [OUTSIDE]
    assert daemon.resolve("www.example.test") == [OUTSIDE]
    first = upstream.asked("www.example.test")[0]
    assert (first.message.edns, first.tcp) == (-1, kind == "loses-udp")
    assert status(daemon, "upstream")["state"] == "up"


def test_a_lease_cannot_change_how_exact_names_are_asked(serve, upstream, new_upstream):
    upstream.set(f"exact.test 1 A {OUTSIDE}")
    spare = new_upstream(f"*.test A {OUTSIDE}")
    upstream.script = lambda packet: upstream.answer(packet) if packet.name != NAME else \
        packet.reply(rcode="REFUSED")
    spare.script = bad_network(spare, "formerr-to-edns")
    daemon = serve(f"upstream outside {upstream.endpoint} {spare.endpoint}", "refresh-floor 1s",
                   "allow *.example.test", "allow exact.test types=A")
    assert daemon.resolve(NAME) == [OUTSIDE]
    later = upstream.wait_for("exact.test", count=len(upstream.asked("exact.test")) + 2)
    assert all(packet.message.edns == 0 and not packet.tcp for packet in later)
    assert spare.names() == {NAME}


def test_a_is_answered_while_aaaa_is_still_being_tried(proxy, upstream):
    upstream.script = bad_network(upstream, "drops-aaaa")
    daemon = proxy("allow *.example.test", *GENEROUS)
    assert ask_many(daemon, [f"h{number}.example.test" for number in range(8)]) == [0] * 8
    wait_for(lambda: status(daemon, "upstream")["state"] == "failing", "a failing upstream")
    assert "AAAA" in status(daemon, "upstream")["cause"] and not alerts(daemon, "upstream-down")


@pytest.mark.parametrize("share", [1, 2], ids=["all", "half"])
@pytest.mark.parametrize("rcode", ["REFUSED", "SERVFAIL"])
def test_an_upstream_that_refuses_is_not_shown_as_healthy(proxy, upstream, new_port, rcode, share):
    upstream.script = lambda packet: upstream.answer(packet) if int(packet.name[1:3]) % share \
        else packet.reply(rcode=rcode)
    scraper = Scraper(new_port())
    daemon = proxy(scraper.line, *(f"allow h{number}.test" for number in range(10, 50)))
    [alert] = wait_for(lambda: alerts(daemon, "upstream-failing"), "an alert")
    assert f"{upstream.endpoint} replied {rcode}" in alert["evidence"]
    assert f"the upstream outside is failing: {upstream.endpoint} replied {rcode}" in \
        daemon.cli("status", status=None).stdout
    series = scraper.series()
    assert series['upstream_up{upstream="outside"}'] == 0
    assert (series['upstream_refusals_total{upstream="outside"}'] > 0) == (rcode == "REFUSED")
    upstream.script = upstream.answer
    wait_for(lambda: status(daemon, "upstream")["state"] == "up", "the upstream to be up")


def test_an_address_that_refuses_is_told_of_though_another_answers(serve, upstream, new_upstream):
    first = new_upstream()
    first.script = lambda packet: packet.reply(rcode="REFUSED")
    daemon = serve(f"upstream outside {first.endpoint} {upstream.endpoint}", "allow exact.test")
    assert daemon.resolve("exact.test") == [OUTSIDE]
    [alert] = wait_for(lambda: alerts(daemon, "upstream-failing"), "an alert")
    cause = f"{first.endpoint} replied REFUSED, so another address is used"
    assert cause in alert["evidence"] and cause in daemon.cli("status", status=None).stdout
    assert status(daemon, "upstream")["refusals"] > 0


def test_a_changed_resolv_conf_is_followed_and_nothing_else_is_reloaded(serve, new_upstream,
                                                                        new_namespace):
    namespace = new_namespace()
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.8\n")
    home, vpn = (new_upstream(f"*.test 86400 A 192.0.2.{host}", namespace=namespace,
                              address=f"127.0.0.{host}", port=53) for host in (8, 9))
    daemon = serve("upstream outside system", "allow exact.test", "allow *.example.test",
                   namespace=namespace, port=53)
    assert daemon.resolve("exact.test") == daemon.resolve(NAME) == ["192.0.2.8"]
    daemon.configure("upstream outside system", "allow half-edited.test")
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.9\n")
    for name in "exact.test", NAME:
        daemon.wait_for_answer(name, ["192.0.2.9"])
    assert daemon.resolve("half-edited.test") == "NXDOMAIN"
    # Its own address would be a loop.
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.1\n")
    daemon.process.wait_for_output("stay in use: .*points at dnsmoat itself")
    assert daemon.resolve("www.example.test") == ["192.0.2.9"]
    assert not home.asked("www.example.test")


def test_a_written_address_stays_when_resolv_conf_stops_naming_it(serve, new_upstream,
                                                                  new_namespace):
    namespace = new_namespace()
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.8\n")
    new_upstream("*.test 86400 A 192.0.2.8", namespace=namespace, address="127.0.0.8", port=53)
    daemon = serve("upstream outside system 127.0.0.8", "allow *.example.test", namespace=namespace)
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.9\n")
    daemon.process.wait_for_output("is now")
    assert daemon.resolve(NAME) == ["192.0.2.8"]


def test_a_resolv_conf_that_cannot_be_read_to_its_end_is_not_followed(serve, new_upstream,
                                                                      new_namespace):
    namespace = new_namespace()
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.8\n")
    new_upstream("*.test 86400 A 192.0.2.8", namespace=namespace, address="127.0.0.8", port=53)
    daemon = serve("upstream outside system", "allow *.example.test", namespace=namespace)
    namespace.write_etc("resolv.conf", "nameserver 127.0.0.9\n\0\0\0\0rver 127.0.0.8\n")
    daemon.process.wait_for_output("stay in use: .*NUL byte")
    assert "is now" not in daemon.process.output
    assert daemon.resolve(NAME) == ["192.0.2.8"]


def test_run_follows_a_changed_resolv_conf(world, new_upstream):
    new_upstream("good.example A 192.0.2.9", namespace=world.namespace, address="127.0.0.9",
                 port=53)
    run = world.background("echo started; "
                           "until getent hosts good.example | grep 192.0.2.9; do sleep 0.2; done")
    run.wait_for_output("started")
    world.namespace.write_etc("resolv.conf", "nameserver 127.0.0.9\n")
    assert run.wait() == 0


@pytest.mark.parametrize("kill", [False, True], ids=["stop", "kill"])
def test_paid_names_resolve_after_a_restart_with_a_silent_upstream(proxy, upstream, kill):
    upstream.set(f"{NAME} CNAME edge.test.")
    daemon = proxy("allow *.example.test keep-cname")
    before = daemon.query(NAME).answer
    wait_for(lambda: not kill or any(path.read_bytes().count(b"\4edge") >= 4
                                     for path in daemon.state.glob("answers")),
             "the answers to be saved")
    upstream.script = lambda packet: None
    daemon.restart(kill=kill)
    assert daemon.query(NAME).answer == before
    upstream.set(f"{NAME} A 192.0.2.77")
    upstream.script = upstream.answer
    daemon.wait_for_answer(NAME, ["192.0.2.77"])


def test_damaged_answers_are_told_and_not_used(proxy, upstream):
    daemon = proxy("allow *.example.test")
    assert daemon.resolve(NAME) == [OUTSIDE]
    daemon.stop()
    saved = daemon.state / "answers"
    saved.write_bytes(saved.read_bytes().replace(bytes(map(int, OUTSIDE.split("."))),
                                                 b"\xcb\0\x71\x42"))
    upstream.stop()
    assert daemon.start().resolve(NAME) == "SERVFAIL"
    assert "answers is damaged" in daemon.process.output


def test_check_states_what_prefetching_costs(proxy):
    daemon = proxy("allow a.test", "allow b.test types=A", "allow c.test lazy", "refresh-floor 10m",
                   start=False)
    text = daemon.cli("check").stdout
    assert "up to 432 queries a day" in text and "'refresh-floor' (now 10m)" in text
    assert daemon.cli_json("check")[0]["prefetch_queries_per_day"] == 432
