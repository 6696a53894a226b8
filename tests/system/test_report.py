"""The report says the right thing first, and is inert in a browser."""

import contextlib
import html.parser
import random
import sqlite3

import pytest

from harness.programs import dnsmoat_log, tool
from harness.traffic import cut
from mmdb import write_mmdb

HASH = random.Random(5).randbytes(24).hex()
MARKUP = "<img src=x onerror=alert(1)>'\"&"
ELEMENTS = set("html head meta title style body header section div span h1 h2 p b i br small code "
               "table tbody tr th td svg path rect circle text".split())


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data

    def assert_inert(self):
        assert self.elements <= ELEMENTS
        assert not {name for name in self.attributes if name.startswith(("on", "src", "href"))}
        assert "url(" not in self.text and "@import" not in self.text


@pytest.fixture
def forged_log(proxy, upstream):
    """The daemon escapes names, but a file from elsewhere can hold markup in any field."""
    upstream.set("*.wild.example 60 A 192.0.2.1")
    daemon = proxy("allow *.wild.example", "hold-score off")
    daemon.query(f"{HASH}.<script>.wild.example")
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "log.db")) as database, database:
        database.execute("UPDATE queries SET agent = ?1, country = ?1", [MARKUP])
        database.execute("UPDATE leases SET agent = ?1, name = ?1", [MARKUP])
    return daemon.state


def test_the_conclusion_follows_what_happened(proxy, upstream, tmp_path):
    upstream.set("*.wild.example 60 A 192.0.2.1")
    daemon = proxy("allow *.wild.example", "hold-score off")
    write_mmdb(tmp_path / "geo.mmdb", {"192.0.2.0/24": {"asn": 64500, "country": "NZ"}})
    for name, conclusion in (("api.wild.example", "No sign of data leaving"),
                             (f"{HASH}.evil.example", "1 finding: every suspect name was stopped"),
                             (f"{HASH}.wild.example", "2 findings: suspect names got out")):
        daemon.query(name)
        source = daemon.log("report", "--geoip", tmp_path / "geo.mmdb").stdout
        assert source.index(f"<h1>{conclusion}</h1>") < source.index("<svg")
    page = Page(source)
    page.assert_inert()
    assert "AS64500" in page.text and "NZ" in page.text and "default-src 'none'" in source


def test_a_capture_gives_no_assurance(traffic):
    parts = cut(random.Random(2).randbytes(900).hex(), 60)
    traffic.series([f"{part}.evil.example" for part in parts])
    text = Page(traffic.run("report").stdout).text
    assert "data may have left" in text and "cannot be known" in text


def test_the_output_is_private_and_never_replaces_the_evidence(traffic, tmp_path):
    traffic.ask(0, "pypi.org")
    for _ in range(2):
        assert traffic.run("report", "-o", tmp_path / "page").stdout == ""
    assert (tmp_path / "page").stat().st_mode & 0o077 == 0
    evidence = traffic.path.read_bytes()
    traffic.run("report", "-o", traffic.path, status=2)
    assert traffic.path.read_bytes() == evidence
    assert "cannot write" in traffic.run("report", "-o", tmp_path / "no/page", status=2).stderr
    traffic.run("report", "--geoip", traffic.path, status=2)


def test_markup_stays_text_in_chromium(forged_log, new_namespace, tmp_path):
    chromium = tool("chromium")
    dnsmoat_log("report", forged_log, "-o", tmp_path / "report.html")
    result = new_namespace().run(
        chromium, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--disable-crash-reporter", "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom",
        (tmp_path / "report.html").as_uri(), env={"HOME": str(tmp_path)}, timeout=120)
    page = Page(result.stdout)
    page.assert_inert()
    assert MARKUP in page.text and {"svg", "rect", "circle"} <= page.elements
    assert "CONSOLE" not in result.stderr
