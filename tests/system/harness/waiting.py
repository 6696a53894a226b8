"""Waiting for a condition, so that no test depends on the machine's speed."""

import time

# Only a failing test ever waits this long.
PATIENCE = 30


def wait_for(probe, what, timeout=PATIENCE):
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
