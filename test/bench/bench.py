"""What hack/bench runs. Times are taken at a watch, as any client of the cluster would see them."""

import argparse
import contextlib
import json
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

import yaml
from harness import eventually
from harness.cluster import Cluster
from harness.objects import config_map, manifest
from harness.operator import Operator
from harness.stack import Stack, condition, new_namespace

REPAIRS = 200


@contextlib.contextmanager
def watch(scope, kind):
    """Yields the events from now on."""
    cluster = scope.cluster
    version = cluster.request("GET", scope.path(kind), limit=1)["metadata"]["resourceVersion"]
    with contextlib.closing(cluster.connect()) as connection:
        url = f"{scope.path(kind)}?watch=true&resourceVersion={version}"
        connection.request("GET", url, headers={"Authorization": f"Bearer {cluster.token}"})
        yield map(json.loads, connection.getresponse())


def payload(count):
    documents = (config_map(f"c{index}", key=f"value {index}") for index in range(count))
    return yaml.safe_dump_all(documents)


def time_kubectl(scope, text):
    scope.kubectl("get", "configmaps")  # so that its discovery cache is warm
    start = time.perf_counter()
    scope.kubectl("apply", "--server-side", "-f", "-", stdin=text)
    return time.perf_counter() - start


def time_install(scope, text):
    """From before its source is stored until the Stack is Ready."""
    source = {"configMap": {"name": "source"}}
    spec = {"serviceAccountName": "deployer", "actions": [{"name": "all", "source": source}]}
    with watch(scope, "Stack") as events:
        start = time.perf_counter()
        scope.create(config_map("source", manifests=text))
        scope.create(manifest("Stack", "app", spec=spec))
        next(e for e in events if condition(e["object"]["status"])["status"] == "True")
        return time.perf_counter() - start


def time_repairs(scope, count):
    """From before the delete is sent until the object is seen again."""
    with watch(scope, "ConfigMap") as events:
        for index in range(min(REPAIRS, count)):
            start = time.perf_counter()
            scope.delete("ConfigMap", f"c{index}")
            next(event for event in events if event["type"] == "ADDED")
            yield time.perf_counter() - start


def resident_mib(operator):
    status = Path(f"/proc/{operator.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def measure(cluster, operator, count, rounds):
    text = payload(count)
    operator.start()
    eventually(lambda: "started" in operator.log())
    time.sleep(2)
    print(f"resident, idle with no Stack: {resident_mib(operator):.1f} MiB")

    kubectl, evenkeel = [], []
    for index in range(rounds):
        kubectl.append(time_kubectl(new_namespace(cluster, f"kubectl-{index}"), text))
        scope = new_namespace(cluster, f"evenkeel-{index}")
        evenkeel.append(time_install(scope, text))
        if index < rounds - 1:
            Stack(scope).delete()
    ratio = statistics.median(kubectl) / statistics.median(evenkeel)
    print(f"{count} ConfigMaps, median of {rounds}, kubectl apply --server-side: {spread(kubectl)}")
    print(
        f"{count} ConfigMaps, median of {rounds}, evenkeel: {spread(evenkeel)}, {ratio:.1f} times"
    )

    repairs = sorted(1000 * seconds for seconds in time_repairs(scope, count))
    median, tail = statistics.median(repairs), repairs[len(repairs) * 99 // 100 - 1]
    print(
        f"repair, {len(repairs)} deletions: median {median:.1f} ms, 99th percentile {tail:.1f} ms"
    )

    time.sleep(2)
    print(f"resident, idle with that Stack: {resident_mib(operator):.1f} MiB")


def main():
    parser = argparse.ArgumentParser(prog="hack/bench")
    parser.add_argument("--objects", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory, Cluster(directory) as cluster:
        version = cluster.request("GET", "/version")["gitVersion"]
        print(f"Kubernetes {version}, {os.cpu_count()} cores shared by all")
        operator = Operator(cluster.kubeconfig, Path(directory) / "operator.log")
        try:
            measure(cluster, operator, options.objects, options.rounds)
        finally:
            operator.stop()


if __name__ == "__main__":
    main()
