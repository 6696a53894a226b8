"""The rule files that are shipped."""

import re

import pytest

from harness.programs import SOURCE, dnsmoat, json_lines

PRESETS = sorted(path.stem for path in (SOURCE / "rules").glob("*.rules") if path.stem != "sample")


def configured(command, presets, *words):
    lines = ["upstream main 192.0.2.1", *(f"preset {name}" for name in presets)]
    return json_lines(dnsmoat(command, "--json", "-c", "/dev/null", *words,
                              *(word for line in lines for word in ("-e", line)), status=None))


@pytest.mark.parametrize("presets", [*([name] for name in PRESETS), PRESETS], ids="+".join)
def test_presets_load_without_warning_and_let_nothing_out(presets):
    [found] = configured("check", presets)
    assert (found["errors"], found["warnings"]) == ([], [])
    assert found["counts"]["allow"] + found["counts"]["deny"] > 0
    assert found["agent_bytes_per_day"] == 0


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_sourced_dated_documented_and_installed(name):
    text = (SOURCE / "rules" / f"{name}.rules").read_text()
    assert re.search(r"^# Source: \S", text, re.M)
    assert re.search(r"^# Read: \d{4}-\d\d-\d\d$", text, re.M)
    assert f"| `{name}` |" in (SOURCE / "docs" / "presets.md").read_text()
    assert f"rules/{name}.rules" in (SOURCE / "Makefile.am").read_text()


def test_a_preset_answers_its_names_and_no_others(proxy, upstream):
    upstream.set("pypi.org A 192.0.2.7", "x.pypi.org A 192.0.2.8")
    daemon = proxy("preset python")
    daemon.wait_for_answer("pypi.org", ["192.0.2.7"])
    assert daemon.resolve("x.pypi.org") == "NXDOMAIN"
    assert "x.pypi.org" not in upstream.names()


def test_the_deny_list_holds_against_a_rule_for_every_name():
    rows = configured("explain", ["deny-bypass"], "-e", "allow *",
                      "dns.google", "a.b.sslip.io", "www.example.com")
    assert [row["verdict"] for row in rows] == ["denied", "denied", "allowed"]
