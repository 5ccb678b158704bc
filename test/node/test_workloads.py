"""Real Pods: order, exec checks, rollbacks, repairs and the death of the leader."""

import threading

import pytest
from harness import eventually
from harness.fleet import StackSet, kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import account, binding, config_map, role
from harness.stack import action, await_right, condition
from harness.workloads import exec_check, exposed, running, task, web

pytestmark = pytest.mark.xdist_group("second-node")


def address_of(ns, name):
    return ns.get("Service", name)["spec"]["clusterIP"]


def first_pod(ns, app):
    return eventually(lambda: ns.list("Pod", labelSelector=f"app={app}"))[0]["metadata"]["name"]


class Visitor:
    """Asks a Service again and again, and notes every answer."""

    def __init__(self, node, address):
        self.answers = []
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.visit, args=(node, address))

    def visit(self, node, address):
        while not self.done.wait(0.05):
            self.answers.append(node.fetch(address, 80))

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.done.set()
        self.thread.join()


def test_a_shop_comes_up_in_order_behind_an_exec_check_and_is_repaired(node, ns, stack):
    is_open = exec_check("db", "test", "-e", "/tmp/open & ready")
    stack.apply(
        action("database", web("rows", "db"), exposed("db"), checks=[is_open]),
        action("migrate", task("migrate", 'wget -qO- "$DB_SERVICE_HOST"'), needs=["database"]),
        action("web", web("1"), exposed("web"), needs=["migrate"]),
    )
    stack.because("CheckFailed", "action database: check exec in app=db: exit code 1 in Pod/db-")
    assert not ns.get("Job", "migrate")
    eventually(lambda: node.fetch(address_of(ns, "db"), 80) == "rows")

    ns.kubectl("exec", first_pod(ns, "db"), "--", "touch", "/tmp/open & ready")
    stack.ready(timeout=120)
    migrated = ns.get("Job", "migrate")["status"]["completionTime"]
    assert migrated <= ns.get("Deployment", "web")["metadata"]["creationTimestamp"]
    assert stack.actions()["database"]["message"] == "2 objects healthy, 1 check passed"

    old = ns.uid("Deployment", "web"), first_pod(ns, "web")
    ns.delete("Deployment", "web")
    eventually(lambda: ns.uid("Deployment", "web") not in (None, old[0]))
    eventually(lambda: not ns.get("Pod", old[1]))
    eventually(lambda: node.fetch(address_of(ns, "web"), 80) == "1")
    stack.ready()
    assert f'evenkeel_repairs_total{{stack_namespace="{ns.name}",stack="app"}} 1' in node.metrics()


@pytest.mark.parametrize(
    ("kind", "fault", "reasons"),
    [
        ("Deployment", {"image": "localhost/absent:1"}, ["ImagePullBackOff", "ErrImagePull"]),
        ("Deployment", {"first": "exit 3"}, ["CrashLoopBackOff", "Error"]),
        ("StatefulSet", {"image": "localhost/absent:1"}, ["ImagePullBackOff", "ErrImagePull"]),
    ],
)
def test_a_bad_update_is_rolled_back_while_the_service_answers(
    node, ns, stack, kind, fault, reasons
):
    shape = {"kind": kind, "replicas": 2}
    stack.install(web("1", **shape), exposed("web"), version="1")
    eventually(lambda: node.fetch(address_of(ns, "web"), 80) == "1")

    with Visitor(node, address_of(ns, "web")) as visitor:
        broken = action("main", web("2", **shape, **fault), exposed("web"), timeout="15s")
        stack.apply(broken, version="2", onFailure={"retryDelay": "1h"})
        stack.because("RolledBack", timeout=120)

    table = ns.kubectl("get", "stack").stdout
    assert f"2 rolled back: {kind}/web: " in table and any(word in table for word in reasons)
    assert set(visitor.answers) == {"1"}
    assert condition(stack.status, "Available")["status"] == "True"
    assert stack.actions()["main"]["status"] == "True"


def test_a_crashing_stateful_set_with_a_check_on_itself_recovers(ns, stack):
    check = {"object": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}}

    def revision(version, timeout, **fault):
        main = action(
            "main", web("1", kind="StatefulSet", **fault), checks=[check], timeout=timeout
        )
        return stack.apply(main, version=version, onFailure={"retryDelay": "1h"})

    revision("1", "2m").ready()
    message = revision("2", "20s", first="exit 3").because("RolledBack", timeout=120)
    assert "CrashLoopBackOff" in message or "Error" in message
    assert stack.actions()["main"]["status"] == "True"


def test_the_standby_finishes_the_update_of_a_leader_that_is_killed(node, ns, stack):
    stack.install(web("1"), exposed("web"), version="1")
    gate = {"object": {"apiVersion": "v1", "kind": "ConfigMap", "name": "gate"}}
    stack.apply(
        action("first", config_map("new"), checks=[gate]),
        action("main", web("2"), exposed("web"), needs=["first"]),
        version="2",
    )
    stack.because("CheckFailed", "ConfigMap/gate")

    holder = node.holder()
    node.signal(node.leader(), "KILL")
    ns.create(config_map("gate"))
    stack.ready("2", timeout=120)
    assert node.holder() != holder
    assert stack.history() == [("2", "Completed"), ("1", "Completed")]
    eventually(lambda: node.fetch(address_of(ns, "web"), 80) == "2")
    node.await_operator()


def test_a_remote_stack_runs_exec_checks_as_its_kubeconfigs_user(node, ns):
    there, token = new_tenant(node, f"{ns.name}-there")
    text = kubeconfig(node, token, server=f"https://{node.host}:{node.port}")
    ns.create(kubeconfig_secret("target", text, {"role": "edge", "home": there.name}))

    main = action("main", running("db", "sleep 1d"), checks=[exec_check("db", "true")])
    agent = StackSet(ns, "agent").apply(main)
    agent.because("Ready", timeout=120)
    agent.delete()
    assert not there.get("Deployment", "db")


def test_a_check_that_cannot_be_run_is_unknown(ns, stack):
    checks = {
        "no-pod": exec_check("nobody", "true"),
        "no-container": exec_check("db", "true", container="other"),
        "no-program": exec_check("db", "no-such-program"),
        "flood": exec_check("db", "yes"),
        "code": exec_check("db", "sh", "-c", "echo words >&2; exit 42"),
        "longest": exec_check("db", "true", "x" * 1170),
    }
    stack.apply(
        action("db", running("db", "sleep 1d")),
        *({"name": name, "needs": ["db"], "checks": [check]} for name, check in checks.items()),
    )

    def says(name, status, words):
        found = stack.actions().get(name, {})
        assert found.get("status") == status and words in found["message"], found
        return True

    eventually(lambda: says("no-pod", "Unknown", "no running Pod matches"))
    eventually(lambda: says("no-container", "Unknown", "has no container other"))
    eventually(
        lambda: says("no-program", "Unknown", "Pod/" + first_pod(ns, "db") + ': exec: "no-such')
    )
    eventually(lambda: says("flood", "Unknown", "wrote more than 16 MiB"))
    eventually(lambda: says("code", "False", "exit code 42"))
    eventually(lambda: says("longest", "True", "1 check passed"))

    ns.create(account("lister"))
    ns.create(role("lister", ["pods", "deployments"], groups=["", "apps"]))
    ns.create(binding("lister", "lister", "lister", ns.name, role_kind="Role"))
    await_right(ns, "lister", "list", "pods")
    stack.set(serviceAccountName="lister")
    eventually(lambda: says("code", "Unknown", ':lister" needs get and create on pods/exec'))


def test_hanging_checks_hold_no_worker_and_end_at_their_deadline(node, ns, stack):
    stack.install(running("db", "sleep 1d"), config_map("a"))
    hanging = {"name": "hang", "checks": [exec_check("db", "sleep", "999")]}
    others = [type(stack)(ns, f"hang-{index}").apply(hanging) for index in range(6)]
    pod = first_pod(ns, "db")
    eventually(lambda: ns.kubectl("exec", pod, "--", "ps").stdout.count("sleep 999") == 6)

    eventually(lambda: 'active_workers{controller="stack"} 0' in node.metrics())
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.get("ConfigMap", "a"))

    crowd = {"name": "hang", "checks": hanging["checks"] * 4}
    present = {"object": {"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}}
    late = type(stack)(ns, "late").apply(crowd, {"name": "z", "checks": [present], "timeout": "2s"})
    others[0].because("CheckUnknown", "did not end within 30s")
    eventually(lambda: late.actions()["z"]["status"] == "True")
    assert late.events("Failed") == []
