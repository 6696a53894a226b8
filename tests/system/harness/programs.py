"""The built programs, and other processes that a test starts."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from .waiting import PATIENCE, wait_for

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("DNSMOAT_BUILD", SOURCE / "build")).resolve()
DNSMOAT = BUILD / "dnsmoat"
DNSMOAT_LOG = BUILD / "dnsmoat-log"
DATA = Path(os.environ.get("DNSMOAT_DATA", SOURCE.parent / "shared" / "data"))

SANITIZER_REPORT = re.compile(r"\w+Sanitizer|: runtime error: ")
PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin:/usr/local/go/bin"


def tool(name):
    """The path of an installed program. Skips the test where it is missing."""
    return shutil.which(name, path=PATH) or pytest.skip(f"needs {name}")


def outside_data(relative):
    """The path of public data that the project does not ship. Skips the test without it."""
    if not (DATA / relative).exists():
        pytest.skip(f"needs {relative} under $DNSMOAT_DATA")
    return DATA / relative


def environment(extra=None):
    return {**os.environ, "PATH": PATH, "UBSAN_OPTIONS": "print_stacktrace=1", **(extra or {})}


def run(*command, status=0, env=None, timeout=2 * PATIENCE, **options):
    """Runs a command to its end, which must be with `status` (None for any) and no report."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            encoding="utf-8", errors="surrogateescape", env=environment(env),
                            timeout=timeout, **options)
    story = f"{result.args} gave {result.returncode}:\n{result.stdout[-2000:]}{result.stderr}"
    assert not SANITIZER_REPORT.search(result.stderr), story
    assert status in (None, result.returncode), story
    return result


def dnsmoat(*arguments, **options):
    return run(DNSMOAT, *arguments, **options)


def dnsmoat_log(*arguments, **options):
    return run(DNSMOAT_LOG, *arguments, **options)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.split("\n") if line]


class Process:
    """A program in the background. `output` is what it has written so far, on both streams."""

    def __init__(self, *command, env=None, **options):
        self._file = tempfile.TemporaryFile("ab+")
        options.setdefault("stdin", subprocess.DEVNULL)
        self.popen = subprocess.Popen([str(word) for word in command], stdout=self._file,
                                      stderr=self._file, env=environment(env), **options)
        self.pid = self.popen.pid

    @property
    def output(self):
        descriptor = self._file.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for_output(self, pattern):
        def probe():
            running = self.running
            found = re.search(pattern, self.output)
            assert found or running, f"{self.popen.args} ended:\n{self.output}"
            return found
        return wait_for(probe, f"{pattern!r} from {self.popen.args}")

    def wait(self):
        """Returns the exit status. A program that does not end is killed, which shows there."""
        try:
            return self.popen.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()

    def close(self):
        self.popen.terminate()
        self.wait()
        output = self.output
        self._file.close()
        assert not SANITIZER_REPORT.search(output), output

    def child(self, name):
        """The id of its child process with this name."""
        def probe():
            children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
            return [int(pid) for pid in children
                    if Path(f"/proc/{pid}/comm").read_text() == name + "\n"]
        return wait_for(probe, f"the process {name}")[0]
