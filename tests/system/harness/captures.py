"""Capture files, made byte by byte. A frame is (SECONDS, BYTES)."""

import ipaddress
import struct

import dns.message
import dns.rrset

START = 1767225600  # 2026-01-01
UDP, TCP = 17, 6
SYN, PUSH = 0x02, 0x18
ETHERNET, RAW, COOKED, COOKED2 = 1, 101, 113, 276
CLIENT, SERVER = "10.0.0.7", "10.0.0.53"


def query(name, type="A", id=1):
    return dns.message.make_query(name, type, id=id).to_wire()


def reply(question, *records, rcode=0):
    message = dns.message.make_response(dns.message.from_wire(question))
    message.set_rcode(rcode)
    for record in records:
        name, type, data = record.split(" ", 2)
        message.answer.append(dns.rrset.from_text(name, 60, "IN", type, data))
    return message.to_wire()


def udp(data, source=40000, destination=53):
    return struct.pack(">HHHH", source, destination, 8 + len(data), 0) + data


def tcp(data, sequence, flags=PUSH, source=40000, destination=53):
    return struct.pack(">HHIIBBHI", source, destination, sequence % 2**32, 0, 0x50, flags, 999,
                       0) + data


def sized(message):
    return struct.pack(">H", len(message)) + message


def ip(data, protocol=UDP, source=CLIENT, destination=SERVER, offset=0, more=False, id=1):
    ends = ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed
    if len(ends) == 8:
        return struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(data), id, more << 13 | offset // 8, 64,
                           protocol, 0) + ends + data
    if offset or more:
        data, protocol = struct.pack(">BBHI", protocol, 0, offset | more, id) + data, 44
    return struct.pack(">IHBB", 6 << 28, len(data), protocol, 64) + ends + data


def framed(packet, link=ETHERNET, tags=()):
    type = b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd"
    tagged = b"".join(struct.pack(">HH", tag, 11) for tag in tags) + type
    return {ETHERNET: bytes(12) + tagged, COOKED: bytes(14) + tagged, COOKED2: type + bytes(18),
            RAW: b"", 0: bytes(4)}[link] + packet


def in_turn(packets, step=0.001):
    return [(START + i * step, packet) for i, packet in enumerate(packets)]


def pcap(frames, link=RAW, order="<", ticks=10**6):
    magic = 0xa1b2c3d4 if ticks == 10**6 else 0xa1b23c4d
    return struct.pack(order + "IHHIIII", magic, 2, 4, 0, 0, 262144, link) + b"".join(
        struct.pack(order + "IIII", int(time), round(time % 1 * ticks), len(data), len(data)) + data
        for time, data in frames)


def pcapng(interfaces, packets, order="<"):
    """Interfaces are (LINK, DECIMALS), and packets are (INTERFACE, TICKS, BYTES)."""
    def block(type, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", type) + size + body + size

    blocks = [block(0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1))]
    blocks += [block(1, struct.pack(order + "HHIHHB3xI", link, 0, 1000 + link, 9, 1, decimals, 0))
               for link, decimals in interfaces]
    blocks += [block(6, struct.pack(order + "5I", interface, ticks >> 32, ticks % 2**32, len(data),
                                    len(data)) + data) for interface, ticks, data in packets]
    return b"".join(blocks)
