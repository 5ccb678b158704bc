"""Repairs, and a thousand Stacks at rest and across a restart."""

import threading
import time
from statistics import median

from harness import eventually
from harness.objects import manifest
from installs import floor, time_stacks
from measuring import (
    await_rest,
    config_maps,
    cpu_seconds,
    fresh,
    memory_mib,
    p99,
    requests,
    start,
    time_install,
    time_repairs,
)

BARE_APPLIES = 300


def names_of(objects):
    return [wanted["metadata"]["name"] for wanted in objects]


def repairs(cluster, operator, report, folder):
    bare = 1000 * floor(cluster, BARE_APPLIES, in_flight=1) / BARE_APPLIES
    small = None
    for count in (10, 5000):
        scope, objects = fresh(cluster), config_maps(count)
        small = small or (scope, names_of(objects))
        time_install(scope, objects)
        await_rest(operator)

        # Few edits of each, as an object that keeps being changed back is repaired ever later.
        times = time_repairs(scope, names_of(objects), 40, edit=True)
        times += time_repairs(scope, names_of(objects), 160)
        figure = (
            f"median {median(times):.1f} ms, p99 {p99(times):.0f} ms; a bare apply {bare:.1f} ms"
        )
        met = median(times) <= 4 * bare and p99(times) < 50
        report(f"repair in a Stack of {count:,}", figure, "4 applies, 50 ms", met)

    others = [fresh(cluster) for _ in range(8)]
    installs = [
        threading.Thread(target=time_install, args=(scope, config_maps(1000))) for scope in others
    ]
    for install in installs:
        install.start()
    times = []
    while any(install.is_alive() for install in installs):
        times += time_repairs(*small, rounds=10)
    report(
        "repair while 8 Stacks of 1,000 install",
        f"p99 {p99(times):.0f} ms",
        "250 ms",
        p99(times) < 250,
    )


def unmanaged(cluster, operator, report, folder):
    time_install(fresh(cluster), [*config_maps(1), manifest("Secret", "s")])
    await_rest(operator)
    before = memory_mib(operator)
    for _ in range(4):
        floor(cluster, 5000)
    added = memory_mib(operator) - before
    start(operator)
    await_rest(operator)
    added = max(added, memory_mib(operator) - before)
    report("resident for 20,000 unmanaged ConfigMaps", f"{added:+.1f} MiB", "2 MiB", added <= 2)


def versions(scope):
    kinds = ("ConfigMap", "Stack", "Secret")
    return {
        (kind, o["metadata"]["name"]): o["metadata"]["resourceVersion"]
        for kind in kinds
        for o in scope.list(kind)
    }


def restart(scope, operator, report):
    before = versions(scope)
    operator.stop()
    started = time.perf_counter()
    start(operator)
    time.sleep(max(0, started + 1.5 - time.perf_counter()))
    time_repairs(scope, ["s999-0"], 1)
    repaired = time.perf_counter() - started
    figure = f"a deletion 1.5 s after the start is repaired at {repaired:.1f} s"
    report("restart with 1,000 Stacks", figure, "2 s", repaired <= 2)

    eventually(lambda: operator.fetch("/metrics")[1].count("evenkeel_stack_ready{") == 1000, 600)
    after = versions(scope)
    changed = [key for key in before if before[key] != after[key] and not key[1].startswith("s999")]
    report("objects changed by that restart", str(len(changed)), "0", not changed)


def thousand_stacks(cluster, operator, report, folder):
    tenth = time_stacks(fresh(cluster), 100)
    for stack in cluster.request("GET", cluster.path("Stack"))["items"]:
        cluster.request(
            "DELETE",
            cluster.path("Stack", stack["metadata"]["name"], stack["metadata"]["namespace"]),
        )
    await_rest(operator)

    scope = fresh(cluster)
    whole = time_stacks(scope, 1000)
    report(
        "1,000 Stacks beside 100",
        f"{whole:.0f} s, {whole / tenth:.1f} times as long",
        "12 times",
        whole <= 12 * tenth,
    )
    await_rest(operator)
    held = memory_mib(operator)
    report("resident with 1,000 Stacks of 10", f"{held:.1f} MiB", "40 MiB", held <= 40)

    asked, spent = requests(operator), cpu_seconds(operator)
    time.sleep(30)
    spent, asked = 2 * (cpu_seconds(operator) - spent), 2 * (requests(operator) - asked)
    figure = f"{spent:.3f} CPU s and {asked} requests a minute"
    report("those at rest", figure, "0.05 s, probes only", spent < 0.05 and asked <= 6)
    restart(scope, operator, report)
