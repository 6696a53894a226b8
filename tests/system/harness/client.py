"""DNS messages, and the sockets that carry them."""

import socket
import struct

import dns.message
import dns.rcode
import dns.rdatatype

from .waiting import PATIENCE


def question(name, rdtype="A", rdclass="IN", use_edns=False, **edns):
    """Without EDNS unless asked for, as stub resolvers send it."""
    query = dns.message.make_query(name, rdtype, rdclass)
    # Given to make_query, the version and flags are lost (dnspython 2.3 on Python 3.11).
    query.use_edns(use_edns, **edns)
    return query


def parse(wire):
    """The message keeps its bytes in `wire`."""
    message = dns.message.from_wire(wire)
    message.wire = wire
    return message


def rcode(reply):
    return dns.rcode.to_text(reply.rcode())


def values(reply, rdtype=None):
    """The data of the answer's records, or of those of one type, as sorted text."""
    return sorted(record.to_text() for records in reply.answer for record in records
                  if rdtype in (None, dns.rdatatype.to_text(records.rdtype)))


def outcome(reply):
    """The answer's data; where there is none, NODATA or the rcode."""
    if rcode(reply) != "NOERROR":
        return rcode(reply)
    return values(reply) or "NODATA"


def frame(wire):
    return struct.pack("!H", len(wire)) + wire


def receive_frame(stream):
    """One message from a TCP socket, or None once the other end has closed."""
    def exactly(size):
        data = b""
        while len(data) < size:
            if not (more := stream.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data
    try:
        return exactly(int.from_bytes(exactly(2), "big"))
    except ConnectionResetError:
        return None


def open_socket(address, tcp):
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                         socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)


def endpoint_text(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


class Connection:
    """A connected socket, so over UDP it too hears only the address that it asked."""

    def __init__(self, address, port, tcp=False, source=None):
        self.tcp = tcp
        self.socket = open_socket(address, tcp)
        self.socket.settimeout(PATIENCE)
        if source:
            self.socket.bind((source, 0))
        self.socket.connect((address, port))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, message):
        """Takes a message or bytes."""
        wire = message if isinstance(message, bytes) else message.to_wire()
        self.socket.sendall(frame(wire) if self.tcp else wire)

    def receive_wire(self):
        return receive_frame(self.socket) if self.tcp else self.socket.recv(65535)

    def receive(self):
        wire = self.receive_wire()
        assert wire is not None, "the server closed the connection"
        return parse(wire)

    def exchange(self, message):
        self.send(message)
        return self.receive()
