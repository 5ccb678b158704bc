"""Faults between the operator and the API server."""

import re
import threading

import pytest
from harness import eventually
from harness.objects import account, config_map, deployment, manifest, service
from harness.stack import Stack, action

TARGETS = {
    "apply": "^PATCH .*/configmaps/a",
    "delete": "^DELETE .*/configmaps/a",
    "status": "^PATCH .*/stacks/app/status",
    "finalizer": r"^PATCH .*/stacks/app\?",
    "ledger": "^(PATCH|POST) .*/secrets",
    "discovery": "^GET /api/v1$",
    "list": r"^GET /api/v1/configmaps\?labelSelector[^&]*&limit",
    "watch": r"^GET /api/v1/configmaps\?labelSelector.*watch=true",
}
WRITES = ("apply", "delete", "status", "finalizer")


def live_a_whole_life(ns, stack):
    stack.install(config_map("a", x="1"))
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "1"})
    stack.install(config_map("a", x="2"))
    assert ns.data("a") == {"x": "2"}
    assert [state for _, state in stack.history()] == ["Completed", "Completed"]
    stack.delete()
    assert not ns.get("ConfigMap", "a") and not stack.state_secrets()


@pytest.mark.parametrize(
    ("code", "targets"),
    [
        (429, TARGETS),
        (500, TARGETS),
        (409, WRITES),
        (404, ("apply", "status", "finalizer", "discovery", "list", "watch")),
    ],
    ids=["429", "500", "409", "404"],
)
@pytest.mark.timings(watchBackoff="500ms")
def test_errors_are_survived(ns, proxy, stack, code, targets):
    """All in one life. test/unit/test_fault_matrix.c has each fault at each request by itself."""
    faults = {target: proxy.inject(TARGETS[target], code, times=2) for target in targets}

    live_a_whole_life(ns, stack)
    assert {target: fault.hits for target, fault in faults.items()} == dict.fromkeys(targets, 2)


def test_lost_answers_are_survived(ns, proxy, stack):
    faults = {
        target: proxy.inject(TARGETS[target], lose_answer=True, times=2)
        for target in (*WRITES, "ledger")
    }

    live_a_whole_life(ns, stack)
    assert [target for target, fault in faults.items() if not fault.hits] == []


def test_a_conflict_is_read_again_and_redone(ns, proxy, stack):
    def interfere():
        ns.patch("Stack", "app", {"metadata": {"finalizers": ["example.com/other"]}})

    proxy.inject(TARGETS["finalizer"], before=interfere)
    stack.install(config_map("a"))
    assert stack.get()["metadata"]["finalizers"] == ["example.com/other", "evenkeel.dev/cleanup"]


def test_status_claims_no_generation_that_the_pass_did_not_see(ns, proxy, stack):
    seen = []
    proxy.inject(TARGETS["status"], before=lambda: stack.set(version="2"))
    proxy.inject(TARGETS["status"], before=lambda: seen.append(stack.status), times=100)

    stack.apply(action("main", config_map("a")), version="1")
    eventually(lambda: stack.get()["metadata"]["generation"] == 2)
    stack.ready("2")
    claims = {(s["observedGeneration"], s["desired"]["version"]) for s in seen if "desired" in s}
    assert claims == {(1, "1")} or claims == {(1, "1"), (2, "2")}


def test_retry_after_is_honoured_within_the_request(proxy, operator, stack):
    fault = proxy.inject(TARGETS["apply"], 429, times=2, headers={"Retry-After": "1"})

    stack.install(config_map("a"))
    assert fault.hits == 2
    assert "pass failed" not in operator.log()


def test_a_stack_that_is_gone_is_forgotten_with_its_watches(ns, proxy, stack):
    stack.install(service("s"))
    ns.patch("Stack", "app", {"metadata": {"finalizers": None}})
    eventually(lambda: stack.get()["metadata"].get("finalizers"))
    stack.delete()

    def only_its_own_watches_resume():
        proxy.requests.clear()
        proxy.cut_streams()
        eventually(lambda: len(proxy.seen("watch=true")) >= 3)
        return not proxy.seen("/services")

    eventually(only_its_own_watches_resume)


@pytest.mark.parametrize("in_stream", [False, True])
def test_a_relist_after_410_notices_what_happened_meanwhile(ns, proxy, stack, in_stream):
    stack.install(config_map("a"), config_map("b", x="1"))
    eventually(lambda: proxy.seen(TARGETS["watch"]))

    def meanwhile():
        ns.delete("ConfigMap", "a")
        ns.patch("ConfigMap", "b", {"data": {"x": "2"}})

    proxy.inject(TARGETS["watch"], 410, in_stream=in_stream, before=meanwhile)
    eventually(lambda: proxy.cut_streams() or proxy.faults[0].hits)
    stack.until(lambda status: status["drift"]["repairs"] == 2)
    assert len(proxy.seen(TARGETS["list"])) == 2


def test_lists_are_paged_and_watches_ask_for_bookmarks(ns, proxy, operator, stack):
    stack.install(*(config_map(f"c{index}") for index in range(520)), drift={"mode": "Report"})
    proxy.requests.clear()

    operator.start()
    watch = eventually(lambda: proxy.seen(TARGETS["watch"]))[0]
    assert proxy.seen(r"configmaps\?.*limit=500&continue=")
    assert "allowWatchBookmarks=true" in watch and "resourceVersion=" in watch
    stack.delete()


def test_short_watches_that_bring_changes_are_no_failures_in_a_row(ns, proxy, operator, stack):
    stack.install(account("a"))
    eventually(lambda: proxy.seen("/serviceaccounts.*watch=true"))

    for _ in range(4):
        ns.delete("ServiceAccount", "a")
        eventually(lambda: ns.get("ServiceAccount", "a"))
        proxy.cut_streams()
    assert 'msg="watch interrupted" kind=ServiceAccount' not in operator.log()


def test_a_lagging_watch_is_not_drift(ns, proxy, stack):
    stack.install(config_map("a", x="1"), config_map("b"))
    proxy.inject("^PATCH .*/configmaps/a", before=proxy.flowing.clear)
    proxy.requests.clear()

    stack.install(config_map("a", x="2"), config_map("c"))
    proxy.flowing.set()
    stack.reconcile()
    assert stack.repairs() == 0
    assert len(proxy.seen("^DELETE")) == 1


def test_a_cut_connection_is_resumed(ns, relay, stack):
    stack.install(*(config_map(f"c{index}") for index in range(100)))
    assert len(relay.connections) == 1  # HTTP/2 carries the watches and the batch together

    relay.cut()
    ns.delete("ConfigMap", "c0")
    eventually(lambda: ns.get("ConfigMap", "c0"))


@pytest.mark.long
@pytest.mark.timings(connectionProbe="4s", connectionCut="9s")
def test_a_silent_connection_is_noticed_and_fails_no_update(ns, relay, operator, stack, pods):
    stack.install(config_map("a"), version="1")
    stack.apply(action("main", config_map("a"), deployment("d", "slow"), timeout="8s"), version="2")
    stack.because("NotHealthy", "0 of 1 Pods")

    relay.silence()
    ns.delete("ConfigMap", "a")
    pods.report("d", "runs")
    stack.ready("2", timeout=120)
    eventually(lambda: ns.get("ConfigMap", "a"))  # its watch may be the last to resume
    assert stack.status["history"][0]["attempts"] == 1
    assert "cut a silent connection" in operator.log()


def test_sigterm_ends_it_while_the_server_hangs(ns, relay, operator, stack):
    stack.apply(action("main", deployment("d", "slow"))).because("NotHealthy")
    relay.silence()

    operator.stop()
    assert "stopping" in operator.log()


def test_a_dead_api_service_fails_only_its_own_objects(own_cluster, ns, stack):
    spec = {
        "group": "dead.example.com",
        "version": "v1",
        "service": {"namespace": ns.name, "name": "nobody"},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    ns.create(manifest("APIService", "v1.dead.example.com", "apiregistration.k8s.io/v1", spec=spec))
    eventually(lambda: "dead.example.com" in str(own_cluster.request("GET", "/apis")))

    stack.apply(
        action("dead", manifest("Thing", "t", "dead.example.com/v1")),
        action("alive", config_map("a")),
    )
    stack.because("Unobserved", "Thing/t", "discovering dead.example.com/v1")
    assert [entry["status"] for entry in stack.actions().values()] == ["Unknown", "True"]


def test_repairs_go_on_while_every_worker_is_held_up(ns, proxy, operator, stack):
    operator.start("--workers", "1")
    stack.install(config_map("a"))
    released = threading.Event()
    held = proxy.inject("^PATCH .*/configmaps/slow", before=released.wait, times=2)
    slow = Stack(ns, "slow").apply(action("main", config_map("slow")))
    eventually(lambda: held.hits)

    for index in range(3):
        stack.annotate("reconcile", str(index))  # so that the repair takes a full pass
        ns.delete("ConfigMap", "a")
        eventually(lambda: ns.get("ConfigMap", "a"), timeout=20)
    assert held.hits == 1
    released.set()
    slow.ready()


def test_it_backs_off_under_a_tight_priority_level(own_cluster, ns, idle_operator):
    version = "flowcontrol.apiserver.k8s.io/v1"
    limited = {"nominalConcurrencyShares": 2, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": limited | {"limitResponse": {"type": "Reject"}}}
    ns.create(manifest("PriorityLevelConfiguration", "tight", version, spec=level))
    deployer = {"kind": "ServiceAccount", "serviceAccount": {"name": "*", "namespace": ns.name}}
    anything = {name: ["*"] for name in ("verbs", "apiGroups", "resources", "namespaces")}
    schema = {
        "matchingPrecedence": 100,
        "priorityLevelConfiguration": {"name": "tight"},
        "rules": [{"subjects": [deployer], "resourceRules": [anything]}],
    }
    ns.create(manifest("FlowSchema", "tight", version, spec=schema))
    eventually(lambda: ns.get("FlowSchema", "tight", version).get("status"))
    idle_operator.start_listening()

    Stack(ns).apply(action("main", *(config_map(f"c{index}") for index in range(250)))).ready(
        timeout=240
    )
    refusals = re.findall(r'requests_total{code="429".* (\d+)', idle_operator.fetch("/metrics")[1])
    assert 0 < sum(map(int, refusals)) < 250
