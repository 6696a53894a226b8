"""Real clients under `dnsmoat run` fetch by an allowed name, and in no other way."""

import hashlib
import zipfile

import pytest

from harness.programs import run, tool
from harness.web import Echo, Server
from harness.world import GOOD, OTHER


def curl(site):
    return "curl -fsS http://$1/hello"


def git(site):
    run(tool("git"), "init", "-q", site / "r")
    run("git", "-C", site / "r", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit",
        "-q", "--allow-empty", "-m", "hello")
    run("git", "-C", site / "r", "update-server-info")
    return "git clone -q http://$1/r/.git && git -C r log --format=%s"


def pip(site):
    if run("/usr/bin/python3", "-c", "import pip", status=None).returncode != 0:
        pytest.skip("needs pip")
    (site / "tiny").mkdir()
    with zipfile.ZipFile(site / "tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.txt", "hello\n")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return ("PIP_CONFIG_FILE=/dev/null python3 -m pip -q --disable-pip-version-check --retries 0 "
            "install --no-cache-dir -t . -i http://$1/ --trusted-host $1 tiny && cat tiny.txt")


def apt(site):
    tool("apt-get")
    (site / "tiny").mkdir()
    (site / "tiny/DEBIAN").mkdir(0o755)
    (site / "tiny/hello").write_text("hello\n")
    control = "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: T\nDescription: tiny\n"
    (site / "tiny/DEBIAN/control").write_text(control)
    run("dpkg-deb", "-b", site / "tiny", site / "tiny.deb")
    package = (site / "tiny.deb").read_bytes()
    (site / "Packages").write_text(f"{control}Filename: tiny.deb\nSize: {len(package)}\n"
                                   f"SHA256: {hashlib.sha256(package).hexdigest()}\n")
    return """mkdir -p etc/apt var/lib/apt/lists/partial var/cache/apt && export APT_CONFIG=$PWD/c
        echo "Dir \\"$PWD\\"; Acquire::Retries 0;" >c
        echo "deb [trusted=yes] http://$1/ ./" >etc/apt/sources.list
        apt-get -qq update && apt-get -qq download tiny && dpkg-deb -x tiny*.deb . && cat hello"""


@pytest.mark.parametrize("client", [curl, git, pip, apt])
def test_a_client_fetches_only_by_an_allowed_name(world, client):
    def fetch(host, status):
        return world.shell(f"cd $(mktemp -dp .); set -- {host}; {script}", status=status)

    script = client(world.site)
    for host in "other.example", "twin.example", OTHER, GOOD:
        result = fetch(host, None)
        assert result.returncode != 0 and "hello" not in result.stdout, host
    assert world.web.visits == []
    assert fetch("good.example", 0).stdout == "hello\n"
    assert set(world.web.visits) == {GOOD}
    assert world.upstream.names() == {"good.example"}


def test_no_second_resolver_is_reached_even_at_an_allowed_address(world, new_upstream):
    second = [new_upstream(f"other.example A {OTHER}", port=53, address=address,
                           namespace=world.namespace) for address in (GOOD, OTHER)]
    result = world.shell(f"""getent hosts good.example
        for server in {GOOD} {OTHER} 169.254.53.2 169.254.53.3; do for way in +notcp +tcp; do
            {tool("dig")} +time=1 +tries=1 $way @$server other.example >/dev/null || echo failed &
        done; done; wait""", "--allow", "good.example ports=53,80")
    assert result.stdout.count("failed") == 8
    assert [each.asked() for each in second] == [[], []]
    assert world.upstream.names() == {"good.example"}


def test_an_answer_opens_only_its_own_address_and_its_rules_ports(world, own):
    servers = {port: own(Server(world.namespace, port, Echo)) for port in (22, 8080)}
    world.shell(f"""curl -fsS good.example/hello; curl -s good.example:22; curl -s {OTHER}
        curl -s 127.0.0.1; curl -s 169.254.53.2; curl -s other.example; curl -s other.example:8080
        true""", "--allow", "other.example ports=8080")
    assert world.web.visits == [GOOD]
    assert (servers[22].visits, servers[8080].visits) == ([], [OTHER])


def test_net_none_gives_names_and_no_connections(world):
    result = world.shell("getent hosts good.example; curl -s good.example", "--net", "none",
                         status=7)
    assert result.stdout.split() == [GOOD, "good.example"]
    assert world.web.visits == []


def test_a_configured_upstream_is_used_and_configured_listeners_are_not(world, new_upstream):
    chosen = new_upstream(f"good.example A {OTHER}", port=5301, namespace=world.namespace)
    (world.home / "c.conf").write_text(f"listen 192.0.2.1\nuser root\nupstream u {chosen.endpoint}")
    world.shell("curl -fsS good.example/hello", "-c", "c.conf")
    assert (world.web.visits, world.upstream.asked()) == ([OTHER], [])
