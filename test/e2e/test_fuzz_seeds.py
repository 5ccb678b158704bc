"""Replays the seeds of each fuzz target, which include every input that has found a fault."""

import subprocess

import pytest
from harness import BUILD, ROOT
from harness.operator import SANITIZERS

SEEDS = ROOT / "test/fuzz/seeds"


@pytest.mark.parametrize("target", sorted(folder.name for folder in SEEDS.iterdir()))
def test_seeds(target, tmp_path):
    seeds = sorted(map(str, (SEEDS / target).iterdir()))
    command = [BUILD / "test/fuzz" / target, *seeds]
    run = subprocess.run(command, cwd=tmp_path, env=SANITIZERS, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert seeds and run.stdout.splitlines() == seeds
