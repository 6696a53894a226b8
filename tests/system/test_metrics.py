"""/metrics and /health, and the alert rules and the dashboard that are shipped for them."""

import json
import re
import signal
import socket

import pytest
from harness.monitoring import Scraper, locked_log, secret
from harness.programs import SOURCE, run, tool
from harness.waiting import wait_for

RULES = SOURCE / "contrib" / "prometheus" / "alerts.yml"
DASHBOARD = SOURCE / "contrib" / "grafana" / "dashboard.json"
MANUAL = SOURCE / "docs" / "monitoring.md"


@pytest.fixture
def scraper(new_port):
    return Scraper(new_port())


def test_the_text_passes_promtool(proxy, scraper):
    proxy(scraper.line).resolve(secret(0))
    run(tool("promtool"), "check", "metrics", input=scraper.get("/metrics")[1])


def test_the_figures_follow_what_happened(proxy, upstream, scraper):
    upstream.set("*.cdn.example A 192.0.2.1")
    daemon = proxy(scraper.line, "allow *.cdn.example", "budget-total 2KiB")
    for name in "www.cdn.example", "www.cdn.example", "other.example", secret(0, "cdn.example"):
        daemon.resolve(name)
    scraper.wait_for("log_written_rows_total", 4)
    scraper.wait_for('upstream_fetches_total{upstream="outside"}', len(upstream.asked()))
    series = scraper.series()
    expected = {
        'queries_total{verdict="allowed"}': 2, 'queries_total{verdict="denied"}': 1,
        'queries_total{verdict="held"}': 1, "high_score_queries_total": 1,
        'alerts_total{kind="high-score"}': 1, 'alerts_total{kind="log-loss"}': 0, "agents": 1,
        "leases": 1, "pending_requests": 2, "budget_size_bytes": 2048,
        'upstream_up{upstream="outside"}': 1,
    }
    assert {name: series[name] for name in expected} == expected
    assert 0 < series["budget_spent_bytes"] <= series["budget_paid_bytes_total"] < 20
    assert wait_for(lambda: scraper.series()["agent_budget_spent_max_ratio"], "spending") < 0.02


def test_no_query_adds_a_series_or_shows_a_name(proxy, scraper):
    daemon = proxy(scraper.line, "agent builder 127.0.1.1", "quarantine after=1 within=1m")
    before = set(scraper.series())
    for number in range(1, 51):
        daemon.resolve(secret(number), source=f"127.0.1.{number}")
    assert set(scraper.series()) == before
    assert scraper.series()["quarantined_agents"] == 50
    assert not re.search(r"evil|builder|127\.", scraper.get("/metrics")[1])


def test_a_failed_reload_shows(proxy, scraper):
    daemon = proxy(scraper.line)
    for lines, value in (["nonsense here"], 0), ([], 1):
        daemon.configure(scraper.line, *lines)
        daemon.send_signal(signal.SIGHUP)
        scraper.wait_for("last_reload_successful", value)


def test_health_fails_while_the_log_cannot_be_written(proxy, scraper):
    daemon = proxy(scraper.line)
    assert scraper.get("/health") == (200, "ok\n")
    with locked_log(daemon):
        daemon.resolve("a.example")
        scraper.wait_for("log_writable", 0)
        assert scraper.get("/health") == (503, "failing: the log cannot be written\n")
    wait_for(lambda: scraper.get("/health")[0] == 200, "health to return")


def test_a_dead_upstream_shows_but_does_not_fail_health(serve, new_upstream, scraper):
    serve(scraper.line, f"upstream outside {new_upstream(start=False).endpoint}", "a.example")
    scraper.wait_for('upstream_up{upstream="outside"}', 0)
    assert scraper.get("/health") == (200, "degraded: the upstream outside is silent\n")


def test_a_busy_port_stops_the_start(serve, scraper):
    with socket.create_server(("127.0.0.1", scraper.port)):
        result = serve(scraper.line, start=False).cli("serve", status=None)
    assert result.returncode in (2, 3)
    assert "metrics" in result.stderr and str(scraper.port) in result.stderr


def test_the_alert_rules_pass_promtool_and_each_has_a_case():
    cases = RULES.with_name("alerts_test.yml")
    run(tool("promtool"), "check", "rules", RULES)
    run(tool("promtool"), "test", "rules", cases)
    assert set(re.findall(r"- alert: (\w+)", RULES.read_text())) == \
        set(re.findall(r"alertname: (\w+)", cases.read_text()))


def test_the_dashboard_holds_valid_queries(tmp_path):
    rules = [{"record": f"panel{panel['id']}{target['refId']}",
              "expr": target["expr"].replace("$__rate_interval", "5m")}
             for panel in json.loads(DASHBOARD.read_text())["panels"]
             for target in panel["targets"]]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    result = run(tool("promtool"), "check", "rules", tmp_path / "rules")
    assert rules and f"{len(rules)} rules found" in result.stdout


def test_every_metric_in_use_is_exported_and_every_one_exported_is_in_the_manual(proxy, scraper):
    proxy(scraper.line)
    exported = {name.split("{")[0] for name in scraper.series()}
    rules, dashboard, manual = (set(re.findall(r"\bdnsmoat_(\w+)", path.read_text()))
                                for path in (RULES, DASHBOARD, MANUAL))
    assert rules and dashboard and rules | dashboard <= exported
    assert manual == exported
