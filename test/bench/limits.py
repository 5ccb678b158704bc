"""How soon a source past each limit is refused, by an operator whose memory is capped."""

import gzip
import tarfile
import time

from harness.excess import MIB, PAST_A_LIMIT
from harness.objects import b64, manifest
from harness.stack import condition
from measuring import config_maps, fresh, stack_of, start, status_mib, time_install, watch

CAP_MIB = 512


def large_archive():
    member = tarfile.TarInfo("large.yaml")
    member.size = 300 * MIB
    return gzip.compress(member.tobuf()) + gzip.compress(b"\n" * MIB) * 300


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
    operator.wrapper = ["prlimit", f"--data={CAP_MIB * MIB}:unlimited"]
    start(operator)
    time_install(fresh(cluster), config_maps(1))

    cases = PAST_A_LIMIT | {"archive": (large_archive, "limit of 256 MiB")}
    times = {
        name: time_refusal(fresh(cluster), make(), words) for name, (make, words) in cases.items()
    }
    time_install(fresh(cluster), config_maps(1))

    slowest = max(times, key=times.get)
    figure = f"{times[slowest]:.2f} s ({slowest}); peak {status_mib(operator, 'VmHWM'):.0f} MiB"
    what = f"slowest of {len(cases)} refusals at a limit, under a cap of {CAP_MIB} MiB"
    report(what, figure, "1 s", times[slowest] <= 1)
