"""Network and mount namespaces, in which a test may own port 53 and /etc/resolv.conf."""

import contextlib
import ctypes
import functools
import itertools
import os
import subprocess

import pytest

from .programs import Process, run, tool

CLONE_NEWNET = 0x40000000
LINK_NUMBERS = itertools.count()
FILES = {
    "resolv.conf": "nameserver 127.0.0.1\n",
    "hosts": "127.0.0.1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


class Host:
    """Where the tests themselves run."""

    prefix = ()

    def entered(self):
        return contextlib.nullcontext()


HOST = Host()


@functools.lru_cache(maxsize=None)
def can_unshare():
    return run(tool("unshare"), "--net", "--mount", "true", status=None).returncode == 0


def set_network(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Namespace:
    """Has only loopback until it is linked to another. Nothing leads from it to the host."""

    def __init__(self, folder):
        if os.geteuid() != 0 or not can_unshare():
            pytest.skip("needs root, and the right to make namespaces")
        self.folder = folder
        # It ends when its input closes, so it cannot outlive the tests.
        self._holder = Process("unshare", "--net", "--mount", "--propagation", "private",
                               "sh", "-c", "echo inside; exec cat", stdin=subprocess.PIPE)
        self._holder.wait_for_output("inside")
        self.pid = self._holder.pid
        self.path = f"/proc/{self.pid}/ns/net"
        self.prefix = ("nsenter", "--target", self.pid, "--net", "--mount")
        self.run(tool("ip"), "link", "set", "lo", "up")
        for name, text in FILES.items():
            self.write_etc(name, text)
            self.run("mount", "--bind", folder / name, f"/etc/{name}")
        # glibc would ask the host's cache through this folder's socket.
        if os.path.isdir("/run/nscd"):
            self.run("mount", "-t", "tmpfs", "none", "/run/nscd")

    def write_etc(self, name, text):
        """Replaces one of FILES."""
        (self.folder / name).write_text(text)

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def link(self, address, other, other_address):
        """Joins two namespaces by a veth pair. The addresses are like 10.1.0.1/24."""
        name = f"veth{next(LINK_NUMBERS)}"
        self.run("ip", "link", "add", name, "type", "veth", "peer", "name", name,
                 "netns", other.pid)
        for side, own in (self, address), (other, other_address):
            side.run("ip", "address", "add", own, "dev", name)
            side.run("ip", "link", "set", name, "up")
        return name

    @contextlib.contextmanager
    def entered(self):
        """Sockets that this thread opens meanwhile belong to the namespace for good."""
        with open("/proc/thread-self/ns/net") as home, open(self.path) as inside:
            set_network(inside)
            try:
                yield
            finally:
                set_network(home)

    def close(self):
        self._holder.popen.stdin.close()
        self._holder.close()
