"""What the scenarios share. Times are taken at a watch, as any client of the cluster sees them."""

import contextlib
import itertools
import json
import os
import re
import signal
import statistics
import sys
import time
from pathlib import Path

import yaml
from harness import eventually
from harness.objects import config_map, manifest
from harness.stack import condition, new_namespace

_namespaces = itertools.count()


def unwind_on_termination():
    """A control plane is in a session of its own, and would outlive a plain death."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def fresh(cluster):
    return new_namespace(cluster, f"bench-{next(_namespaces)}")


@contextlib.contextmanager
def watch(scope, kind):
    """Yields the events from now on."""
    cluster = scope.cluster
    version = cluster.request("GET", scope.path(kind), limit=1)["metadata"]["resourceVersion"]
    with contextlib.closing(cluster.connect()) as connection:
        url = f"{scope.path(kind)}?watch=true&resourceVersion={version}"
        connection.request("GET", url, headers={"Authorization": f"Bearer {cluster.token}"})
        yield map(json.loads, connection.getresponse())


def config_maps(count, prefix="c"):
    return [config_map(f"{prefix}{index}", key=f"value {index}") for index in range(count)]


def as_yaml(objects):
    return yaml.dump_all(objects, Dumper=yaml.CSafeDumper)


def stack_of(name, source, **fields):
    actions = [{"name": "all", "source": source, **fields}]
    return manifest("Stack", name, spec={"serviceAccountName": "deployer", "actions": actions})


def await_ready(events, count=1, holds=lambda status: True):
    ready = set()
    while len(ready) < count:
        stack = next(events)["object"]
        if condition(stack["status"])["status"] == "True" and holds(stack["status"]):
            ready.add(stack["metadata"]["name"])


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def source_of(objects):
    return config_map("source", all=as_yaml(objects))


def time_install(scope, objects):
    return time_source(scope, source_of(objects))


def time_source(scope, source):
    with watch(scope, "Stack") as events:
        start = time.perf_counter()
        scope.create(source)
        scope.create(stack_of("app", {"configMap": {"name": "source"}}))
        await_ready(events)
        return time.perf_counter() - start


def time_repairs(scope, names, rounds=200, edit=False):
    """In milliseconds, from before the change is sent until the repair is seen."""
    times = []
    with watch(scope, "ConfigMap") as events:
        for name in itertools.islice(itertools.cycle(names), rounds):
            start = time.perf_counter()
            if edit:
                scope.patch("ConfigMap", name, {"data": {"key": "edited"}})
            else:
                scope.delete("ConfigMap", name)
            next(
                e
                for e in events
                if e["type"] != "DELETED" and e["object"]["data"]["key"] != "edited"
            )
            times.append(1000 * (time.perf_counter() - start))
    return times


def p99(values):
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def status_mib(operator, field):
    status = Path(f"/proc/{operator.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def memory_mib(operator):
    """Resident, with the pages that the kernel has taken back since the start counted in."""
    files = max(operator.files_mib, status_mib(operator, "RssFile"))
    return files + status_mib(operator, "RssAnon") + status_mib(operator, "VmSwap")


def cpu_seconds(operator):
    tasks = Path(f"/proc/{operator.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def requests(operator, method=""):
    """How many it has finished."""
    pattern = rf'^rest_client_requests_total\S*method="{method}\S* (\d+)'
    counts = re.findall(pattern, operator.fetch("/metrics")[1], re.M)
    return sum(map(int, counts))


def await_rest(operator, seconds=2):
    def at_rest():
        before = requests(operator)
        time.sleep(seconds)
        return requests(operator) == before

    eventually(at_rest, timeout=600)


def start(operator, *arguments):
    operator.start_listening(*arguments)
    eventually(lambda: operator.fetch("/readyz")[0] == 200)
    operator.files_mib = status_mib(operator, "RssFile")


def describe_machine(cluster):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = cluster.request("GET", "/version")["gitVersion"]
    return f"Kubernetes {version}, {os.cpu_count()} cores of {model[1] if model else 'a CPU'}"
