"""How soon a source past each limit is refused, by an operator whose memory is capped."""

import time

from harness.excess import CAP_MIB, EVERY_LIMIT, UNDER_A_CAP
from harness.objects import b64, manifest
from harness.stack import condition
from measuring import config_maps, fresh, stack_of, start, status_mib, time_install, watch


def time_refusal(scope, content, words):
    scope.create(manifest("ConfigMap", "source", binaryData={"all": b64(content)}))
    with watch(scope, "Stack") as events:
        started = time.perf_counter()
        scope.create(stack_of("app", {"configMap": {"name": "source"}}))
        verdicts = (condition(event["object"]["status"]) for event in events)
        verdict = next(v for v in verdicts if v["reason"] not in ("", "Resolving"))
    assert words in verdict["message"], verdict
    return time.perf_counter() - started


def measure(cluster, operator, report, folder):
    operator.wrapper = UNDER_A_CAP
    start(operator)
    time_install(fresh(cluster), config_maps(1))

    times = {
        name: time_refusal(fresh(cluster), make(), words)
        for name, (make, words) in EVERY_LIMIT.items()
    }
    time_install(fresh(cluster), config_maps(1))

    slowest = max(times, key=times.get)
    figure = f"{times[slowest]:.2f} s ({slowest}); peak {status_mib(operator, 'VmHWM'):.0f} MiB"
    what = f"slowest of {len(times)} refusals at a limit, under a cap of {CAP_MIB} MiB"
    report(what, figure, "1 s", times[slowest] <= 1)
