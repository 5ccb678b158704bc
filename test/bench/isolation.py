"""A repair and an update beside eight Stacks whose admission webhook takes 5 s."""

import contextlib
import itertools
import threading
import time
from statistics import mean

from harness import eventually
from harness.objects import config_map, manifest
from harness.webhook import Webhook
from measuring import await_ready, await_rest, config_maps, fresh, stack_of, time_repairs, watch

WEBHOOK_SECONDS = 5
SLOW_STACKS = 8
OBJECTS = 100

# Together longer than two of the webhook's answers, so that the slow Stacks begin new requests.
ROUNDS = 30
PAUSE_SECONDS = 0.4

_versions = itertools.count()


def time_update(scope):
    """In milliseconds, from before the Stack is changed until it is Ready again."""
    objects = [*config_maps(9), config_map("version", key=str(next(_versions)))]
    with watch(scope, "Stack") as events:
        start = time.perf_counter()
        generation = scope.apply(stack_of("app", {"objects": objects}))["metadata"]["generation"]
        await_ready(events, holds=lambda status: status["observedGeneration"] == generation)
        return 1000 * (time.perf_counter() - start)


def time_both(scope):
    repairs, updates = [], []
    for index in range(ROUNDS):
        repairs += time_repairs(scope, [f"c{index % 9}"], rounds=3)
        updates.append(time_update(scope))
        time.sleep(PAUSE_SECONDS)
    return {"repair": repairs, "update": updates}


@contextlib.contextmanager
def slow_webhook(scope, held):
    """`held` has the names of the objects that it is reviewing."""

    ending = threading.Event()

    def judge(request):
        if request["name"] != "probe" and not ending.is_set():
            held.append(request["name"])
            ending.wait(WEBHOOK_SECONDS)
            held.remove(request["name"])

    with contextlib.closing(Webhook(scope)) as webhook:
        webhook.judge = judge
        scope.create(webhook.configuration())
        probe = manifest("ConfigMap", "probe", metadata={"labels": {"evenkeel.dev/stack": "probe"}})
        path = scope.path("ConfigMap")
        eventually(
            lambda: scope.cluster.request("POST", path, probe, dryRun="All") and webhook.reviews
        )
        yield
        ending.set()
        scope.delete("ValidatingWebhookConfiguration", scope.name)


def create_stack(scope, name):
    scope.create(stack_of(name, {"objects": config_maps(OBJECTS, f"{name}-")}))


@contextlib.contextmanager
def slow_stacks(scopes, operator):
    """Half of them repair all their objects, and half install. Yields what the webhooks hold."""
    stacks = [(scopes[index % len(scopes)], f"s{index}") for index in range(SLOW_STACKS)]
    repairing, installing = stacks[::2], stacks[1::2]
    for scope, name in repairing:
        create_stack(scope, name)
    await_rest(operator)

    held = []
    with contextlib.ExitStack() as webhooks:
        for scope in scopes:
            webhooks.enter_context(slow_webhook(scope, held))
        for scope, name in repairing:
            for index in range(OBJECTS):
                scope.delete("ConfigMap", f"{name}-{index}")
        for scope, name in installing:
            create_stack(scope, name)
        eventually(lambda: len({name.split("-")[0] for name in held}) == SLOW_STACKS)
        yield held
    await_rest(operator)


def measure(cluster, operator, report, folder):
    bystander = fresh(cluster)
    time_update(bystander)
    usual = time_both(bystander)

    for namespaces, where in ((1, "one namespace"), (SLOW_STACKS, "8 namespaces")):
        with slow_stacks([fresh(cluster) for _ in range(namespaces)], operator) as held:
            disturbed = time_both(bystander)
            seats = len(held)
        for what, times in disturbed.items():
            # Unlike a median, a mean shows even one wait for the webhook.
            ours, before = mean(times), mean(usual[what])
            report(
                f"{what} beside 8 Stacks in {where} behind a webhook of 5 s",
                f"{ours / before:.1f} times the usual {before:.0f} ms;"
                f" the slowest {max(times):.0f} ms",
                "3 times",
                ours <= 3 * before,
            )
        report(f"requests that the webhook holds for those in {where}", seats)
