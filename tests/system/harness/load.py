"""Clients that keep a daemon busy while a test does something else."""

import contextlib
import itertools
import threading

from .client import outcome, question
from .waiting import wait_for


class Load:
    """Calls `step` over and over on a thread of its own, until it is closed."""

    def __init__(self, connection, step):
        self.results = []
        self._errors = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(connection, step), daemon=True)
        self._thread.start()
        self.wait_for_more()

    def _run(self, connection, step):
        try:
            with connection:
                while not self._stopping.is_set():
                    self.results.append(step(connection))
        except Exception as error:
            self._errors.append(error)

    def wait_for_more(self, count=20):
        goal = len(self.results) + count
        wait_for(lambda: self._errors or len(self.results) >= goal, "the load to go on")

    def close(self):
        self._stopping.set()
        self._thread.join()
        assert not self._errors, self._errors


def steady_client(daemon, name, **route):
    """Asks again as soon as it is answered. A lost query fails the test."""
    return Load(daemon.connect(**route), lambda client: outcome(client.exchange(question(name))))


def flood(daemon, names, **route):
    """Sends over UDP as fast as it can, and reads nothing."""
    packets = itertools.cycle([question(name).to_wire() for name in names])

    def send(client):
        with contextlib.suppress(ConnectionRefusedError):
            for packet in itertools.islice(packets, 100):
                client.socket.send(packet)
    return Load(daemon.connect(**route), send)
