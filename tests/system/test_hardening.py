"""How the programs are built, and what the running daemon has given up."""

import os
import pwd
import re
import signal
import stat
from pathlib import Path

import pytest
from harness.faults import is_sanitized, process_status
from harness.monitoring import Hook, Scraper
from harness.programs import DNSMOAT, DNSMOAT_LOG, run, tool
from harness.samples import OUTSIDE
from harness.waiting import wait_for
from mmdb import write_mmdb

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
users = pytest.mark.parametrize("user", ["", pytest.param("user nobody", marks=needs_root)])
programs = pytest.mark.parametrize("program", [DNSMOAT, DNSMOAT_LOG], ids=lambda path: path.name)


def readelf(program, *options):
    return run(tool("readelf"), "--wide", *options, program, env={"LC_ALL": "C"}).stdout


@programs
def test_position_independent_with_full_relro_and_no_executable_stack(program):
    headers = readelf(program, "--program-headers", "--dynamic")
    assert re.search(r"FLAGS_1.*\bPIE\b", headers) and "TEXTREL" not in headers
    assert "GNU_RELRO" in headers and "BIND_NOW" in headers
    assert re.search(r"GNU_STACK.* RW ", headers)


@programs
@pytest.mark.skipif(is_sanitized(), reason="the sanitizers take their place")
def test_stack_protector_and_fortify(program):
    symbols = readelf(program, "--dyn-syms")
    assert "__stack_chk_fail" in symbols and re.search(r"__\w*printf_chk", symbols)


def assert_confined(pid):
    threads = [process_status(path) for path in Path(f"/proc/{pid}/task").iterdir()]
    assert len(threads) >= 3
    for thread in threads:
        assert {int(thread[key], 16) for key in ("CapPrm", "CapEff", "CapInh", "CapAmb")} == {0}
        assert (thread["NoNewPrivs"], thread["Seccomp"]) == ("1", "2")
        assert filters(thread) == filters(process_status("/proc/self")) + 2


def filters(status):
    return int(status.get("Seccomp_filters") or pytest.skip("needs Linux 5.9"))


@users
def test_every_thread_is_confined_and_everything_still_works(proxy, upstream, new_port, user):
    upstream.set(f"*.test A {OUTSIDE}")
    scraper = Scraper(new_port())
    daemon = proxy(user, scraper.line)
    assert_confined(daemon.process.pid)
    rules = "allow *.example.test asn=64500\nbücher.test\n"
    daemon.write("wide.rules", rules.encode("utf-16"))
    write_mmdb(daemon.folder / "places.mmdb", {"192.0.2.0/24": {"asn": 64500}})
    daemon.configure(f"upstream outside {upstream.endpoint}", user, scraper.line,
                     "rules wide.rules", "geoip places.mmdb")
    daemon.cli("reload")
    assert daemon.resolve("api.example.test", tcp=True) == [OUTSIDE]
    assert daemon.resolve("xn--bcher-kva.test") == [OUTSIDE]
    assert scraper.get("/health")[0] == 200
    assert_confined(daemon.process.pid)


@needs_root
def test_capabilities_from_a_service_manager_go_too(serve, spawn):
    daemon, nobody = serve(start=False), pwd.getpwnam("nobody")
    os.chown(daemon.folder, nobody.pw_uid, -1)
    process = spawn(tool("setpriv"), "--reuid", nobody.pw_uid, "--inh-caps", "+net_bind_service",
                    "--ambient-caps", "+net_bind_service", DNSMOAT, "serve", "-c", daemon.config)
    process.wait_for_output(r"\bready\b")
    assert_confined(process.pid)


@users
def test_a_hook_has_the_user_and_not_the_filter(serve, new_folder, user):
    folder = new_folder()
    hook = Hook(folder, then=f"cd {folder}; cat /proc/self/status >new; mv new status")
    folder.chmod(0o777)
    (folder / "events").chmod(0o666)
    daemon = serve(user, hook.line)
    daemon.resolve("a.example")
    wait_for((folder / "status").exists, "the hook")
    theirs, ours = process_status(folder), process_status("/proc/self")
    assert (filters(theirs), theirs["NoNewPrivs"]) == (filters(ours), ours["NoNewPrivs"])
    assert theirs["Uid"] == process_status(f"/proc/{daemon.process.pid}")["Uid"]


def spawner_of(daemon):
    return daemon.process.child("dnsmoat-hook")


def test_a_program_runs_only_if_the_spawner_finds_it_in_the_configuration(serve, new_folder):
    daemon, hook = serve(), Hook(new_folder())
    spawner = spawner_of(daemon)
    os.kill(spawner, signal.SIGSTOP)
    daemon.configure(hook.line)
    daemon.cli("reload")
    daemon.configure()
    os.kill(spawner, signal.SIGCONT)
    daemon.process.wait_for_output("cannot run .*: the configuration has changed again")
    assert hook.events() == []


def test_a_spawner_that_has_ended_is_said_and_stops_no_answer(serve, new_folder):
    daemon = serve(Hook(new_folder()).line)
    os.kill(spawner_of(daemon), signal.SIGKILL)
    assert daemon.resolve("a.example") == "NXDOMAIN"
    daemon.process.wait_for_output("dnsmoat-hook has ended")
    assert daemon.resolve("localhost") == ["127.0.0.1"]


def has_ended(pid):
    try:
        return process_status(f"/proc/{pid}")["State"].startswith("Z")
    except OSError:
        return True


def test_the_spawner_holds_no_listener_and_ends_with_the_daemon(serve):
    daemon = serve()
    spawner = spawner_of(daemon)
    os.kill(spawner, signal.SIGTERM)
    if os.geteuid() == 0:
        wait_for(lambda: len(os.listdir(f"/proc/{spawner}/fd")) == 4, "it to close the rest")
    daemon.kill()
    wait_for(lambda: has_ended(spawner), "the spawner to end")


@needs_root
def test_root_is_told_why_it_cannot_use_another_users_state(serve):
    daemon = serve("user nobody")
    daemon.stop()
    daemon.configure()
    assert "add 'user NAME' for the folder's owner" in daemon.cli("serve", status=3).stderr


@needs_root
def test_root_is_told_at_the_start_that_it_cannot_reload(serve):
    daemon = serve(start=False)
    for path in daemon.config, daemon.folder:
        os.chown(path, pwd.getpwnam("nobody").pw_uid, -1)
    daemon.config.chmod(0o600)
    daemon.start().process.wait_for_output("a reload will fail: .* without root's access")
    assert "Permission denied" in daemon.cli("reload", status=None).stderr
    assert daemon.resolve("localhost") == ["127.0.0.1"]


@users
def test_state_files_are_private_whatever_the_umask(serve, user):
    daemon = serve(user, start=False).start(umask=0)
    for path in daemon.state.glob("log.db*"):
        path.unlink()
    daemon.resolve("a.example")
    wait_for((daemon.state / "log.db-wal").exists, "a new log, made under the filter")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in daemon.state.iterdir()}
    assert {"ring", "log.db", "state.db", "state.db-wal", "control.sock"} <= set(modes)
    assert set(modes.values()) == {0o600} and stat.S_IMODE(daemon.state.stat().st_mode) == 0o700
