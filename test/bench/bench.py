"""What hack/bench runs. Each scenario has a control plane and an operator of its own."""

import argparse
import re
import tempfile
import time
from pathlib import Path

import fleet
import installs
import isolation
import limits
import repairs
from harness import ROOT
from harness.cluster import Cluster
from harness.operator import Operator
from measuring import describe_machine, start, unwind_on_termination

SCENARIOS = {
    "one-stack": installs.one_stack,
    "hundred-stacks": installs.hundred_stacks,
    "large-stack": installs.large_stack,
    "kube-prometheus": installs.kube_prometheus,
    "repairs": repairs.repairs,
    "isolation": isolation.measure,
    "unmanaged": repairs.unmanaged,
    "thousand-stacks": repairs.thousand_stacks,
    "fleet": fleet.measure,
    "limits": limits.measure,
}


class Report:
    def __init__(self):
        self.rows = ["| what | measured | target |", "|---|---|---|"]
        self.plot = {}
        self.machine = ""

    def __call__(self, what, figure, target="", met=True):
        self.rows.append(f"| {what} | {figure} | {target}{'' if met else ', **missed**'} |")
        print(self.rows[-1], flush=True)

    def draw(self):
        scale = 400 / max(self.plot.values())
        shapes = ['<rect width="600" height="170" fill="white"/>']
        shapes.append('<text x="10" y="22">Seconds to install 1,000 ConfigMaps</text>')
        for index, (name, seconds) in enumerate(self.plot.items()):
            top, width = 40 + 30 * index, seconds * scale
            colour = "#1a7f64" if name == "evenkeel" else "#9aa4ad"
            shapes.append(f'<text x="10" y="{top + 16}">{name}</text>')
            shapes.append(
                f'<rect x="100" y="{top}" width="{width:.0f}" height="22" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{width + 108:.0f}" y="{top + 16}">{seconds:.2f}</text>')
        head = '<svg xmlns="http://www.w3.org/2000/svg" width="600" height="170"'
        head += ' font-family="sans-serif">'
        return "\n".join([head, *shapes, "</svg>\n"])

    def write_docs(self):
        page = ROOT / "docs/performance.md"
        table = "\n".join([f"Measured on {self.machine}.\n", *self.rows])
        page.write_text(
            re.sub(r"Measured on .*\n\n(\|.*\n)+", lambda _: f"{table}\n", page.read_text())
        )
        (ROOT / "docs/performance.svg").write_text(self.draw())


def run(scenario, report):
    with tempfile.TemporaryDirectory() as directory, Cluster(Path(directory) / "home") as cluster:
        report.machine = describe_machine(cluster)
        operator = Operator(cluster.kubeconfig, Path(directory) / "operator.log")
        start(operator)
        time.sleep(5)  # for so long after a CRD is established, the API server delays creations
        try:
            scenario(cluster, operator, report, Path(directory))
        finally:
            operator.stop()


def main():
    parser = argparse.ArgumentParser(prog="hack/bench")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--write", action="store_true", help="put the results into docs/")
    options = parser.parse_args()
    if set(options.scenarios) - set(SCENARIOS) or (options.write and options.scenarios):
        parser.error(f"the scenarios are {', '.join(SCENARIOS)}; --write runs them all")

    unwind_on_termination()
    report = Report()
    for name in options.scenarios or SCENARIOS:
        run(SCENARIOS[name], report)
    print(f"Measured on {report.machine}.")
    if options.write:
        report.write_docs()


if __name__ == "__main__":
    main()
