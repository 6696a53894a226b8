"""The sandbox's network by itself, with tests/unit/sandbox/echo_relay.c in place of the relay."""

import shutil
import socket
import textwrap

import pytest

from harness.programs import BUILD, tool

OUTSIDE = {4: "198.51.100.7", 6: "2001:db8::7"}
LOCALHOST = {4: "127.0.0.1", 6: "::1"}
OWN = {4: "169.254.53.100", 6: "fd64:6e73:6d6f::100"}
LISTENER = {4: "169.254.53.1", 6: "fd64:6e73:6d6f::1"}

PRELUDE = """
import errno, os, resource, select, sys
from socket import *
setdefaulttimeout(20)
def udp(*local):
    made = socket(FAMILY, SOCK_DGRAM)
    made.bind(local or ("", 0))
    return made
def order(port, sender=None):
    sender = sender or udp()
    sender.sendto(b"", (OUTSIDE, port))
    sender.recv(1)
def greeting(address, port, **options):
    try:
        return create_connection((address, port), **options).recv(99).decode()
    except ConnectionRefusedError:
        return "refused"
"""

# Runs a program in which socket() fails for one family, as on a kernel that lacks it.
WITHOUT_FAMILY = """
import ctypes, errno, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(0x7fff0000))
is_family = (ctypes.c_uint32 * 6)(0, 4)
ctypes.c_uint64.from_buffer(is_family, 8).value = int(sys.argv[1])
call = library.seccomp_syscall_resolve_name(b"socket")
assert library.seccomp_rule_add_array(rules, 0x50000 | errno.EAFNOSUPPORT, call, 1, is_family) == 0
assert library.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def endpoint(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


@pytest.fixture
def echo_relay(world):
    return shutil.copy(BUILD / "tests/unit/sandbox/echo_relay", world.site)


@pytest.fixture(params=[4, 6])
def family(request):
    return request.param


@pytest.fixture
def inside(world, echo_relay, family):
    """inside(SCRIPT) runs Python in a sandbox, and returns the relay's lines."""
    def run(script, start=world.user):
        names = {"FAMILY": int(socket.AF_INET if family == 4 else socket.AF_INET6),
                 "OUTSIDE": OUTSIDE[family], "LOCALHOST": LOCALHOST[family], "OWN": OWN[family]}
        program = f"globals().update({names}){PRELUDE}{textwrap.dedent(script)}"
        return start(echo_relay, "python3", "-c", program).stdout.splitlines()
    return run


@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_a_connection_is_admitted_or_refused_with_its_real_addresses(world, inside, family, user):
    places = [(OUTSIDE[family], 443), (LISTENER[family], 1), (LOCALHOST[family], 5432)]
    lines = inside(f"""
        assert [greeting(*each) for each in {places}] == {[endpoint(*each) for each in places]}
        assert greeting(OUTSIDE, 9) == "refused"
        """, world.user if user == "ordinary" else world.namespace.run)
    assert set(lines) == {f"attempt {endpoint(*each)}" for each in [*places, (OUTSIDE[family], 9)]}


def test_a_server_inside_gets_its_own_connections_and_no_others(inside, family):
    outside = endpoint(OUTSIDE[family], 8080)
    assert set(inside(f"""
        earlier = create_connection((OUTSIDE, 8080))
        earlier.recv(99)
        server = create_server(("", 8080), family=FAMILY)
        assert greeting(OUTSIDE, 8080) == "{outside}"
        for address in LOCALHOST, OWN:
            client = create_connection((address, 8080))
            assert server.accept()[0].getsockname()[0] == address
        receiver = udp("", 8080)
        order(8080)
        udp().sendto(b"own", (OWN, 8080))
        assert receiver.recv(9) == b"own"
        """)) == {f"attempt {outside}"}


def test_data_in_a_syn_does_not_stop_it(inside):
    assert inside("""
        client = socket(FAMILY)
        client.settimeout(None)
        client.setsockopt(IPPROTO_TCP, 34, 1)  # TCP_FASTOPEN_NO_COOKIE
        client.sendto(bytes(500), MSG_FASTOPEN, (OUTSIDE, 7000))
        assert OUTSIDE in client.recv(99).decode()
        """)


def test_a_datagram_is_answered_or_refused_as_from_its_destination(inside):
    assert inside("""
        client = udp()
        for size in 0, 1, 1200, 65487:
            data = os.urandom(size)
            client.sendto(data, (OUTSIDE, 123))
            reply, sender = client.recvfrom(70000)
            assert (reply, sender[:2]) == (data, (OUTSIDE, 123))
        client.connect((OUTSIDE, 9))
        client.send(b"?")
        try:
            client.recv(1)
        except ConnectionRefusedError:
            print("refused")
        """) == ["refused"]


def test_other_protocols_and_borrowed_addresses_lead_nowhere(inside):
    """Only init could let the command ping, so UDP-Lite stands for the other protocols."""
    assert inside("""
        def fails(call, *arguments):
            try:
                call(*arguments)
            except OSError as error:
                return not isinstance(error, TimeoutError)
        assert fails(lambda: socket(FAMILY, SOCK_DGRAM, 136).sendto(b"?", (OUTSIDE, 80)))
        assert fails(lambda: udp(OUTSIDE, 0).sendto(b"?", (LOCALHOST, 53)))
        assert fails(create_connection, (OUTSIDE, 80), 20, (OUTSIDE, 0))
        assert fails(socket(FAMILY).setsockopt, SOL_SOCKET, SO_MARK, 3)
        """) == []


def test_only_the_commands_own_refusals_on_loopback_are_closed_ports(inside, family):
    lines = inside("""
        server = create_server((LOCALHOST, 8000), family=FAMILY)
        client = create_connection((LOCALHOST, 8000))
        server.close()
        order(7001, udp("", 8001))
        assert greeting(OWN, 8002) == greeting(LOCALHOST, 8003) == greeting(OUTSIDE, 9) == "refused"
        """)
    assert [line for line in lines if line.startswith("closed")] == [
        f"closed {endpoint(LOCALHOST[family], 8003)}"]


def test_a_new_relay_goes_on_where_one_died(inside):
    assert inside("""
        server = create_server((LOCALHOST, 5432), family=FAMILY)
        for _ in range(3):
            assert OUTSIDE in greeting(OUTSIDE, 80)
            order(7002)
            order(7001, udp("", 5432))
            server.accept()
        """)


BURST = """
    resource.setrlimit(resource.RLIMIT_NOFILE, (COUNT + 99, COUNT + 99))
    order(7003)
    clients = [socket(FAMILY) for _ in range(COUNT)]
    for client in clients:
        client.setblocking(False)
        client.connect_ex((OUTSIDE, 80))
"""


def test_no_syn_of_a_burst_is_lost(inside):
    """The clients close before the relay reads, so none can be made up for by a repeat."""
    lines = inside(f"""
    COUNT = 5000{BURST}
        client.close()
    order(7)
    greeting(OUTSIDE, 9)
    """)
    assert sum(line.endswith(":80") for line in lines) >= 5000


@pytest.mark.parametrize("count, last_order", [(5000, 7), (5000, 7002), (9000, 7002)])
def test_a_burst_is_served_even_over_a_restart_or_a_full_queue(inside, count, last_order):
    assert len(inside(f"""
    COUNT = {count}{BURST}
    order({last_order})
    for client in clients:
        client.settimeout(30)
        assert OUTSIDE in client.recv(99).decode()
    """)) >= count


def test_programs_believe_that_the_family_works(inside):
    assert inside("""
        assert getaddrinfo(OUTSIDE, 80, FAMILY, flags=AI_ADDRCONFIG)
        probe = udp()
        probe.connect((OUTSIDE, 53))
        assert probe.getsockname()[0] == OWN
        """) == []


def test_a_browser_believes_that_it_is_online(world, echo_relay):
    page = "data:text/html,<script>document.write('online:' + navigator.onLine)</script>"
    result = world.user(echo_relay, tool("chromium"), "--headless", "--no-sandbox", "--dump-dom",
                        page)
    assert "online:true" in result.stdout


def test_the_command_gets_no_arguments_descriptors_or_hidden_file(world, echo_relay):
    secret = world.home / "dnsmoat.conf"
    secret.write_text("proxy http://user:secret@proxy.example\n")
    result = world.user("sh", "-c", f"""HIDDEN_FILE={secret} exec {echo_relay} sh -c '
        cat /proc/1/cmdline /proc/1/environ {secret}; echo; ls /proc/self/fd' secret 7<{secret}""")
    assert result.stdout.split() == [f"{echo_relay}\0", "0", "1", "2", "3"]
    assert "environ: Permission denied" in result.stderr


def test_a_kernel_without_ipv6_runs_on_ipv4(world, echo_relay):
    # It sends nothing, since the relay reads nothing, and closing on unread bytes is a reset.
    client = f"{PRELUDE}print(greeting('{OUTSIDE[4]}', 80), end='')"
    result = world.user("python3", "-c", WITHOUT_FAMILY, int(socket.AF_INET6), echo_relay,
                        "python3", "-c", client)
    assert result.stdout.endswith(f"\n{OUTSIDE[4]}:80")


def test_a_kernel_without_packet_sockets_is_named(world, echo_relay):
    result = world.user("python3", "-c", WITHOUT_FAMILY, int(socket.AF_PACKET), echo_relay,
                        "echo", "ran", status=3)
    assert "modprobe af_packet" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("word, message", [
    ("table", "modprobe nf_tables"), ("tproxy", "modprobe nft_tproxy"),
    ("reject", "modprobe nft_reject_ipv4"), ("ip6*reject", "modprobe nft_reject_ipv6"),
    ("sequence", "nft refused the sandbox's rules"),
])
def test_a_part_of_nftables_that_is_missing_is_named(world, echo_relay, word, message):
    nft = world.site / "nft"
    nft.write_text(f"""#!/bin/sh
        case "$*" in *{word}*) echo 'Error: No such file or directory' >&2; exit 1;; esac
        exec {shutil.copy(tool("nft"), world.site / "real")} "$@"\n""")
    nft.chmod(0o755)
    world.namespace.run("mount", "--bind", nft, tool("nft"))
    result = world.user(echo_relay, "echo", "ran", status=3)
    assert message in result.stderr and "No such file" in result.stderr and result.stdout == ""


def test_only_connections_need_nft(world):
    world.namespace.run("mount", "--bind", "/dev/null", tool("nft"))
    result = world.cli("run", "echo", "ran", status=3)
    assert "apt install nftables" in result.stderr and result.stdout == ""
    assert world.cli("run", "--net", "none", "echo", "ran").stdout == "ran\n"
