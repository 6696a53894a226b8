"""A connection that has passed is carried as it was sent: its bytes, its pauses and its end."""

import concurrent.futures
import hashlib
import random
import select
import socket

import pytest

from harness.faults import MIB
from harness.streams import (BANNER, OK, carry, expect, hello, offer, record, request, reset, rest,
                             server_hello)
from test_relay import RULE, pair, run_and_serve


@run_and_serve
@pytest.mark.parametrize("closer", ["agent", "server"])
def test_a_half_close_leaves_the_other_way_open(relays, mode, closer):
    relay, near, far = pair(relays, mode)
    first, second = (near, far) if closer == "agent" else (far, near)
    offer(first, b"last")
    expect(second, b"last")
    assert second.recv(1) == b""
    carry(second, first, b"reply")
    second.close()
    assert first.recv(1) == b""
    row = relay.ended(verdict="allowed")
    assert row["sent"] + row["received"] == len(BANNER) + 9


@run_and_serve
def test_a_request_that_is_followed_by_its_end_is_answered(relays, mode):
    relay, server = relays.start(mode, RULE), relays.listen(80)
    near = relay.dial(80)
    offer(near, request("good.example"))
    far = server.accept()
    assert rest(far) == request("good.example")
    offer(far, OK)
    assert rest(near) == OK


@run_and_serve
@pytest.mark.parametrize("closer", ["agent", "server"])
def test_a_reset_is_not_passed_on_as_a_clean_end(relays, mode, closer):
    relay, near, far = pair(relays, mode)
    first, second = (near, far) if closer == "agent" else (far, near)
    reset(first)
    with pytest.raises(ConnectionResetError):
        second.recv(1)
    relay.ended(sent=len(BANNER))


@pytest.mark.parametrize("closer", ["agent", "server"])
def test_a_reset_stays_one_though_a_write_met_it_first(relays, closer):
    relay, near, far = pair(relays, "named")
    first, second = (near, far) if closer == "agent" else (far, near)
    first.setblocking(False)
    while select.select([], [first], [], 0.1)[1]:
        first.send(bytes(MIB))
    reset(first)
    with pytest.raises(ConnectionError):
        second.sendall(b".")
        while second.recv(MIB):
            pass


def test_a_run_of_tiny_pieces_passes_whole(relays):
    first = request("good.example")
    relay, near, far = pair(relays, "named", port=80, first=first)
    carry(near, far, b"\r\n" * 5000 + first)


@pytest.mark.parametrize("stalled", ["agent", "server"])
def test_a_reader_that_stalls_stops_the_writer_and_loses_nothing(relays, stalled):
    relay, server = relays.start("named", RULE), relays.listen(22)
    near, far = relay.dial(22, BANNER), server.accept(BANNER)
    writer, reader = (far, near) if stalled == "agent" else (near, far)
    block, written = random.randbytes(MIB), 0
    writer.settimeout(0.3)
    with pytest.raises(socket.timeout):
        # Far more than the kernel's four buffers on the way can hold.
        while written < 256 * MIB:
            written += writer.send(block[written % MIB:])
    carry(reader, writer, b"the other way")
    carry(relay.dial(22), server.accept(), BANNER)
    writer.shutdown(socket.SHUT_WR)
    assert rest(reader) == (block * (written // MIB + 1))[:written]


@run_and_serve
@pytest.mark.parametrize("kind", ["tcp", "tls", "http", "chunked"])
def test_large_transfers_arrive_intact_both_ways_at_once(relays, mode, kind):
    data = random.randbytes(16 * MIB)
    pieces = [data[at:at + 16001] for at in range(0, len(data), 16001)]
    if kind == "tcp":
        port, up, down = 22, BANNER + data, data[::-1]
    elif kind == "tls":
        records = b"".join(record(piece, kind=23) for piece in pieces)
        port, up, down = 443, hello("good.example") + records, server_hello() + records
    else:
        header = f"Content-Length: {len(data)}" if kind == "http" else "Transfer-Encoding: chunked"
        body = data if kind == "http" else b"".join(
            b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
        port, up = 80, request("good.example", header, line="PUT / HTTP/1.1") + body
        down = request(None, header, line="HTTP/1.1 200 OK") + body
    relay, server = relays.start(mode, RULE), relays.listen(port)
    near = relay.dial(port)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        pool.submit(offer, near, up)
        far = server.accept(up[:10])
        pool.submit(offer, far, down)
        arrived = pool.submit(rest, far)
        assert hashlib.sha256(rest(near)).digest() == hashlib.sha256(down).digest()
        assert hashlib.sha256(arrived.result()).digest() == hashlib.sha256(up[10:]).digest()
    relay.ended(verdict="allowed", sent=len(up), received=len(down))


@pytest.mark.parametrize("port", [22, 80])
def test_what_the_command_wrote_just_before_its_exit_arrives(relays, port):
    world, server = relays.world, relays.listen(port)
    data = request("good.example", "Content-Length: 1000000", line="PUT / HTTP/1.1") + bytes(10**6)
    (world.site / "data").write_bytes(data)
    process = world.background(
        f"exec bash -c 'cat {world.site}/data >/dev/tcp/good.example/{port}'", "-e", RULE)
    with server.accept() as far:
        assert len(rest(far)) == len(data)
    assert process.wait() == 0


def test_a_datagram_sent_just_before_the_exit_arrives(relays):
    server = relays.listen_udp(443)
    relays.world.shell("exec bash -c 'echo last >/dev/udp/good.example/443'")
    assert server.recv(100) == b"last\n"


@run_and_serve
def test_a_websocket_carries_frames_that_are_not_requests(relays, mode):
    upgrade = "Connection: Upgrade", "Upgrade: websocket"
    first = request("good.example", *upgrade, "Sec-WebSocket-Version: 13",
                    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
    relay, near, far = pair(relays, mode, port=80, first=first)
    carry(far, near, request(None, *upgrade, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=",
                             line="HTTP/1.1 101 Switching Protocols") + b"\x81\x02hi")
    text = request("twin.example")
    for _ in range(3):
        carry(near, far, bytes([0x81, 0x80 | len(text)]) + bytes(4) + text)
        carry(far, near, b"\x81\x02hi")
    reset(near)
    relay.ended(verdict="allowed", protocol="http")
