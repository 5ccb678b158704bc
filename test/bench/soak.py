"""One optimised operator in the faulty world for a long time: does anything grow?

usage: soak.py MINUTES
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from harness.cluster import Cluster
from harness.operator import Operator
from harness.pods import Pods
from harness.proxy import FaultProxy, write_kubeconfig
from harness.world import World
from measuring import fresh, start, status_mib, unwind_on_termination

# By how much the last third may exceed the first.
LEEWAY = {"MiB": 1, "descriptors": 4, "threads": 0, "watches": 0}


def sample(proxy, operator):
    return {
        "MiB": status_mib(operator, "RssAnon"),
        "descriptors": len(os.listdir(f"/proc/{operator.process.pid}/fd")),
        "threads": len(os.listdir(f"/proc/{operator.process.pid}/task")),
        "watches": proxy.open_watches(),
    }


def soak(operator, world, minutes):
    samples, deadline = [], time.monotonic() + 60 * minutes
    while time.monotonic() < deadline or len(samples) < 3:
        world.rage(150)
        world.calm_down()
        samples.append(sample(world.proxy, operator))
        print(samples[-1], flush=True)
    world.end()
    return samples


def main():
    unwind_on_termination()
    with tempfile.TemporaryDirectory() as directory, Cluster(directory) as cluster:
        scope, proxy = fresh(cluster), FaultProxy(cluster)
        kubeconfig = write_kubeconfig(Path(directory) / "proxied", cluster, proxy.port)
        operator, pods = Operator(kubeconfig, Path(directory) / "operator.log"), Pods(scope)
        try:
            start(operator)
            world = World(scope, proxy, seed=1)
            samples = soak(operator, world, float(sys.argv[1]))
        finally:
            pods.stop()
            operator.stop()

    print(
        f"{sum(world.counts.values())} faults, {sum(app.version for app in world.apps)} revisions"
    )
    third, grown = len(samples) // 3, False
    for name, leeway in LEEWAY.items():
        first, last = (
            median(s[name] for s in part) for part in (samples[:third], samples[-third:])
        )
        print(f"{name}: {first:.1f} in the first third, {last:.1f} in the last")
        grown |= last > first + leeway
    return "something has grown" if grown else 0


if __name__ == "__main__":
    sys.exit(main())
