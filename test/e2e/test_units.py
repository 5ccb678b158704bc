"""Runs each cmocka program."""

import os
import re
import subprocess

import pytest
from harness import BUILD

PROGRAMS = sorted(path for path in (BUILD / "test/unit").glob("test_*") if path.is_file())


@pytest.mark.long
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_unit(program):
    environment = {**os.environ, "CMOCKA_MESSAGE_OUTPUT": "tap", "UBSAN_OPTIONS": "halt_on_error=1"}
    run = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"^ok \d+", run.stdout, re.MULTILINE)
    assert "# SKIP" not in run.stdout
