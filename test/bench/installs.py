"""Installs and updates, beside the floor, kubectl and Helm."""

import gzip
import os
import time
from pathlib import Path
from statistics import median

from harness import BUILD, eventually
from harness.files import chart, read_folder, run
from harness.objects import b64, config_map, manifest
from measuring import (
    as_yaml,
    await_ready,
    await_rest,
    config_maps,
    fresh,
    memory_mib,
    requests,
    stack_of,
    status_mib,
    time_install,
    timed,
    watch,
)

ROUNDS = 3


def floor(cluster, count, in_flight=64, kind="ConfigMap"):
    arguments = [cluster.kubeconfig, fresh(cluster).name, kind, str(count), str(in_flight)]
    return float(run(BUILD / "floor", *arguments))


def kubectl(cluster, objects):
    scope, text = fresh(cluster), as_yaml(objects)
    scope.kubectl("get", "configmaps")  # so that its discovery cache is warm
    return timed(scope.kubectl, "apply", "--server-side", "-f", "-", stdin=text)


def helm(cluster, package):
    return timed(
        run,
        "helm",
        "--kubeconfig",
        cluster.kubeconfig,
        "-n",
        fresh(cluster).name,
        "install",
        "a",
        package,
    )


def one_stack(cluster, operator, report, folder):
    objects = config_maps(1000)
    (folder / "chart.tgz").write_bytes(chart(all=as_yaml(objects)))
    idle = memory_mib(operator)
    report("resident, idle", f"{idle:.1f} MiB", "16 MiB", idle <= 16)

    times = {"the floor": [], "evenkeel": [], "kubectl": [], "helm": []}
    for index in range(ROUNDS):
        times["the floor"].append(floor(cluster, len(objects)))
        times["evenkeel"].append(time_install(fresh(cluster), objects))
        if index == 0:
            await_rest(operator)
            held = memory_mib(operator)
        times["kubectl"].append(kubectl(cluster, objects))
        times["helm"].append(helm(cluster, folder / "chart.tgz"))
    report.plot = seconds = {name: median(values) for name, values in times.items()}

    ours = seconds["evenkeel"]
    above, ahead = ours / seconds["the floor"], seconds["kubectl"] / ours
    report(
        "1 Stack of 1,000 objects, to Ready",
        f"{ours:.2f} s, {above:.2f} times the floor",
        "1.4 times",
        above <= 1.4,
    )
    report("the same beside kubectl", f"{ahead:.1f} times faster", "3.5 times", ahead >= 3.5)
    report("resident with that Stack", f"{held:.1f} MiB", "20 MiB", held <= 20)


def time_stacks(scope, count):
    stacks = [
        stack_of(f"s{index}", {"objects": config_maps(10, f"s{index}-")}) for index in range(count)
    ]
    with watch(scope, "Stack") as events:
        start = time.perf_counter()
        for stack in stacks:
            scope.create(stack)
        await_ready(events, count)
        return time.perf_counter() - start


def hundred_stacks(cluster, operator, report, folder):
    before = requests(operator)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(time_stacks(fresh(cluster), 100))
        theirs.append(kubectl(cluster, config_maps(1000)))
    each = (requests(operator) - before) / (100 * ROUNDS)
    ahead = median(theirs) / median(ours)
    figure = (
        f"{median(ours):.2f} s, {ahead:.2f} times as fast as kubectl; {each:.0f} requests a Stack"
    )
    report("100 Stacks of 10, to Ready", figure, "1.5 times", ahead >= 1.5)


def large_stack(cluster, operator, report, folder):
    tenth = median(time_install(fresh(cluster), config_maps(500)) for _ in range(ROUNDS))
    scope, objects = fresh(cluster), config_maps(5000)
    install = time_install(scope, objects)
    report(
        "5,000 objects beside 500",
        f"{install:.1f} s, {install / tenth:.1f} times as long",
        "12 times",
        install <= 12 * tenth,
    )

    updates = []
    for index in range(ROUNDS):
        objects[0] = config_map("c0", key=f"changed {index}")
        patch = {"data": {"all": as_yaml(objects)}}
        await_rest(operator, 0.5)
        with watch(scope, "Stack") as events:
            start = time.perf_counter()
            scope.patch("ConfigMap", "source", patch)
            await_ready(events, holds=lambda status, n=index + 2: len(status["history"]) == n)
            updates.append(time.perf_counter() - start)
    share = median(updates) / install
    report(
        "1 object of 5,000 changed",
        f"{median(updates):.2f} s, {share:.0%} of the install",
        "25%",
        share <= 0.25,
    )


def kube_prometheus(cluster, operator, report, folder):
    if not os.environ.get("EVENKEEL_CORPUS") or not os.environ.get("EVENKEEL_ISOLATED"):
        return
    source = Path(os.environ["EVENKEEL_CORPUS"]) / "kube-prometheus"
    with type(cluster)(folder / "reference") as other:
        theirs = timed(other.kubectl, "apply", "--server-side", "-f", source / "setup")
        theirs += timed(
            eventually,
            lambda: (
                other.kubectl("apply", "--server-side", "-f", source, check=False).returncode == 0
            ),
        )

    scope = fresh(cluster)
    files = {
        name.replace("/", "-"): b64(gzip.compress(text))
        for name, text in read_folder(source).items()
        if name.endswith(".yaml")
    }
    with watch(scope, "Stack") as events:
        start = time.perf_counter()
        scope.create(manifest("ConfigMap", "source", binaryData=files))
        scope.create(stack_of("app", {"configMap": {"name": "source"}}, wait=False))
        await_ready(events)
        ours = time.perf_counter() - start
    await_rest(operator)
    peak, after = status_mib(operator, "VmHWM"), memory_mib(operator)
    report(
        "kube-prometheus, with `wait: false`",
        f"{ours:.1f} s; kubectl's two passes {theirs:.1f} s",
        "faster",
        ours < theirs,
    )
    report(
        "resident for that",
        f"{peak:.1f} MiB at the peak, {after:.1f} MiB after",
        "48 and 24 MiB",
        peak <= 48 and after <= 24,
    )
