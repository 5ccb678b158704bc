"""spec.replicas belongs to an autoscaler. A Deployment's generation counts every change to its
spec, so the tests can tell that the replicas did not dip even for a moment."""

from harness import eventually
from harness.objects import deployment, job, manifest
from harness.stack import action


def autoscaler(least):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 10}
    return manifest("HorizontalPodAutoscaler", "d", spec=spec)


def scale(ns):
    live = ns.get("Deployment", "d")
    return live["spec"]["replicas"], live["metadata"]["generation"]


def test_the_replicas_never_dip(ns, stack, pods):
    stack.install(deployment("d", replicas=1), autoscaler(3))
    eventually(lambda: scale(ns) == (3, 2))

    stack.install(deployment("d", "runs:2", replicas=1), autoscaler(3))
    assert scale(ns) == (3, 3)

    main = action("main", deployment("d", "runs:3", replicas=2), autoscaler(3))
    stack.apply(main, action("last", job("j", "fails"), needs=["main"])).because("RolledBack")
    assert scale(ns) == (3, 5)

    stack.install(deployment("d", "runs:2"), autoscaler(3))
    assert scale(ns) == (3, 5)
    assert stack.repairs() == 0


def test_replicas_may_be_dropped_before_the_autoscaler_has_ever_scaled(ns, stack, pods):
    stack.install(deployment("d", replicas=3))

    stack.install(deployment("d"), autoscaler(2))
    assert scale(ns) == (3, 1)


def test_the_manifest_counts_again_once_the_autoscaler_has_gone(ns, stack, pods):
    stack.install(deployment("d", replicas=1), autoscaler(3))
    eventually(lambda: scale(ns)[0] == 3)

    stack.install(deployment("d", replicas=1))
    eventually(lambda: not ns.get("HorizontalPodAutoscaler", "d"))
    stack.reconcile()
    eventually(lambda: scale(ns)[0] == 1)


def test_kubectl_scale_is_drift(ns, stack):
    stack.install(deployment("d", replicas=0))
    ns.kubectl("scale", "deployment/d", "--replicas=5")

    drift = stack.until(lambda status: status["drift"]["repairs"] == 1)["drift"]
    assert scale(ns)[0] == 0 and drift["last"]["manager"] == "kubectl"
