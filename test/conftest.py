"""What applies to every test: the order, the closing line, and that CI accepts no skip."""

import collections
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness.cluster import Cluster


def pytest_configure(config):
    """Makes a folder for the control planes that all workers share, which outlive each worker."""
    if hasattr(config, "workerinput"):
        return
    folder = os.environ["EVENKEEL_SHARED_CLUSTERS"] = tempfile.mkdtemp(prefix="evenkeel-clusters-")

    def stop_clusters():
        for directory in Path(folder).iterdir():
            Cluster(directory).stop()
        shutil.rmtree(folder)

    config.add_cleanup(stop_clusters)


def pytest_collection_modifyitems(items):
    """Long work goes first, so that no worker is left alone with it at the end."""

    def rank(item):
        if item.get_closest_marker("xdist_group"):
            return 0
        return 1 if item.get_closest_marker("long") or "own_cluster" in item.fixturenames else 2

    items.sort(key=rank)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr}"


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in reporter.stats.get(outcome, [])}

    failed = tests("failed", "error")
    print(f"{len(tests('passed') - failed)} passed, {len(failed)} failed")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="of the crash points and the faults")
    parser.addoption("--every-crash", action="store_true", help="and not a sample of them")
    parser.addoption("--storms", type=int, default=1, help="rounds of the faulty world")


def pytest_terminal_summary(terminalreporter):
    """Adds up what tests have counted with record_property()."""
    totals = collections.Counter()
    for report in terminalreporter.stats.get("passed", []):
        totals.update(dict(report.user_properties))
    for name, count in sorted(totals.items()):
        terminalreporter.write_line(f"{count} {name}")
