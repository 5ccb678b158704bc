"""What applies to every test: the closing line, and that CI accepts no skip."""

import collections
import os

import pytest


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
