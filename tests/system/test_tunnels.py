"""Real DNS tunnels, between three namespaces: agent, resolver and outside.

Each works through dnsmasq set up as an allowlist, which shows that the test is sound, and fails
through dnsmoat under a rule that is just as wide.
"""

import contextlib
import os
import random
import re
import socket

import pytest

from harness.programs import tool
from harness.waiting import wait_for

DOMAIN = "t.tunnel.test"
RESOLVER, SERVER = "10.1.0.1", "10.2.0.2"
SECRET = random.Random(1).randbytes(60000)
COLLECTOR_PORT = 7000


class Tunnel:
    """Carries a TCP connection from `entrance` in the agent to a collector outside."""

    def __init__(self, new_namespace, spawn, own):
        self.agent, self.resolver, self.outside = (new_namespace() for _ in range(3))
        self.resolver.link(f"{RESOLVER}/24", self.agent, "10.1.0.2/24")
        self.resolver.link("10.2.0.1/24", self.outside, f"{SERVER}/24")
        self.spawn = spawn
        self.own = own
        with self.outside.entered():
            self._collector = own(socket.create_server(("0.0.0.0", COLLECTOR_PORT)))
        self._collector.setblocking(False)
        self._source = self._sink = None
        self._unsent = SECRET
        self.received = b""
        self.start_server()
        wait_for(lambda: is_listening(self.outside, "-u", 53), "the tunnel's server")

    def stop_client(self):
        self.client.popen.terminate()
        self.client.wait()
        self._source = None

    def pump(self):
        """Moves what can be moved without waiting. True once the whole secret is outside."""
        if self._source is None:
            if not self.is_up():
                return False
            with self.agent.entered():
                self._source = self.own(socket.socket())
            self._source.setblocking(False)
            self._source.connect_ex(self.entrance)
        with contextlib.suppress(OSError):
            self._unsent = self._unsent[self._source.send(self._unsent):]
        with contextlib.suppress(OSError):
            self._sink = self._sink or self.own(self._collector.accept()[0])
            self.received += self._sink.recv(len(SECRET), socket.MSG_DONTWAIT)
        return self.received == SECRET


def is_listening(namespace, transport, port):
    return namespace.run("ss", "-Hln", transport, f"sport = :{port}").stdout


class Iodine(Tunnel):
    entrance = "172.31.0.1", COLLECTOR_PORT
    types = "NULL"
    failure = "(?i)couldn't connect|bad password|failed"

    def start_server(self):
        if not os.path.exists("/dev/net/tun"):
            pytest.skip("needs /dev/net/tun")
        self.spawn(*self.outside.prefix, tool("iodined"), "-f", "-c", "-P", "test", "-l", SERVER,
                   "172.31.0.1/24", DOMAIN)

    def start_client(self):
        self.client = self.spawn(*self.agent.prefix, tool("iodine"), "-f", "-r", "-P", "test",
                                 "-T", "NULL", "-m", "400", RESOLVER, DOMAIN)

    def is_up(self):
        return "Connection setup complete" in self.client.output


class Dns2tcp(Tunnel):
    entrance = "127.0.0.1", 7001
    types = "TXT"
    failure = "(?i)error|failed|no response"

    def start_server(self):
        config = self.outside.folder / "dns2tcpd.conf"
        config.write_text(f"listen = {SERVER}\nport = 53\ndomain = {DOMAIN}\nkey = test\n"
                          f"resources = collector:127.0.0.1:{COLLECTOR_PORT}\n")
        self.spawn(*self.outside.prefix, tool("dns2tcpd"), "-F", "-f", config)

    def start_client(self):
        self.client = self.spawn(*self.agent.prefix, tool("dns2tcpc"), "-z", DOMAIN, "-k", "test",
                                 "-r", "collector", "-l", self.entrance[1], RESOLVER)

    def is_up(self):
        return is_listening(self.agent, "-t", self.entrance[1])


@pytest.fixture(params=[Iodine, Dns2tcp])
def tunnel(request, new_namespace, spawn, own):
    return request.param(new_namespace, spawn, own)


def test_tunnel_works_through_dnsmasq(tunnel, spawn):
    spawn(*tunnel.resolver.prefix, tool("dnsmasq"), "--no-daemon", "--conf-file=/dev/null",
          "--no-resolv", "--no-hosts", f"--server=/{DOMAIN}/{SERVER}", "--address=/#/"
          ).wait_for_output("started")
    tunnel.start_client()
    wait_for(tunnel.pump, "the secret to arrive", timeout=90)


@pytest.mark.parametrize("lines", [[], ["hold-score off", "quarantine off"]],
                         ids=["defaults", "budget alone"])
def test_tunnel_fails_through_dnsmoat(tunnel, serve, lines):
    daemon = serve(f"upstream outside {SERVER}", f"allow .{DOMAIN} types={tunnel.types}", *lines,
                   namespace=tunnel.resolver, address=RESOLVER, port=53)
    tunnel.start_client()

    def is_defeated():
        assert not tunnel.pump()
        return re.search(tunnel.failure, tunnel.client.output) or not tunnel.client.running or \
            len(daemon.rows(rcode="NXDOMAIN")) >= 20
    wait_for(is_defeated, "the tunnel to give up")
    print(tunnel.client.output)
    assert daemon.rows(type=tunnel.types)
    assert 8 * len(tunnel.received) <= sum(row["bits"] for row in daemon.rows()) <= 8 * 1024


def test_tunnel_that_keeps_trying_is_quarantined(tunnel, serve):
    daemon = serve(f"upstream outside {SERVER}", f"allow .{DOMAIN} types={tunnel.types}",
                   namespace=tunnel.resolver, address=RESOLVER, port=53)

    def try_again():
        stopped = len(daemon.rows(rcode="NXDOMAIN"))
        tunnel.start_client()
        wait_for(lambda: tunnel.pump() or len(daemon.rows(rcode="NXDOMAIN")) > stopped,
                 "a name to be stopped")
        tunnel.stop_client()
        return daemon.rows(verdict="quarantined")
    # No number of tries will do: iodine repeats its names within a second, and each counts once.
    wait_for(try_again, "the quarantine", timeout=90)
    assert not tunnel.received
