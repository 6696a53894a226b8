"""dnsmoat check: what it says of a configuration, and how it exits."""

from pathlib import Path

import pytest

from harness.programs import dnsmoat, json_lines

UPSTREAM = "upstream main 127.0.0.1:5399"


@pytest.fixture
def check(tmp_path):
    def run(*lines, more=(), status=0, encoding="utf-8"):
        (tmp_path / "main.conf").write_text("\n".join(lines), encoding=encoding)
        return dnsmoat("check", "-c", "main.conf", *more, status=status, cwd=tmp_path)
    return run


def test_exact_rules_let_nothing_leave(check):
    result = check(UPSTREAM, "a.example", encoding="utf-16")
    assert "1 name prefetched" in result.stdout
    assert "nothing can leave" in result.stdout
    assert result.stderr == ""


def test_wildcards_are_listed_under_the_bound_and_the_list_is_capped(check):
    result = check(UPSTREAM, *(f"*.n{number}.example" for number in range(25)))
    assert "at most 2048 bytes per agent per day, through these rules" in result.stdout
    assert "allow *.n0.example  (main.conf:2)" in result.stdout
    assert "and 5 more" in result.stdout


def test_a_bound_that_a_rule_running_out_can_change_says_until_when(check):
    result = check(UPSTREAM, "allow a.example lazy", "allow a.example until=2099-01-01")
    assert "nothing can leave" in result.stdout
    assert "holds until 2099-01-02T00:00:00Z" in result.stdout


def test_trusted_routes_are_outside_the_bound(check):
    result = check("upstream own 127.0.0.1:5399 trusted", "allow .corp.example via=own")
    assert "allow .corp.example via=own" in result.stdout.partition("outside the bound")[2]


def test_json_gives_each_profile_and_a_line_overrides_the_file(check):
    [found] = json_lines(check(UPSTREAM, "*.a.example", "budget 1", "profile p {", "budget 0", "}",
                               more=["--json", "-e", "budget 50"]))
    assert found["valid"]
    assert found["profiles"] == [{"name": None, "agent_bytes_per_day": 100},
                                 {"name": "p", "agent_bytes_per_day": 0}]
    assert [rule["rule"] for rule in found["leased"]] == ["allow *.a.example"]


@pytest.mark.parametrize("line, warning", [
    ("*.amazonaws.com", "strangers can own names"),
    ("allow *", "ALLOWS EVERY NAME"),
])
def test_risky_wildcards_warn_without_failing(check, line, warning):
    assert warning in check(UPSTREAM, line).stderr


@pytest.mark.parametrize("line", ["geoip absent.mmdb", "geoip main.conf", "budgte 1"])
def test_errors_exit_2_with_their_place(check, line):
    result = check("", line, more=["--json"], status=2)
    assert result.stderr.startswith("main.conf:2: ")
    [found] = json_lines(result)
    assert not found["valid"] and found["errors"] == result.stderr.splitlines()


def test_presets_load_by_name_and_an_unknown_one_lists_them(check):
    assert "sample" in check("preset nothing", status=2).stderr
    [found] = json_lines(check(UPSTREAM, "sinkhole-address 192.0.2.1", "preset sample",
                               more=["--json"]))
    assert found["counts"]["allow"] + found["counts"]["deny"] > 0


def test_it_creates_no_files(check, tmp_path):
    check(UPSTREAM, "a.example", more=["--state", "state"])
    assert [path.name for path in tmp_path.iterdir()] == ["main.conf"]


def test_the_manual_has_every_directive():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    directives = json_lines(dnsmoat("check", "--directives", "--json"))
    assert directives
    assert [one["name"] for one in directives if f"| `{one['name']} " not in manual] == []
