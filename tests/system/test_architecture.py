"""The code keeps to the table of folders in docs/architecture.md."""

import re

import pytest

from harness.programs import DNSMOAT_LOG, SOURCE, run, tool

LIBRARY_OF_HEADER = {
    "curl": "libcurl", "idn2": "libidn2", "jansson": "Jansson", "ldns": "ldns",
    "libmnl": "libmnl", "libpsl": "libpsl", "maxminddb": "libmaxminddb",
    "microhttpd": "libmicrohttpd", "pcap": "libpcap", "seccomp": "libseccomp",
    "sqlite3": "SQLite", "uv": "libuv", "yaml": "libyaml", "zlib": "zlib",
}
TABLE = {
    folder: set(re.findall(r"\w+", libraries))
    for folder, libraries in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$",
                                        (SOURCE / "docs/architecture.md").read_text(), re.M)
}


def found_in(folder, pattern):
    return {match for path in (SOURCE / folder).rglob("*.[ch]")
            for match in re.findall(pattern, path.read_text(), re.M)}


def libraries_in(folder):
    return {LIBRARY_OF_HEADER[header] for header in found_in(folder, r"^#include <(\w+)")
            if header in LIBRARY_OF_HEADER}


def modules_used_by(folder):
    pattern = r'^#include "dnsmoat/(\w+)/'
    return found_in(f"src/{folder}", pattern) | found_in(f"include/dnsmoat/{folder}", pattern)


def test_the_table_has_every_folder():
    assert set(TABLE) == {path.name for path in (SOURCE / "src").iterdir() if path.is_dir()}


@pytest.mark.parametrize("folder", TABLE)
def test_a_folder_uses_only_those_above_it_and_its_own_libraries(folder):
    order = list(TABLE)
    assert modules_used_by(folder) <= set(order[:order.index(folder) + 1])
    assert not found_in(f"src/{folder}", r'^#include "(?:\.\./)+(\w+)/') & set(TABLE)
    assert libraries_in(f"src/{folder}") <= TABLE[folder]


def test_contracts_include_no_library():
    assert not libraries_in("include")


def test_the_engine_does_no_io_and_reads_no_clock():
    calls = r"\b(clock_now|clock_gettime|time|fopen|open|socket|say|printf|fprintf)\("
    assert not found_in("src/engine", calls)


def test_the_forensics_tool_needs_nothing_of_the_daemon():
    assert not modules_used_by("forensics") & {"net", "sandbox", "daemon"}
    needed = run(tool("readelf"), "--dynamic", DNSMOAT_LOG).stdout
    assert "libsqlite3" in needed
    assert "libuv" not in needed and "libmnl" not in needed
