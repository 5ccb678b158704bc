"""Repairs, and a thousand Stacks at rest and across a restart."""

import re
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
    source_of,
    start,
    time_install,
    time_repairs,
    time_source,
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

    # Written beforehand, or these threads would hold up the one that measures.
    source = source_of(config_maps(1000))
    installs = [
        threading.Thread(target=time_source, args=(fresh(cluster), source)) for _ in range(8)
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
    for kind in ("ConfigMap", "Secret") * 2:
        floor(cluster, 5000, kind=kind)
    added = memory_mib(operator) - before
    start(operator)
    await_rest(operator)
    added = max(added, memory_mib(operator) - before)
    report(
        "resident for 20,000 unmanaged ConfigMaps and Secrets",
        f"{max(added, 0):.1f} MiB",
        "2 MiB",
        added <= 2,
    )


def versions(scope):
    kinds = ("ConfigMap", "Stack", "Secret")
    return {
        (kind, o["metadata"]["name"]): o["metadata"]["resourceVersion"]
        for kind in kinds
        for o in scope.list(kind)
    }


def time_repair_at_start(scope, operator, name):
    operator.stop()
    time.sleep(2)
    started = time.perf_counter()
    operator.start_listening()
    time.sleep(max(0, started + 1 - time.perf_counter()))
    time_repairs(scope, [name], 1)
    return time.perf_counter() - started


def time_catching_up(scope, operator, name):
    operator.stop()
    scope.delete("ConfigMap", name)
    started = time.perf_counter()
    operator.start_listening()
    eventually(lambda: scope.get("ConfigMap", name), 600)
    return time.perf_counter() - started


def count_intervals(operator, seconds):
    """How many Stacks of 10 come to the end of one, once all have been applied again."""
    eventually(lambda: requests(operator, "PATCH") >= 10000, 600)
    eventually(
        lambda: re.search(r'workqueue_depth.*"stack"} 0', operator.fetch("/metrics")[1]), 600
    )
    before = requests(operator, "PATCH")
    time.sleep(seconds)
    return (requests(operator, "PATCH") - before) // 10


def restart(scope, operator, report):
    before = versions(scope)
    victims = ["s333", "s666", "s999"]
    repaired = median(time_repair_at_start(scope, operator, f"{name}-0") for name in victims)
    figure = f"a deletion 1 s after the start is repaired at {repaired:.1f} s"
    report("restart with 1,000 Stacks", figure, "2 s", repaired <= 2)

    caught_up = time_catching_up(scope, operator, "s999-1")
    report("a deletion before the start, in the last of them", f"repaired at {caught_up:.0f} s")

    ended = count_intervals(operator, 30)
    report(
        "intervals of 10 minutes that end in 30 s after that", ended, "about 50", 25 < ended < 100
    )

    after = versions(scope)
    changed = [
        (kind, name)
        for (kind, name), version in before.items()
        if after[kind, name] != version and name.split("-")[0] not in victims
    ]
    report("objects changed by those restarts", len(changed), "0", not changed)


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
