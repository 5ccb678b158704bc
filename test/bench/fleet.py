"""200 members on two control planes, and 20 of them behind a proxy that hangs."""

import statistics
import time

from harness import eventually
from harness.cluster import Cluster
from harness.fleet import StackSet, kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import deployment, service
from harness.proxy import Relay
from harness.stack import Stack, action
from measuring import await_rest, config_maps, fresh, memory_mib, time_repairs

MEMBERS, HANGING = 200, 20


def add_members(scope, planes, relay):
    homes = []
    for index in range(MEMBERS):
        plane = planes[0] if index < HANGING else planes[index % 2]
        home, token = new_tenant(plane, f"member-{index}")
        text = kubeconfig(plane, token, relay.port if index < HANGING else None)
        scope.create(kubeconfig_secret(f"m{index}", text, {"role": "edge", "home": home.name}))
        homes.append(home)
    return homes


def measure(cluster, operator, report, folder):
    with Cluster(folder / "a") as first, Cluster(folder / "b") as second:
        scope, relay = fresh(cluster), Relay(first)
        homes = add_members(scope, (first, second), relay)
        objects = config_maps(4)
        names = [wanted["metadata"]["name"] for wanted in objects]
        Stack(scope, "local").install(*objects)
        await_rest(operator)
        before = memory_mib(operator)

        payload = action("all", *objects, deployment("d", replicas=0), service("s"))
        agent = StackSet(scope, "agent").apply(payload)
        agent.because("Ready", timeout=900)
        time.sleep(5)
        each = (memory_mib(operator) - before) / MEMBERS
        report(
            f"memory for each of {MEMBERS} members, with three kinds",
            f"{each:.2f} MiB",
            "0.3 MiB",
            each <= 0.3,
        )

        local = statistics.median(time_repairs(scope, names))
        usual = statistics.median(time_repairs(homes[-1], names))
        report("repair in a member, median", f"{usual:.1f} ms; here {local:.1f} ms")

        # All of them have work to do, and find out only by waiting.
        relay.silence()
        relay.hanging = True
        for index in range(HANGING):
            agent.member(f"m{index}").annotate("reconcile", "now")
        disturbed = statistics.median(time_repairs(homes[-3], names))
        assert agent.status["unreachable"] == 0
        eventually(lambda: agent.status["unreachable"] == HANGING)
        down = statistics.median(time_repairs(homes[-5], names))
        worst = max(disturbed, down)
        figure = f"{disturbed:.1f} ms; once they are known to be down, {down:.1f} ms"
        report(
            f"the same while {HANGING} others hang", figure, "twice the usual", worst <= 2 * usual
        )
        relay.close()
        operator.stop()
