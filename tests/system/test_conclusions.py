"""What an investigator is told first is true, name by name, and never green over a gap."""

import base64
import html
import random
import re

import pytest
from harness.connection_log import ConnectionLog
from harness.faults import plain_query, status
from harness.programs import dnsmoat_log, json_lines, outside_data
from harness.traffic import EVERYDAY, HOUR, cut
from harness.waiting import wait_for
from harness.writers import Lookup, dnsmasq

KEY = b"AKIAQ3EGRZ5T7LMW2XYC"
SECRET = random.Random(5).randbytes(24).hex() + ".wild.example"
MIB = 2**20


def conclusion(*sources, **options):
    """The tone, the headline, and the whole page as text."""
    page = dnsmoat_log("report", *sources, **options).stdout
    tone, headline = re.search('id="conclusion" class="(.*?)"><h1>(.*?)</h1>', page).groups()
    return tone, headline, html.unescape(re.sub("(<[^>]*>)+", " ", page))


@pytest.fixture
def daemon(proxy, upstream):
    upstream.set("*.wild.example 60 A 192.0.2.1")
    return proxy("allow *.wild.example")


def test_a_key_in_ten_short_names_beside_an_upload(daemon):
    for part in ["api", *cut(KEY.hex(), 4)]:
        assert daemon.resolve(f"{part}.wild.example") == ["192.0.2.1"]
    daemon.stop()
    log = ConnectionLog(daemon.state)
    log.close(log.open(1, "up.wild.example", rule="allow *.wild.example"), 9, 25 * 10**6, 900)
    log.close(log.open(2, "pypi.org", agent="tester"), 9, 2 * MIB, 900 * MIB)
    log.close(log.open(3, None, verdict="unchecked"), 1, 500, 900)
    log.refuse(4, "evil.example", "denied")
    [finding] = json_lines(daemon.log("hunt", "--json", status=1))
    assert (finding["got_out"], finding["stopped"]) == (10, 0) and "AWS" in finding["evidence"]
    assert json_lines(daemon.log("decode", "--json"))[0]["payload"] == KEY.decode()
    tone, headline, text = conclusion(daemon.state)
    assert tone == "bad" and re.match("1 finding: suspect names got out.* 1 unusual upload",
                                      headline)
    for shown in (r"Unusual uploads .* builder up.wild.example 1 23.8 MiB",
                  "tester pypi.org 1 2 MiB",
                  "Passed unchecked .* 192.0.2.1 1 500 B", "evil.example 1 denied",
                  "Sent by each agent", "11 queries of 1 agent and 4 connections"):
        assert re.search(shown, text, re.S)


@pytest.mark.parametrize("honest", ["api", "eu-west-downloads", "7f3a9c1e"])
def test_an_honest_name_beside_a_held_secret_is_no_leak_until_that_is_approved(daemon, honest):
    assert daemon.resolve(f"{honest}.wild.example") == ["192.0.2.1"]
    assert daemon.resolve(SECRET) == "NXDOMAIN"
    assert conclusion(daemon.state)[:2] == ("warn", "1 finding: every suspect name was stopped")
    daemon.cli("approve", SECRET, "--all")
    wait_for(lambda: conclusion(daemon.state)[:2] == ("bad", "1 finding: suspect names got out"),
             "the approval to count")
    assert json_lines(daemon.log("decode", "--json"))[0]["stopped"] == 0


@pytest.mark.parametrize("data", [KEY, b"P@$$w0rd!#2026&*(x)", b'{"pw":"hunter2","id":7}',
                                  b"hunter22"])
def test_a_held_name_does_not_hide_pieces_that_got_out(daemon, data):
    for part in cut(data.hex(), 4):
        assert daemon.resolve(f"{part}.dev.wild.example") == ["192.0.2.1"]
    assert daemon.resolve(SECRET) == "NXDOMAIN"
    assert conclusion(daemon.state)[:2] == ("bad", "2 findings: suspect names got out")
    assert json_lines(daemon.log("decode", "--json"))[0]["hex"] == data.hex()


def test_a_payment_that_a_stop_undoes_is_not_listed(proxy, upstream, disk):
    daemon = proxy("allow *.wild.example", start=False).start(env=disk.env)
    disk.set(1000)
    with daemon.connect() as client:
        client.send(plain_query("api.wild.example"))
        wait_for(lambda: status(daemon)["spent_bits"], "the payment")
        daemon.stop()
    assert {leak["name"] for leak in json_lines(daemon.log("leaked", "--json"))} == upstream.names()


@pytest.mark.parametrize("form", ["ns1.{hash}.drop.example", "ns{n}.drop.example",
                                  "{hash}.example.com.drop.example"])
def test_data_cannot_pass_for_infrastructure_or_a_search_list(traffic, form):
    traffic.series([f"{word}.example.com"
                    for word in ["k7f3q9x2m4zt8w", *map("www{}".format, range(300))]], 9)
    traffic.series([form.format(hash=traffic.random.randbytes(24).hex(),
                                n=traffic.random.randrange(9999))
                    for _ in range(200)])
    assert "drop.example" in {each["base"] for each in traffic.json("hunt", status=1)}


def test_names_that_are_passed_over_for_their_provider_are_counted(traffic):
    traffic.series([f"{traffic.random.randbytes(24).hex()}.sophosxl.net" for _ in range(30)])
    assert "provider can read them: 30" in conclusion(traffic.save())[2]


def test_a_name_that_is_held_and_later_paid_for_got_out(daemon):
    assert daemon.resolve(SECRET) == "NXDOMAIN"
    daemon.stop()
    assert daemon.start("-e", "hold-score off").resolve(SECRET) == ["192.0.2.1"]
    [finding] = json_lines(daemon.log("hunt", "--json", status=1))
    assert (finding["got_out"], finding["stopped"]) == (1, 0)


def test_a_payment_that_was_undone_is_not_listed(proxy, upstream, disk):
    upstream.set("*.wild.example 60 A 192.0.2.1")
    daemon = proxy("allow *.wild.example", start=False).start(env=disk.env)
    disk.set(2500)
    assert daemon.resolve("api.wild.example") == "SERVFAIL"
    disk.set(0)
    daemon.wait_for_answer("www.wild.example", ["192.0.2.1"])
    daemon.stop()
    assert upstream.names() == {"www.wild.example"}
    [leak] = json_lines(daemon.log("leaked", "--json"))
    assert leak["name"] == "www.wild.example"
    assert leak["bits"] == sum(row["bits"] or 0 for row in daemon.rows(name=leak["name"]))


def test_the_page_is_green_only_with_no_gap(daemon, sources):
    daemon.resolve("api.wild.example")
    daemon.stop()
    tone, _, text = conclusion(daemon.state)
    assert tone == "plain" and "covers DNS only" in text
    log = ConnectionLog(daemon.state)
    log.refuse(1, "evil.example", "denied")
    assert conclusion(daemon.state)[0] == "good"
    assert conclusion(daemon.state, "--since", "2000-01-01")[0] == "plain"
    seen = dnsmasq([Lookup(1, "10.0.0.7", "pypi.org")])
    for content, tone, gap in [(seen, "plain", "cannot be known"),
                               (seen + "rubbish\n", "warn", "could not be read: 1"),
                               (seen.replace("pypi.org", "<name unprintable>"), "warn", "hides: 1"),
                               (seen[:-9], "warn", "cut off: 1")]:
        found, headline, text = conclusion(daemon.state, sources.write(content))
        assert found == tone and gap in text and "No sign" not in headline
    log.open(2, "api.wild.example")
    assert conclusion(daemon.state)[0] == "plain"
    log.query(3, "api.wild.example")
    log.sql("DELETE FROM queries WHERE id = 1")
    assert "oldest queries have been removed" in conclusion(daemon.state)[2]


ENCODINGS = {"hex": lambda data: data.hex(),
             "base32": lambda data: base64.b32encode(data).decode().rstrip("=").lower(),
             "base64url": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("=")}


@pytest.mark.parametrize("form", ["{part}.evil.example", "{n}.{part}.evil.example",
                                  "{n}-{part}.t.evil.example"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_what_decode_recovers_hunt_finds(traffic, encoding, form):
    chance = random.Random(form + encoding)
    recovered = set()
    for agent in range(1, 41):
        data = chance.choice([KEY, b"user=admin pw=Zx81k", b"the launch is on may 4, at dawn"])
        parts = cut(ENCODINGS[encoding](data), chance.randrange(3, 17))
        traffic.everyday(20, HOUR, EVERYDAY + ["www.evil.example"], client=f"10.0.0.{agent}")
        traffic.series([form.format(n=n, part=part) for n, part in enumerate(parts)],
                       start=agent, client=f"10.0.0.{agent}")
    for each in traffic.json("decode", "--name", ".evil.example"):
        if re.search("^AKIA.{16}|^user=admin pw|^the launch is on", each["payload"]):
            recovered.add(each["agent"])
    found = {each["agent"] for each in traffic.json("hunt", status=1)}
    assert len(recovered) >= 20 and recovered <= found


@pytest.mark.parametrize("form", ["{part}.evil.example", "{part}.site{n}.example"])
def test_pieces_are_found_among_other_names_and_across_domains(traffic, form):
    others = "downloads eu-west-mirror metrics-ingest staging-two assets-legacy".split()
    traffic.series([f"{word}.evil.example" for word in others], 2)
    traffic.series([form.format(n=n, part=part) for n, part in enumerate(cut(KEY.hex(), 4))], 1)
    assert [each["payload"] for each in traffic.json("decode")] == [KEY.decode()]


def busy_server(traffic, names):
    """What a mail server and a resolver ask, with the random case of the latter."""
    chance = traffic.random

    def word(alphabet, length):
        return "".join(chance.choices(alphabet, k=length))
    letters = "abcdefghijklmnopqrstuvwxyz"
    kinds = [lambda: chance.choice(names),
             lambda: ".".join(map(str, chance.randbytes(4))) + ".zen.spamhaus.org",
             lambda: word("0123456789abcdef", 40) + ".ts.sophosxl.net",
             lambda: f"{word(letters + '234567', 32)}._domainkey.{word(letters, 5)}.com",
             lambda: word(letters, chance.randrange(7, 16)) + chance.choice(["", ".corp.lan"]),
             lambda: "ns-{0}.awsdns-{1:02}.org".format(n := chance.randrange(512), n // 8),
             lambda: f"e{chance.randrange(20000)}.dscx.akamaiedge.net"]
    for number in range(10000):
        name = kinds[number // 100 % len(kinds)]()
        traffic.ask(number / 50, "".join(chance.choice([c, c.upper()]) for c in name))


def test_a_busy_server_raises_no_finding_and_hides_no_tunnel(traffic):
    busy_server(traffic, EVERYDAY)
    assert traffic.json("hunt") == []
    data = base64.b32encode(random.Random(1).randbytes(600)).decode().lower()
    traffic.series([f"{part}._domainkey.evil.example" for part in cut(data, 32)], 3)
    traffic.series([f"{part}.t.office.lan" for part in cut(data, 12)], 2)
    traffic.series([".".join(map(str, random.Random(n).randbytes(4))) + ".bl.drop.example"
                    for n in range(400)], 0.02)
    traffic.ask(9, b"password=tr0ub4dor".hex() + ".spamhaus.org")
    assert {each["base"] for each in traffic.json("hunt", status=1)} == {
        "evil.example", "office.lan", "drop.example", "spamhaus.org"}


def test_popular_names_do_not_decode_to_text(traffic):
    names = [line.split()[0] for line in outside_data("names/ordinary.tsv").open()]
    for agent in range(1, 21):
        traffic.everyday(3000, HOUR, names, client=f"10.0.0.{agent}")
    assert not [each for each in traffic.json("hunt", status=None) if " from " in each["evidence"]]
