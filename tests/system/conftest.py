"""Fixtures. Whatever one makes is ended after the test, latest first, and must end cleanly."""

import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.daemon import Daemon  # noqa: E402
from harness.docker import local_image  # noqa: E402
from harness.faults import SlowDisk  # noqa: E402
from harness.namespace import HOST, Namespace  # noqa: E402
from harness.ports import Ports  # noqa: E402
from harness.programs import Process  # noqa: E402
from harness.relay import Relays  # noqa: E402
from harness.samples import ZONE  # noqa: E402
from harness.signals import pass_on_default_signals  # noqa: E402
from harness.sources import Sources  # noqa: E402
from harness.tls import Authority, TlsUpstream  # noqa: E402
from harness.traffic import Traffic  # noqa: E402
from harness.upstream import Nsd, Upstream  # noqa: E402
from harness.world import World  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    pass_on_default_signals()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def own(cleanup):
    """own(THING) returns it, and closes it after the test."""
    return lambda thing: cleanup.enter_context(contextlib.closing(thing))


@pytest.fixture
def new_folder(cleanup):
    """Unlike tmp_path, these are short enough for a socket's path and open to other users."""
    def make():
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dnsmoat-")))
        folder.chmod(0o755)
        return folder
    return make


@pytest.fixture
def sources(tmp_path):
    return Sources(tmp_path)


@pytest.fixture
def new_port(own):
    return own(Ports()).take


@pytest.fixture
def spawn(own):
    """spawn(WORD...) starts a program in the background."""
    return lambda *command, **options: own(Process(*command, **options))


@pytest.fixture
def disk(new_folder):
    return SlowDisk(new_folder())


@pytest.fixture
def new_namespace(own, new_folder):
    return lambda: own(Namespace(new_folder()))


@pytest.fixture
def serve(own, new_folder, new_port):
    """serve(LINE..., files={NAME: TEXT}) starts a daemon. Other options are as for Daemon."""
    def make(*lines, files=None, port=None, start=True, **options):
        daemon = own(Daemon(new_folder(), port or new_port(), **options))
        for name, content in (files or {}).items():
            daemon.write(name, content)
        daemon.configure(*lines)
        return daemon.start() if start else daemon
    return make


@pytest.fixture
def local(serve):
    """As serve, with the zone corp.test of harness.samples."""
    return lambda *lines, **options: serve(*lines, "zone corp.zone", files={"corp.zone": ZONE},
                                           **options)


@pytest.fixture
def new_upstream(own, new_port):
    """new_upstream(RECORD...) starts a recording upstream."""
    def make(*records, port=None, address="127.0.0.1", namespace=HOST, start=True):
        upstream = own(Upstream(port or new_port(), address, namespace))
        upstream.set(*records)
        return upstream.start() if start else upstream
    return make


@pytest.fixture
def upstream(new_upstream):
    return new_upstream()


@pytest.fixture
def authority(new_folder):
    return Authority(new_folder())


@pytest.fixture
def new_tls_upstream(own, new_port, authority):
    """As new_upstream. Its `endpoint` has all the words that an `upstream` line needs."""
    def make(*records):
        upstream = own(TlsUpstream(new_port(), authority))
        upstream.set(*records)
        return upstream.start()
    return make


@pytest.fixture
def proxy(serve, upstream):
    """As serve, with the `upstream` fixture as the default route."""
    return lambda *lines, **options: serve(f"upstream outside {upstream.endpoint}", *lines,
                                           **options)


@pytest.fixture
def nsd(own, new_folder, new_port):
    """nsd({ORIGIN: RECORDS}) starts a real authoritative server."""
    return lambda zones: own(Nsd(new_folder(), new_port(), zones)).wait_until_ready()


@pytest.fixture
def world(own, new_namespace, new_folder):
    return World(new_namespace(), new_folder(), own)


@pytest.fixture
def relays(own, new_namespace, new_folder, serve):
    return Relays(World(new_namespace(), new_folder(), own, web=False), new_namespace, serve)


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path / "traffic.pcap")


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    with local_image(tmp_path_factory.mktemp("image")) as name:
        yield name
