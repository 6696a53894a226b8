"""A program on a pseudo-terminal that is its controlling one."""

import contextlib
import fcntl
import os
import re
import struct
import subprocess
import termios

from .programs import SANITIZER_REPORT, environment, tool
from .waiting import PATIENCE, wait_for


class Terminal:
    def __init__(self, *command, rows=24):
        self._near, self._far = os.openpty()
        os.set_blocking(self._near, False)
        fcntl.ioctl(self._far, termios.TIOCSWINSZ, struct.pack("HHHH", rows, 80, 0, 0))
        self._found = termios.tcgetattr(self._far)
        self._output = b""
        self._position = 0
        self.popen = subprocess.Popen([tool("setsid"), "--ctty", *map(str, command)],
                                      stdin=self._far, stdout=self._far, stderr=self._far,
                                      env=environment())

    @property
    def output(self):
        with contextlib.suppress(OSError):
            while more := os.read(self._near, 65536):
                self._output += more
        return self._output.decode(errors="replace")

    @property
    def as_found(self):
        return termios.tcgetattr(self._near) == self._found

    def expect(self, pattern):
        """Returns what was written since the last call, up to the end of the match."""
        start = self._position
        found = wait_for(lambda: re.compile(pattern, re.S).search(self.output, start), pattern)
        self._position = found.end()
        return self.output[start:found.end()]

    def press(self, keys):
        os.write(self._near, keys.encode())

    def wait(self):
        """Returns the exit status, and asserts that the terminal is as it was found."""
        wait_for(lambda: (self.output, self.popen.poll())[1] is not None, "the program to end")
        assert self.as_found
        return self.popen.returncode

    def close(self):
        self.popen.kill()
        self.popen.wait(PATIENCE)
        output = self.output
        print(output)
        os.close(self._near)
        os.close(self._far)
        assert not SANITIZER_REPORT.search(output)
