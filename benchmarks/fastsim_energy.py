"""Does a simulator that the search never sees use as much energy on the cycle as on the driving behind it?

    python benchmarks/fastsim_energy.py CORPUS.parquet... [--seeds 5] [--python PYTHON_WITH_FASTSIM]

The vehicle is FASTSim's Renault Zoe. Prints a Markdown table.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet

import cycletap

# Run in a process of its own, since FASTSim ends the process on some inputs. Each drive starts with the
# battery at 60%: a full one cannot recover energy, and a whole corpus would empty it.
SIMULATE = """
import json, sys
import fastsim

zoe = fastsim.Vehicle.from_resource("2022_Renault_Zoe_ZE50_R135.yaml").to_dict()
zoe["pt_type"]["BEV"]["res"]["state"]["soc"] = 0.6
zoe = fastsim.Vehicle.from_dict(zoe)
zoe.set_save_interval(None)

def joules(speed, grade):
    cycle = {"time_seconds": list(range(len(speed))), "speed_meters_per_second": speed, "grade": grade}
    drive = fastsim.SimDrive(zoe, fastsim.Cycle.from_json(json.dumps(cycle)))
    drive.run_once()
    return drive.to_dict()["veh"]["pt_type"]["BEV"]["res"]["state"]["energy_out_chemical_joules"]

print(json.dumps([joules(*drive) for drive in json.load(sys.stdin)]))
"""
# About what the car can follow, with some left for hills.
ACCEL_MPS2, DRIVING_KW_PER_TONNE, BRAKING_KW_PER_TONNE = 2.5, 35, 50


def eased(speed_kmh):
    """In m/s, without the few seconds that the car could not follow."""
    speed = [kmh / 3.6 for kmh in speed_kmh]
    for second in range(1, len(speed)):
        last = speed[second - 1]
        speed[second] = min(speed[second], last + min(ACCEL_MPS2, DRIVING_KW_PER_TONNE / (last + 1)))
    for second in range(len(speed) - 2, -1, -1):
        speed[second] = min(speed[second], (speed[second + 1] ** 2 + 2 * BRAKING_KW_PER_TONNE) ** 0.5)
    return speed


def kwh_per_100km(drives, python):
    """Of some drives together, each as its speeds in km/h and its grades in percent."""
    drives = [
        (eased(speed), (np.nan_to_num(np.array(grade, float)) / 100).tolist()) for speed, grade in drives
    ]
    answer = subprocess.check_output([python, "-c", SIMULATE], input=json.dumps(drives), text=True)
    return sum(json.loads(answer)) / sum(np.trapezoid(speed) for speed, _ in drives) / 36


def microtrip_drives(path):
    """FASTSim starts at rest, so fragments that start in motion are left out."""
    for row in pyarrow.parquet.read_table(path, columns=["speed_kmh", "grade_pct", "complete"]).to_pylist():
        speed, grade = row["speed_kmh"], row["grade_pct"] or [None] * len(row["speed_kmh"])
        if row["complete"]:
            yield [*speed, 0.0], [*grade, grade[-1]]
        elif speed[0] == 0 and len(speed) > 1:
            yield speed, grade


def energies(inputs, seeds, python):
    """The driving's kWh/100 km, and each seed's cycle's."""
    with tempfile.TemporaryDirectory() as folder:
        microtrips = Path(folder, "microtrips.parquet")
        tables = [cycletap.build(inputs, seed=seed, microtrips=microtrips).table for seed in range(seeds)]
        driving = kwh_per_100km(microtrip_drives(microtrips), python)
    cycles = [(table["speed_kmh"].to_pylist(), table["grade_pct"].to_pylist()) for table in tables]
    return driving, [kwh_per_100km([cycle], python) for cycle in cycles]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    print("| Corpus | Driving, kWh/100 km | Cycles, kWh/100 km | Median error | Worst error |")
    print("| --- | --- | --- | --- | --- |")
    for corpus in args.corpora:
        driving, cycles = energies(corpus, args.seeds, args.python)
        errors = [abs(cycle / driving - 1) for cycle in cycles]
        print(
            f"| {corpus.stem} | {driving:.2f} | {min(cycles):.2f}-{max(cycles):.2f} "
            f"| {statistics.median(errors):.2%} | {max(errors):.2%} |"
        )


if __name__ == "__main__":
    main()
