"""One namespace's slow webhook, API or source holds up no other.

What is slow here never answers until the test lets it. So whatever finishes meanwhile has not
waited for it, and whatever has arrived there is still in flight."""

import contextlib
import os
import subprocess
import threading

import pytest
from harness import BUILD, eventually
from harness.files import as_bytes, chart
from harness.fleet import StackSet
from harness.nats import Nats
from harness.objects import config_map, manifest, widget
from harness.operator import SANITIZERS
from harness.proxy import write_kubeconfig
from harness.servers import credentials
from harness.stack import Stack, action, from_source, new_namespace

FIRST_WINDOW = 4
SLOW_WINDOW = 16
SHARED_WINDOW = 24
OVERDRAFT = 8


@pytest.fixture
def other(cluster, ns):
    return new_namespace(cluster, f"{ns.name}-other")


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


def hold_reviews(webhook, released, dry_runs=True):
    """Returns the list of the names that the webhook is holding."""
    held = []

    def hold(request):
        if dry_runs or not request["dryRun"]:
            held.append(request["name"])
            released.wait()

    webhook.judge = hold
    return held


@pytest.fixture
def patient_webhook(ns, webhook):
    """The API server waits for it as long as it can."""
    longest = [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 30}]
    ns.patch("ValidatingWebhookConfiguration", ns.name, longest)
    return webhook


def assert_repairs_and_updates(stack):
    stack.scope.delete("ConfigMap", "a")
    eventually(lambda: stack.scope.get("ConfigMap", "a"))
    stack.install(config_map("a", x="2"))
    assert stack.scope.data("a") == {"x": "2"}


def test_five_repairs_behind_a_slow_webhook_hold_no_worker(
    ns, other, operator, patient_webhook, released
):
    names = [f"s{index}" for index in range(5)]
    stacks = [Stack(ns, name).apply(action("main", config_map(name))) for name in names]
    bystander = Stack(other).install(config_map("a"))
    for stack in stacks:
        stack.ready()

    held = hold_reviews(patient_webhook, released)
    for name in names:
        ns.delete("ConfigMap", name)
    eventually(lambda: set(held) == set(names))
    assert_repairs_and_updates(bystander)
    assert sorted(held) == names  # none has timed out and been sent again

    released.set()
    eventually(lambda: all(ns.get("ConfigMap", name) for name in names))


def test_four_installs_behind_a_slow_webhook_hold_no_worker_and_few_seats(
    ns, other, operator, patient_webhook, released
):
    bystander = Stack(other).install(config_map("a"))
    held = hold_reviews(patient_webhook, released)
    stacks = [
        Stack(ns, name).apply(action("main", *(config_map(f"{name}{i}") for i in range(10))))
        for name in "abcd"
    ]
    eventually(lambda: {name[0] for name in held} == set("abcd"))
    assert_repairs_and_updates(bystander)
    assert len(held) < SLOW_WINDOW + len(stacks)

    released.set()
    for stack in stacks:
        stack.ready()


@pytest.mark.parametrize("dry_runs", [True, False], ids=["at-once", "after-prompt-answers"])
def test_a_large_stack_behind_a_slow_webhook_takes_few_seats_and_lets_its_neighbour_work(
    ns, other, operator, patient_webhook, released, dry_runs
):
    bystander = Stack(other).install(config_map("a"))
    held = hold_reviews(patient_webhook, released, dry_runs)
    large = Stack(ns).apply(action("main", *(config_map(f"c{index}") for index in range(80))))
    eventually(lambda: len(held) >= FIRST_WINDOW)
    assert_repairs_and_updates(bystander)
    Stack(ns, "neighbour").install(manifest("Secret", "not-reviewed"))
    assert len(held) <= SLOW_WINDOW

    released.set()
    large.ready()


def test_events_that_hang_take_few_seats(ns, other, proxy, operator, released):
    bystander = Stack(other).install(config_map("a"))
    fault = proxy.inject(
        f"^PATCH .*/namespaces/{ns.name}/events/", before=released.wait, times=1000
    )
    stacks = [Stack(ns, f"s{i}").apply(action("main", config_map(f"c{i}"))) for i in range(24)]
    eventually(lambda: fault.hits > OVERDRAFT)
    assert_repairs_and_updates(bystander)
    assert fault.hits <= SHARED_WINDOW + OVERDRAFT

    released.set()
    for stack in stacks:
        stack.ready()
        eventually(stack.events)


def start_behind(proxy, operator, tmp_path, *arguments):
    operator.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", proxy.cluster, proxy.port)
    operator.start_listening(*arguments)


def unanswered_requests(operator):
    return [line for line in operator.fetch("/metrics")[1].splitlines() if '"<error>"' in line]


def test_discovery_of_an_api_that_hangs_holds_no_worker(
    ns, other, group, proxy, idle_operator, released, tmp_path
):
    faults = []
    for scope, name in ((ns, "a"), (other, "b")):
        faults.append(proxy.inject(f"^GET /apis/{name}.{group}/v1", before=released.wait))
        Stack(scope).apply(action("main", widget(f"{name}.{group}", "w")))
    start_behind(proxy, idle_operator, tmp_path, "--workers", "1")

    eventually(lambda: all(fault.hits for fault in faults))
    assert unanswered_requests(idle_operator) == []


def test_a_stack_set_that_waits_for_the_server_holds_up_no_other(
    ns, other, proxy, idle_operator, released, tmp_path
):
    fault = proxy.inject(f"^GET .*/namespaces/{ns.name}/stacksets/app", before=released.wait)
    start_behind(proxy, idle_operator, tmp_path)
    slow, quick = StackSet(ns), StackSet(other)
    slow.apply(action("main", config_map("a")))
    eventually(lambda: fault.hits)

    quick.apply(action("main", config_map("a")))
    quick.until(lambda status: status["members"] == 0)
    assert unanswered_requests(idle_operator) == []

    released.set()
    slow.until(lambda status: status["members"] == 0)


def trickle(content, released):
    """A comment at 2 kB/s, and the content once it is released."""

    def serve(handler):
        handler.close_connection = True
        handler.send_response(200)
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        while not released.wait(0.1):
            handler.wfile.write(b"c8\r\n%s\n\r\n" % (b"#" * 199))
        handler.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(content), content))

    return serve


@pytest.mark.parametrize("through_nats", [False, True], ids=["children", "nats"])
def test_eight_sources_that_trickle_hold_up_no_other_stack(
    cluster, ns, other, site, idle_operator, released, tmp_path, through_nats
):
    with contextlib.ExitStack() as cleanup:
        if through_nats:
            nats = cleanup.enter_context(contextlib.closing(Nats(tmp_path)))
            cleanup.callback(released.set)
            idle_operator.start("--nats-url", nats.url)
            nats.add_worker()
            nats.add_worker()
        else:
            idle_operator.start()

        names = [f"t{index}" for index in range(8)]
        for name in names:
            site.files[f"/{name}"] = trickle(as_bytes(config_map(name)), released)
        slow = Stack(ns).apply(*(from_source(site.source("http", f"/{n}"), n) for n in names))
        eventually(lambda: len(site.requests) >= (1 if through_nats else len(names)))

        other.create(credentials(cluster))
        for scope, name in ((other, "stranger"), (ns, "neighbour")):
            site.files[f"/{name}"] = config_map(name)
            Stack(scope, name).apply(from_source(site.source("http", f"/{name}"))).ready()
        slow.because("Resolving", "being fetched")

        released.set()
        slow.ready()


def test_a_render_that_a_refresh_cancels_is_no_failure(ns, site, idle_operator, released, tmp_path):
    """`kubectl evenkeel wait` asks for a refresh. While the chart is fetched again, nobody waits
    for the render. The Stack asks for it again while the cancelled one is being cleared away."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    idle_operator.start(
        "--kubeconfig", idle_operator.kubeconfig, environment={"TMPDIR": str(scratch)}
    )
    endless = chart(a="{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")
    site.files["/chart"] = endless
    stack = Stack(ns).apply(from_source(site.source("http", "/chart")))
    first = (
        scratch
        / eventually(lambda: next(scratch.rglob("Chart.yaml"), None)).relative_to(scratch).parts[0]
    )
    ballast = 3000  # makes the clearing away last
    for index in range(ballast):
        (first / str(index)).mkdir()

    site.files["/chart"] = lambda handler: released.wait() and handler.answer(200, endless)
    environment = {"KUBECONFIG": str(ns.cluster.kubeconfig), **SANITIZERS}
    command = [BUILD / "kubectl-evenkeel", "wait", "app", "-n", ns.name]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as wait:
        try:
            eventually(lambda: count_entries(first) < ballast)
            released.set()
            eventually(lambda: not first.exists())
            stack.apply(from_source(serve_chart(site, "/quick", config_map("a")))).ready()
            assert [e["message"] for e in stack.events() if e["type"] == "Warning"] == []
            assert wait.wait(timeout=60) == 0, wait.stderr.read()
        finally:
            wait.kill()


def count_entries(folder):
    try:
        return len(os.listdir(folder))
    except FileNotFoundError:
        return 0


def serve_chart(site, path, template):
    site.files[path] = chart(a=template)
    return site.source("http", path)
