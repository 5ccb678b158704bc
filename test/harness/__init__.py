"""Drives a real control plane and the real operator, for the tests and the benchmarks."""

import itertools
import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EVENKEEL_BUILD", ROOT / "build-test"))

# A range for each worker, above those of hack/cluster and below those that the kernel hands out.
_ports = itertools.count(30000 + 300 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))


def free_port():
    return next(_ports)


def eventually(probe, timeout=60):
    """Returns the first true result of `probe`. A failed assertion in it counts as not yet."""
    started = time.monotonic()
    while True:
        try:
            result = probe()
            assert result, f"the condition did not come true within {timeout}s"
            return result
        except AssertionError:
            waited = time.monotonic() - started
            if waited > timeout:
                raise
        # Each probe takes the processor from what it waits for.
        time.sleep(min(0.05 + waited / 10, 0.3))
