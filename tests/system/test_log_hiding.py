"""Odd bytes in another program's log cannot keep a query out of sight."""

import json

import pytest
from harness.programs import dnsmoat_log, json_lines

TIME = "2026-01-31T14:30:00Z"


def zeek(name):
    return {"ts": TIME, "id.orig_h": "10.0.0.1", "query": name, "answers": ["TXT a\0b"]}


def suricata(name):
    return {"timestamp": TIME, "event_type": "dns", "src_ip": "10.0.0.1",
            "dns": {"type": "query", "rrname": name}}


@pytest.mark.parametrize("entry", [zeek, suricata])
@pytest.mark.parametrize("logged, name", [
    ("a\0b.test", r"a\000b.test"),
    (r"a\u0000.test", r"a\092u0000.test"),
    ("a..b.test", r"a.\046b.test"),
    (".a.test", r"\046a.test"),
], ids=["nul", "backslash", "two-dots", "first-dot"])
def test_a_name_with_odd_bytes_is_read(entry, logged, name):
    result = dnsmoat_log("search", "--json", "-", input=json.dumps(entry(logged)) + "\n")
    assert [row["name"] for row in json_lines(result)] == [name]


@pytest.mark.parametrize("start, row, stray", [
    ("time,name,agent\n", f"{TIME},a.test,one\n", 'x,"\n'),
    ("", json.dumps(zeek("a.test")) + "\n", "{\n"),
], ids=["csv", "json"])
def test_lines_lost_to_a_stray_opening_are_all_counted(start, row, stray):
    text = start + row + stray + row * 5
    result = dnsmoat_log("search", "--json", "-", input=text)
    assert len(json_lines(result)) == 1
    assert "6 unreadable lines" in result.stderr
