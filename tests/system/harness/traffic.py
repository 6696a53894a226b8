"""Queries at chosen times, as a capture that dnsmoat-log can read."""

import random
import socket
import struct

from .programs import dnsmoat_log, json_lines

START = 1_780_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400
LINKTYPE_RAW = 101
TYPES = {"A": 1, "NULL": 10, "MX": 15, "TXT": 16, "AAAA": 28}
EVERYDAY = ["pypi.org", "files.pythonhosted.org", "api.github.com", "codeload.github.com",
            "registry.npmjs.org", "deb.debian.org", "proxy.golang.org", "static.crates.io",
            "objects.githubusercontent.com", "www.wikipedia.org", "docs.python.org"]


def cut(text, size):
    return [text[at:at + size] for at in range(0, len(text), size)]


def _packet(number, client, name, rdtype):
    labels = name.encode().split(b".") if isinstance(name, str) else name
    query = (struct.pack("!6H", number % 65536, 0x100, 1, 0, 0, 0)
             + b"".join(bytes([len(label)]) + label for label in labels)
             + struct.pack("!BHH", 0, TYPES[rdtype], 1))
    return (struct.pack("!BxH4xBB2x", 0x45, 28 + len(query), 64, socket.IPPROTO_UDP)
            + socket.inet_aton(client) + socket.inet_aton("192.0.2.53")
            + struct.pack("!HHH2x", 1024 + number % 60000, 53, 8 + len(query)) + query)


class Traffic:
    """Times are seconds from START. A name is text, or a list of labels as bytes."""

    def __init__(self, path):
        self.path = path
        self.random = random.Random(1)
        self._queries = []

    def ask(self, time, name, client="10.0.0.1", rdtype="A"):
        self._queries.append((time, client, name, rdtype))

    def series(self, names, every=0.1, start=0, **options):
        for index, name in enumerate(names):
            self.ask(start + index * every, name, **options)

    def everyday(self, count, span, names=EVERYDAY, **options):
        for _ in range(count):
            self.ask(self.random.uniform(0, span), self.random.choice(names), **options)

    def save(self):
        with open(self.path, "wb") as file:
            file.write(struct.pack("<IHH8xII", 0xa1b2c3d4, 2, 4, 65535, LINKTYPE_RAW))
            for number, (time, *query) in enumerate(sorted(self._queries, key=lambda q: q[0])):
                packet = _packet(number, *query)
                file.write(struct.pack("<4I", START + int(time), int(time % 1 * 1e6),
                                       len(packet), len(packet)) + packet)
        return self.path

    def run(self, command, *arguments, **options):
        return dnsmoat_log(command, self.save(), *arguments, **options)

    def json(self, command, *arguments, **options):
        return json_lines(self.run(command, "--json", *arguments, **options))
