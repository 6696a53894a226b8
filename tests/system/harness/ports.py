"""Ports that are free, and that no other test process on this machine will be given."""

import contextlib
import random
import socket

# Below the range from which the kernel picks source ports.
PORTS = range(10000, 32000)


class Ports:
    """A claim on a port is an abstract socket named after it, which dies with the process."""

    def __init__(self):
        self._claims = []

    def take(self):
        for port in random.SystemRandom().sample(PORTS, 200):
            claim = socket.socket(socket.AF_UNIX)
            self._claims.append(claim)
            with contextlib.suppress(OSError):
                claim.bind(f"\0dnsmoat-test-port-{port}")
                for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
                    with socket.socket(type=kind) as probe:
                        probe.bind(("0.0.0.0", port))
                return port
        raise AssertionError("no port is free")

    def close(self):
        for claim in self._claims:
            claim.close()
