"""Cycles of real driving, before the judge and a simulator that the search never sees."""

import os
import runpy
import sys
from importlib.util import find_spec

import pytest
from drives import judge
from support import DATA, ROOT, needs, needs_shared

FASTSIM_PYTHON = os.environ.get("FASTSIM_PYTHON")  # for a FASTSim in an environment of its own
WORST_ALLOWED = {
    "paper_error": 2,
    "pooled_error": 1,
    "energy_error": 0.4,
    "sapd_distance": 8,
    "sapd_worst_cell": 0.75,
    "grade_error": 2,
}
pytestmark = needs_shared


def benchmark(name):
    return runpy.run_path(str(ROOT / "benchmarks" / f"{name}.py"))


@pytest.mark.parametrize("corpus", ["evia", "chicago"])
def test_the_judge_passes_the_cycle(corpus):
    accuracy = benchmark("accuracy")
    verdict, own_errors = accuracy["judged"](judge().judge, DATA / "traces" / f"{corpus}.parquet")
    assert accuracy["broken_rules"](verdict, own_errors, 1800) == []
    assert {name: verdict[name] for name, most in WORST_ALLOWED.items() if verdict.get(name, 0) > most} == {}


@needs(FASTSIM_PYTHON or find_spec("fastsim"), "fastsim")
def test_fastsim_uses_as_much_on_the_cycle_as_on_the_driving():
    energies = benchmark("fastsim_energy")["energies"]
    driving, (cycle,) = energies(DATA / "traces" / "evia.parquet", 1, FASTSIM_PYTHON or sys.executable)
    assert cycle == pytest.approx(driving, rel=0.01)
