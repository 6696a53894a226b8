"""Upstreams: a scriptable one that records what reaches it, and a real nsd."""

import collections
import contextlib
import dataclasses
import selectors
import socket
import threading
import time

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.rrset

from .client import endpoint_text, frame, open_socket, receive_frame
from .namespace import HOST
from .programs import Process, tool
from .waiting import PATIENCE, wait_for


def record(text):
    """From "NAME [TTL] TYPE DATA". Names are absolute, with or without the final dot."""
    name, rest = text.split(None, 1)
    ttl, rest = rest.split(None, 1) if rest[0].isdigit() else (300, rest)
    rdtype, data = rest.split(None, 1)
    return dns.rrset.from_text_list(dns.name.from_text(name), int(ttl), "IN", rdtype, [data],
                                    origin=dns.name.root, relativize=False)


@dataclasses.dataclass
class Packet:
    """One message that reached the upstream. The last three are None if it cannot be read."""

    wire: bytes
    tcp: bool
    address: str
    port: int
    time: float
    message: dns.message.Message = None
    name: str = None
    type: str = None

    def __post_init__(self):
        with contextlib.suppress(dns.exception.DNSException, IndexError):
            self.message = dns.message.from_wire(self.wire)
            self.name = self.message.question[0].name.to_text(omit_final_dot=True)
            self.type = dns.rdatatype.to_text(self.message.question[0].rdtype)

    def reply(self, *records, rcode="NOERROR"):
        """A well-formed reply with these records, given as text, as its answer."""
        reply = dns.message.make_response(self.message, recursion_available=True)
        reply.set_rcode(dns.rcode.from_text(rcode))
        reply.answer = [record(text) for text in records]
        return reply


class Upstream:
    """Answers as a recursive resolver would, from the records that it was given.

    An owner such as *.example.com covers all names below. To misbehave, set `script` to a function
    from a Packet to what is sent back: a message, bytes, a list of those, or None for silence.
    """

    def __init__(self, port, address="127.0.0.1", namespace=HOST):
        self.address = address
        self.port = port
        self.endpoint = endpoint_text(address, port)
        self.namespace = namespace
        self.packets = []
        self.script = self.answer
        self._records = {}
        self._thread = None
        self._errors = []

    def set(self, *records):
        """Replaces all that these records' owners had."""
        owners = collections.defaultdict(list)
        for each in map(record, records):
            owners[each.name].append(each)
        self._records = {**self._records, **owners}

    def _find(self, name):
        wildcards = (dns.name.Name((b"*", *name[depth:])) for depth in range(1, len(name)))
        for owner in (name, *wildcards):
            if owner in self._records:
                return [dns.rrset.from_rdata_list(name, each.ttl, list(each))
                        for each in self._records[owner]]
        return None

    def answer(self, packet):
        """The honest reply."""
        reply = packet.reply()
        name, rdtype = packet.message.question[0].name, packet.message.question[0].rdtype
        seen = set()
        while name not in seen:
            seen.add(name)
            found = self._find(name)
            if found and found[0].rdtype == dns.rdatatype.CNAME != rdtype:
                reply.answer.append(found[0])
                name = found[0][0].target
                continue
            wanted = [each for each in found or [] if each.rdtype == rdtype]
            reply.answer += wanted
            if not wanted:
                reply.set_rcode(dns.rcode.NOERROR if found else dns.rcode.NXDOMAIN)
                reply.authority.append(record(". SOA ns.invalid. root.invalid. 1 1 1 1 300"))
        if not packet.tcp and len(reply.to_wire(max_size=65535)) > max(packet.message.payload, 512):
            reply.answer = []
            reply.flags |= dns.flags.TC
        return reply

    def asked(self, name=None, rdtype=None):
        """The packets so far, or those for one name or type."""
        return [packet for packet in list(self.packets)
                if name in (None, packet.name) and rdtype in (None, packet.type)]

    def names(self):
        return {packet.name for packet in self.asked()}

    def wait_for(self, name=None, rdtype=None, count=1):
        wait_for(lambda: len(self.asked(name, rdtype)) >= count,
                 f"{count} upstream queries for {name} {rdtype}")
        return self.asked(name, rdtype)

    def start(self):
        with self.namespace.entered():
            udp, tcp = open_socket(self.address, False), open_socket(self.address, True)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        udp.bind((self.address, self.port))
        tcp.bind((self.address, self.port))
        tcp.listen(128)
        self._stopper, stopped = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._selector.register(udp, selectors.EVENT_READ, self._on_datagram)
        self._selector.register(tcp, selectors.EVENT_READ, self._on_connection)
        self._selector.register(stopped, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def stop(self):
        """Closes its ports, once it has recorded all that had arrived. It can be started again."""
        if self._thread is not None:
            self._stopper.close()
            self._thread.join()
            self._thread = None
            for key in list(self._selector.get_map().values()):
                key.fileobj.close()
            self._selector.close()

    def close(self):
        self.stop()
        if self._errors:
            raise self._errors[0]

    def _serve(self):
        while ready := [key for key, _ in self._selector.select() if key.data]:
            for key in ready:
                try:
                    key.data(key.fileobj)
                except ConnectionError:
                    pass
                except Exception as error:
                    self._errors.append(error)

    def _replies(self, wire, tcp, peer):
        packet = Packet(wire, tcp, peer[0], peer[1], time.monotonic())
        self.packets.append(packet)
        replies = self.script(packet)
        return [reply if isinstance(reply, bytes) else reply.to_wire(max_size=65535)
                for reply in (replies if isinstance(replies, list) else [replies])
                if reply is not None]

    def _on_datagram(self, udp):
        wire, peer = udp.recvfrom(65535)
        for reply in self._replies(wire, False, peer):
            udp.sendto(reply, peer)

    def _on_connection(self, listener):
        stream, peer = listener.accept()
        stream.settimeout(PATIENCE)
        self._selector.register(stream, selectors.EVENT_READ, lambda _: self._on_data(stream, peer))

    def _on_data(self, stream, peer):
        wire = receive_frame(stream)
        if wire is None:
            self._selector.unregister(stream)
            stream.close()
            return
        for reply in self._replies(wire, True, peer):
            stream.sendall(frame(reply))


class Nsd:
    """A real authoritative server. `zones` maps origins to records; SOA and NS are added."""

    def __init__(self, folder, port, zones):
        self.endpoint = endpoint_text("127.0.0.1", port)
        lines = ["server:", f"ip-address: 127.0.0.1@{port}", f'zonesdir: "{folder}"',
                 f'xfrdir: "{folder}"', 'username: ""', 'chroot: ""', 'database: ""',
                 'pidfile: ""', 'xfrdfile: ""', 'zonelistfile: "zone.list"', "rrl-ratelimit: 0",
                 "remote-control:", "control-enable: no"]
        for origin, records in zones.items():
            (folder / f"{origin}.zone").write_text(
                f"$TTL 300\n@ SOA ns.invalid. root.invalid. 1 60 60 60 60\n@ NS ns.invalid.\n"
                f"{records}\n")
            lines += ["zone:", f'name: "{origin}"', f'zonefile: "{origin}.zone"']
        (folder / "nsd.conf").write_text("\n".join(lines) + "\n")
        self.process = Process(tool("nsd"), "-d", "-c", folder / "nsd.conf")

    def wait_until_ready(self):
        self.process.wait_for_output("nsd started")
        return self

    def close(self):
        self.process.close()
