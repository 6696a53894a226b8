"""The on-event program, and the webhook that is shipped as one."""

import http.server
import json
import os
import re
import signal
import socket
import sys
import threading

import pytest
from harness.monitoring import Hook, Scraper, secret
from harness.programs import SOURCE, run
from harness.waiting import wait_for

WEBHOOK = SOURCE / "contrib" / "webhook"
FIELDS = {"event", "kind", "time", "agent", "client", "name", "score", "uid", "until", "text"}


@pytest.fixture
def hook(new_folder):
    return Hook(new_folder())


def test_an_alert_and_a_request_arrive_with_names_defanged(proxy, hook):
    daemon = proxy(hook.line, "agent build.7 127.0.0.2")
    daemon.resolve(secret(0), source="127.0.0.2")
    for event in hook.wait_for(event="alert", kind="high-score"), hook.wait_for(event="request"):
        assert set(event) == FIELDS
        assert (event["agent"], event["client"]) == ("build.7", "127.0.0.2")
        assert event["name"] == secret(0).replace(".", "[.]")
        assert event["score"] >= 70 and re.fullmatch(r"\d{4}-.*T.*Z", event["time"])
        assert "evil[.]example" in event["text"] and "evil.example" not in json.dumps(event)


def test_a_hostile_name_stays_text(proxy, hook):
    proxy(hook.line).resolve(r"\$\(id\)\010\"\027\.x.1.2.example")
    assert hook.wait_for(event="request")["name"] == \
        r"\036\040id\041\010\034\027\046x[.]1[.]2[.]example"


def test_an_automatic_quarantine_names_its_agent_and_its_end(proxy, hook):
    daemon = proxy(hook.line, "quarantine after=3 within=1m")
    for number in range(3):
        daemon.resolve(secret(number), source="127.0.0.2")
    event = hook.wait_for(event="quarantine")
    assert (event["agent"], event["client"], event["uid"]) == ("127.0.0.2", "127.0.0.2", None)
    assert event["until"] > event["time"] and "3 distinct names" in event["text"]


def test_what_an_operator_does_is_an_event(proxy, hook):
    daemon = proxy(hook.line, "agent builder 127.0.0.2")
    daemon.cli("approve", "docs.example", "--agent", "builder")
    daemon.cli("quarantine", "builder")
    daemon.cli("release", "builder")
    for event in "approve", "quarantine", "release":
        assert hook.wait_for(event=event, agent="builder")["uid"] == os.getuid()
    assert hook.events(event="approve")[0]["name"] == "docs[.]example"


def test_the_program_follows_reloads(serve, hook, new_folder):
    daemon = serve()
    for number, current in enumerate([hook, Hook(new_folder())]):
        daemon.configure(current.line, "hosts hosts")
        daemon.write("hosts", f"192.0.2.{number} marker.test\n")
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_for_answer("marker.test", [f"192.0.2.{number}"])
        daemon.resolve(f"name{number}.example")
        current.wait_for(name=f"name{number}[.]example")
    daemon.stop()
    assert not hook.events(name="name1[.]example")


def test_a_hanging_hook_delays_no_query_and_a_quarantine_goes_first(proxy, new_folder, new_port):
    hook, scraper = Hook(new_folder(), then="exec sleep 600"), Scraper(new_port())
    daemon = proxy(hook.line, scraper.line, "quarantine after=3 within=1m")
    # These would take hours if each waited for its hook.
    for number in range(1200):
        assert daemon.resolve(f"www.site{number % 10}.example",
                              source=f"127.0.1.{1 + number // 10}") == "NXDOMAIN"
    series = scraper.series()
    assert series['hook_events_total{result="dropped"}'] > 0
    assert series["hook_queued_events"] <= 512, "requests leave room for alerts"
    for number in range(3):
        daemon.resolve(secret(number))
    hook.wait_for(event="quarantine")
    assert len(hook.events(event="request")) < 20


def test_a_failing_hook_is_said(proxy, new_folder):
    daemon = proxy(Hook(new_folder(), then="exit 7").line)
    daemon.resolve("a.example")
    daemon.process.wait_for_output("on-event: the program exited with status 7")


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.headers["Content-Type"] == "application/json"
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


def settings(port):
    return {"DNSMOAT_WEBHOOK_URL": f"http://127.0.0.1:{port}/token", "no_proxy": "*"}


@pytest.fixture
def receiver():
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status, server.env = [], 204, settings(server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def webhook(env, event='{"event": "alert"}', status=1):
    result = run(sys.executable, WEBHOOK, input=event, env=env, status=status)
    assert "token" not in result.stderr and "Traceback" not in result.stderr
    return result.stderr


def test_the_webhook_posts_the_events_that_are_wanted(proxy, receiver):
    daemon = proxy(f"on-event {WEBHOOK}", start=False)
    daemon.start(env={**receiver.env, "DNSMOAT_WEBHOOK_EVENTS": "alert,quarantine"})
    daemon.resolve("a.example")
    daemon.resolve(secret(0))
    wait_for(lambda: receiver.posts, "a post")
    daemon.stop()
    [post] = receiver.posts
    assert (post["event"], post["agent"]) == ("alert", "127.0.0.1")
    assert post["text"].startswith("`dnsmoat alert (high-score) agent 127[.]0[.]0[.]1 name ")
    assert post["detail"] in post["text"]


@pytest.mark.parametrize("status", [302, 500])
def test_the_webhook_fails_unless_the_event_was_taken(receiver, status):
    receiver.status = status
    assert f"status {status}" in webhook(receiver.env)


def test_the_webhook_gives_up_on_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {**settings(silent.getsockname()[1]), "DNSMOAT_WEBHOOK_TIMEOUT": "0.1"}
        assert "timed out" in webhook(env)


def test_the_webhook_names_what_is_wrong_with_its_input(receiver):
    assert "DNSMOAT_WEBHOOK_URL" in webhook({"DNSMOAT_WEBHOOK_URL": ""})
    assert "TIMEOUT is 'soon'" in webhook({**receiver.env, "DNSMOAT_WEBHOOK_TIMEOUT": "soon"})
    assert "not JSON" in webhook(receiver.env, "{")
    assert "not a dnsmoat event" in webhook(receiver.env, "[]")
    assert receiver.posts == []
