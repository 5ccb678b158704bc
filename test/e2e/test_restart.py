"""What comes first after a restart."""

import threading

from harness import eventually
from harness.objects import annotated, config_map, manifest
from harness.stack import Stack, action

STACK_PAGE = 100
OBJECT_WATCH = r"^GET /api/v1/configmaps\?labelSelector.*watch=true"


def test_what_is_missing_comes_back_before_any_routine_work(ns, proxy, operator):
    for name in "abc":
        Stack(ns, name).install(config_map(name))
    operator.stop()
    ns.delete("ConfigMap", "c")
    proxy.requests.clear()
    proxy.inject("^GET .*/stacks/a$", before=lambda: eventually(lambda: proxy.seen("stacks.watch")))
    proxy.inject("^GET .*/stacks/b$", before=lambda: eventually(lambda: proxy.seen(OBJECT_WATCH)))

    operator.start("--workers", "1")
    eventually(lambda: proxy.seen("^PATCH .*/configmaps/a") and proxy.seen("state-of%3Da"))
    assert "/configmaps/c?" in proxy.seen("^PATCH .*/configmaps/|state-of")[0]


def test_a_stack_is_repaired_before_it_has_been_listed(request, ns, proxy, operator):
    for name in ("first", "last"):
        Stack(ns, name).install(config_map(name))
    operator.stop()
    for index in range(STACK_PAGE):
        Stack(ns, f"idle-{index}").apply(action("a", needs=["b"]), action("b", needs=["a"]))
    forged = ["", "nobody", "/", f"{ns.name}/", f"{ns.name}/..", f"{ns.name}/a/b", "no/such"]
    for index, owner in enumerate(forged):
        labelled = manifest(
            "ConfigMap", f"f{index}", metadata={"labels": {"evenkeel.dev/stack": "x"}}
        )
        ns.create(annotated(labelled, owner=owner))
    next_page = threading.Event()
    request.addfinalizer(next_page.set)
    proxy.inject(r"^GET .*/stacks\?.*continue=", before=next_page.wait, times=1000)
    proxy.requests.clear()

    operator.start()
    eventually(lambda: proxy.seen(OBJECT_WATCH))
    for index in range(len(forged)):
        ns.delete("ConfigMap", f"f{index}")
    ns.delete("ConfigMap", "last")
    eventually(lambda: ns.get("ConfigMap", "last"))

    asked = {line.split("/stacks")[1] for line in proxy.seen("^GET .*/namespaces/.*/stacks")}
    assert {name for name in asked if "idle" not in name} <= {"/first", "/last", "/such"}


def test_an_edit_is_repaired_ahead_of_routine_work(ns, proxy, operator, stack):
    stack.install(*(config_map(f"c{index:02}", x="1") for index in range(64)))
    operator.stop()
    proxy.requests.clear()

    def edit_while_the_first_batch_waits():
        eventually(lambda: proxy.seen(OBJECT_WATCH))
        ns.patch("ConfigMap", "c63", {"data": {"x": "2"}})

        # The same watch brings this later, and the other Stack's repair shows that it has.
        Stack(ns, "other").install(config_map("other"))
        ns.delete("ConfigMap", "other")
        eventually(lambda: ns.get("ConfigMap", "other"))

    proxy.inject("^PATCH .*/configmaps/c00", before=edit_while_the_first_batch_waits)
    operator.start()
    eventually(lambda: ns.data("c63") == {"x": "1"} and proxy.seen("/configmaps/c40"))
    assert "/c63" in proxy.seen("^PATCH .*/configmaps/c(40|63)")[0]
