"""The operator is killed at each of its writes in turn, and the end has to be that of a run in
which it was not. `--every-crash` tries every write. Otherwise `--seed` draws a sample from all
of them."""

import base64
import gzip
import itertools
import json
import random
import re
import secrets
import threading

import pytest
from harness import eventually
from harness.objects import annotated, claim, config_map, deployment, image_of, job, owner_of
from harness.pods import Pods
from harness.proxy import Fault, FaultProxy, write_kubeconfig
from harness.stack import Stack, action, condition, new_namespace

SAMPLE = 2
WRITE = re.compile(r"(PATCH|POST|DELETE) (?!.*(/events/|dryRun))")
KINDS = ("ConfigMap", "Deployment", "Job", "PersistentVolumeClaim")


def release(stack, version, *more, last=()):
    base = [config_map("same", x="1"), config_map("changing", x=version), claim("data"), *more]
    stack.apply(
        action("base", *base, wait=False),
        action("migrate", job("migrate", f"succeeds:{version}"), needs=["base"]),
        action("web", deployment("web", f"runs:{version}"), *last, needs=["migrate"]),
        version=version,
        onFailure={"retryDelay": "1h"},
    )


def frozen(value):
    return annotated(config_map("frozen", x=value) | {"immutable": True}, replace="true")


def first_release(stack):
    release(stack, "1", config_map("old"), frozen("1"))


def update(stack):
    release(stack, "2", config_map("old"), frozen("1"), config_map("new"), config_map("theirs"))


def roll_back(stack):
    added = [config_map("new"), config_map("theirs"), claim("more")]
    release(stack, "2", frozen("2"), *added, last=[job("doom", "fails")])


def replace(stack):
    release(stack, "1", config_map("old"), frozen("2"))


def prune(stack):
    stack.apply(action("base", config_map("same", x="1")), version="2")


def delete(stack):
    stack.scope.delete("Stack", stack.name)


# Each with the reason that Ready gives at the end.
CHANGES = {
    "install": (first_release, "Ready"),
    "update": (update, "Ready"),
    "rollback": (roll_back, "RolledBack"),
    "replace": (replace, "Ready"),
    "prune": (prune, "Ready"),
    "deletion": (delete, None),
}


class Trap:
    """Lets writes through up to one, at which the operator dies. No later one arrives."""

    def __init__(self, operator, fatal_write, done):
        self.operator, self.fatal_write, self.done = operator, fatal_write, done
        self.writes = []
        self.sprung = threading.Event()
        self._lock = threading.Lock()

    def __call__(self, line):
        if not WRITE.match(line):
            return None
        with self._lock:
            self.writes.append(line)
            writes_left = self.fatal_write - len(self.writes)
        if writes_left > 0:
            return None
        if writes_left < 0:
            return Fault(line, lose_request=True, before=self.sprung.wait)
        if self.done:
            return Fault(line, lose_answer=True, after=self.kill)
        return Fault(line, lose_request=True, before=self.kill)

    def kill(self):
        self.operator.kill()
        self.sprung.set()

    def disarm(self):
        """Returns False if it is too late, because the fatal write has arrived."""
        with self._lock:
            if len(self.writes) >= self.fatal_write:
                return False
            self.fatal_write = float("inf")
            return True


def live_objects(ns):
    return {(kind, live["metadata"]["name"]): live for kind in KINDS for live in ns.list(kind)}


def describe_object(live, before):
    metadata = live["metadata"]
    return {
        "content": image_of(live) if "template" in live.get("spec", {}) else live.get("data"),
        "marks": (bool(owner_of(live)), "evenkeel.dev/stack" in metadata.get("labels", {})),
        "is the one from before": bool(before) and before["metadata"]["uid"] == metadata["uid"],
        "is being deleted": "deletionTimestamp" in metadata,
    }


def inventory(ns):
    secret = ns.get("Secret", "evenkeel.app.ledger")
    lines = gzip.decompress(base64.b64decode(secret["data"]["ledger"])) if secret else b""
    entries = map(json.loads, lines.splitlines()[1:])
    return {
        entry["key"].replace(ns.name, ""): (entry.get("adopted"), entry.get("fresh"))
        for entry in entries
    }


def describe(stack, pods, before):
    found = stack.get()
    status = found["status"] if found else {}
    objects = live_objects(stack.scope)
    return {
        "objects": {key: describe_object(live, before.get(key)) for key, live in objects.items()},
        "inventory": inventory(stack.scope),
        "stored Secrets": len(stack.state_secrets()),
        "history": [(e["version"], e["state"], e["attempts"]) for e in status.get("history", [])],
        "reason": found and condition(status)["reason"],
        "is current": not found or status["observedGeneration"] == found["metadata"]["generation"],
        "Jobs run": (pods.runs_of("migrate"), pods.runs_of("doom")),
    }


class Trial:
    """One change, in a namespace of its own."""

    def __init__(self, cluster, operator, change):
        self.operator = operator
        self.change, self.reason = CHANGES[change]
        self.stack = Stack(new_namespace(cluster, f"c-{secrets.token_hex(4)}"))
        self.proxy = FaultProxy(cluster)
        self.pods = Pods(self.stack.scope)
        self.refreshes = 0

    def __enter__(self):
        ns = self.stack.scope
        kubeconfig = self.operator.log_file.with_name("kubeconfig")
        self.operator.start(kubeconfig=write_kubeconfig(kubeconfig, ns.cluster, self.proxy.port))
        ns.create(config_map("theirs"))
        ns.create(config_map("bystander"))
        eventually(lambda: ns.get("ConfigMap", "kube-root-ca.crt"))
        if self.change is not first_release:
            first_release(self.stack)
            self.stack.ready()
        self.before = live_objects(ns)
        return self

    def __exit__(self, *exception):
        self.pods.stop()
        self.operator.stop()
        self.proxy.close()
        if self.stack.get():
            self.stack.scope.patch("Stack", "app", {"metadata": {"finalizers": None}})
        if self.stack.get():
            self.stack.delete()

    def start(self, fatal_write, done=False):
        self.trap = self.proxy.choose_fault = Trap(self.operator, fatal_write, done)
        self.change(self.stack)

    def state(self):
        return describe(self.stack, self.pods, self.before)

    def undisturbed_end(self):
        """Removals follow the verdict. Two passes that write only the status show their end."""
        if not self.reason:
            self.stack.gone()
            return self.state()
        self.stack.because(self.reason)

        def at_rest():
            state = self.state()
            going = [key for key, live in state["objects"].items() if live["is being deleted"]]
            marked = [key for key, live in state["objects"].items() if live["marks"][0]]
            assert not going and len(marked) == len(state["inventory"]), state
            self.stack.refresh()
            self.stack.refresh()
            self.refreshes += 2
            return state == self.state() and state

        return eventually(at_rest)

    def writes_of_the_change(self):
        """Leaves out the write of the status that answers each of the test's own refreshes."""
        return len(self.trap.writes) - self.refreshes

    def await_last_writes(self):
        """Some writes change nothing that state() shows. They come before the next pass ends."""

        def is_handled():
            return self.stack.status.get("lastHandledRefresh") == "last"

        if self.reason and not self.trap.sprung.is_set():
            self.stack.annotate("refresh", "last")
            eventually(lambda: self.trap.sprung.is_set() or is_handled())

    def crash_and_recover(self, expected):
        """False if the change needed fewer writes than it takes to spring the trap."""

        def is_over():
            fatal = self.trap.writes[self.trap.fatal_write - 1 :][:1]
            found = self.stack.get()  # one request, where the whole state takes seven
            assert (found and condition(found["status"])["reason"]) == self.reason, (fatal, found)
            assert self.state() == expected, fatal
            return True

        eventually(lambda: self.trap.sprung.is_set() or is_over())
        self.await_last_writes()
        if self.trap.disarm():
            return False
        self.trap.sprung.wait()
        self.proxy.choose_fault = lambda line: None
        self.operator.start()
        return eventually(is_over)


def crash_points(writes):
    """Each is the number of a write, and whether the server receives that write."""
    return list(itertools.product(range(1, writes + 1), (False, True)))


def draw(points, seed):
    """Divides the points into SAMPLE stretches, from the first write to the last, and shuffles
    each. The first point of a stretch is tried, and the others are its replacements."""
    chance = random.Random(seed)
    bounds = [len(points) * index // SAMPLE for index in range(SAMPLE + 1)]
    return [chance.sample(points[a:b], b - a) for a, b in itertools.pairwise(bounds)]


def test_the_sample_is_drawn_from_every_point():
    points = crash_points(25)
    drawn = {stretch[0] for seed in range(500) for stretch in draw(points, seed)}
    assert drawn == set(points)


@pytest.mark.long
@pytest.mark.parametrize("change", CHANGES)
def test_a_crash_at_any_write_changes_nothing(
    request, cluster, idle_operator, record_property, change
):
    with Trial(cluster, idle_operator, change) as trial:
        trial.start(fatal_write=float("inf"))
        expected = trial.undisturbed_end()
        points = crash_points(trial.writes_of_the_change())

    def crashes_at(point):
        """The number of writes varies a little between runs, so the last may not be reached."""
        with Trial(cluster, idle_operator, change) as trial:
            trial.start(*point)
            return trial.crash_and_recover(expected)

    if request.config.getoption("every_crash"):
        crashes = sum(map(crashes_at, points))
        assert crashes >= len(points) // 2
    else:
        stretches = draw(points, f"{request.config.getoption('seed')} {change}")
        crashes = sum(any(map(crashes_at, stretch)) for stretch in stretches)
        assert crashes == SAMPLE
    record_property("crashes survived", crashes)
