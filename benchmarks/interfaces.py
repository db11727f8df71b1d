"""Every command and its Python function on tiny, usual and ten-times simulated inputs. Needs Unix.

    python benchmarks/interfaces.py [--peer-python DCC/bin/python]

A command is timed as a whole process, and a function in a warm one. DCC is a Python 3.12 environment with
drive-cycle-calculator, the other open tool that builds cycles; `cycletap compare` scores its result.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from decode import has_module, run

CYCLETAP = [sys.executable, "-m", "cycletap"]
HOURS = {"tiny": 1, "usual": 60, "ten times": 600}

# Each feature as a command and as a call. They run in this order, in a folder with drive.log and drive.csv.
FEATURES = {
    "--help": "",
    "simulate --duration {seconds}": "sum(map(len, simulate(duration={seconds})))",
    "decode drive.log": "decode('drive.log')",
    "decode drive.csv": "decode('drive.csv')",
    "inspect drive.log": "inspect('drive.log')",
    "build drive.log --out out": "build('drive.log', out='out')",
    "build drive.csv --out out": "build('drive.csv', out='out')",
    "build drive.csv --out som --method som": "build('drive.csv', method='som')",
    "build drive.csv --out paper --method hierarchical": "build('drive.csv', method='hierarchical')",
    "replay drive.log --store store": "replay('drive.log', tempfile.mkdtemp(dir='.'))",
    "status --store store": "status('store')",
    "build store --out out": "build('store', out='out')",
    "compare wltc store": "compare('wltc', 'store')",
    "export out --format xlsx --out out.xlsx": "export('out', 'xlsx')",
}
CALL = """
import os, sys, tempfile, time
from cycletap import *
os.chdir(sys.argv[1])
def call(): {call}
call()
started = time.perf_counter()
call()
print(time.perf_counter() - started)
"""
PEER = """
import sys
from pathlib import Path
import pandas as pd
from drive_cycle_calculator.microtrip_collection import MicrotripCollection
from drive_cycle_calculator.schema import WLTPSynthesisConfig
from drive_cycle_calculator.segmentation import MicrotripSegmenter
from drive_cycle_calculator.synthesis import synthesize
from drive_cycle_calculator.synthesis.wltp import assign_wltp_phases
from drive_cycle_calculator.trip import Trip

folder = Path(sys.argv[1])
rows = pd.read_csv(folder / "drive.csv")
speed = rows["speed_kmh"]
columns = dict(elapsed_s=rows["time_s"], speed_kmh=speed, smooth_speed_kmh=speed, acc_ms2=speed.diff() / 3.6)
trip, segmenter = Trip(pd.DataFrame(columns), "drive"), MicrotripSegmenter()
summary = segmenter.export_collection({"drive": segmenter.segment(trip)}, folder / "peer")
summary.to_csv(folder / "summary.csv")
collection = MicrotripCollection.from_parquets(folder / "peer", folder / "summary.csv")
cycle = synthesize(collection, assign_wltp_phases(collection.summary), WLTPSynthesisConfig())
cycle.rename(columns={"t_s": "time_s"})[["time_s", "speed_kmh"]].to_csv(folder / "peer.csv", index=False)
"""


def in_folder(folder, *command):
    return ["env", "-C", folder, *command]


def prepare(folder, seconds):
    simulate = ["simulate", f"--duration={seconds}", "--other-traffic-hz=10", "--seed=7"]
    for name, command in ("drive.log", simulate), ("drive.csv", ["decode", "drive.log"]):
        with (folder / name).open("wb") as file:
            subprocess.run(
                [*CYCLETAP, *command], cwd=folder, stdout=file, stderr=subprocess.DEVNULL, check=True
            )


def measure(folder, seconds):
    """A cell for each feature: the command's time and peak memory, then the function's time."""
    for command, call in FEATURES.items():
        is_slow = command.startswith(("build", "replay")) or seconds > 10**6
        # Output goes nowhere: held here, it would count towards the next child's peak memory.
        quietly = [
            "sh",
            "-c",
            'exec "$@" >/dev/null',
            "sh",
            *CYCLETAP,
            *command.format(seconds=seconds).split(),
        ]
        command_s, peak_mb, _ = run(in_folder(folder, *quietly), 1 if is_slow else 3)
        cell = f"{command_s:.2f} s, {peak_mb:.0f} MB"
        if call:
            program = CALL.format(call=call.format(seconds=seconds))
            cell += f"; {float(run([sys.executable, '-c', program, folder], 1)[2]):.2f} s"
        yield cell


def beside_the_peer(folder, python):
    """Both build from the same table, without grade, which the peer has no place for."""
    shutil.rmtree(folder / "out")
    ours_s = run(in_folder(folder, *CYCLETAP, "build", "drive.csv", "--slope=none", "--out=out"), 1)[0]
    peer_s = run([python, "-c", PEER, folder], 1)[0]
    print(
        "\n| On the usual input | Time | pooled_error | energy_error | sapd_distance |\n|---|---|---|---|---|"
    )
    for name, time_s, cycle in ("cycletap", ours_s, "out"), ("drive-cycle-calculator", peer_s, "peer.csv"):
        compared = run(
            in_folder(folder, *CYCLETAP, "compare", cycle, "drive.csv", "--slope=none", "--json"), 1
        )[2]
        errors = [
            json.loads(compared)["errors"][key] for key in ("pooled_error", "energy_error", "sapd_distance")
        ]
        print(
            f"| {name} | {time_s:.1f} s ({time_s / ours_s:.1f}x) | {' | '.join(f'{e:.2f}' for e in errors)} |"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", choices=HOURS, default=list(HOURS))
    parser.add_argument("--peer-python", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        columns = []
        for size in options.sizes:
            (folder := Path(scratch, size)).mkdir()
            prepare(folder, HOURS[size] * 3600)
            columns.append(list(measure(folder, HOURS[size] * 3600)))
        print(f"| Command; function | {' | '.join(f'{HOURS[size]} h' for size in options.sizes)} |")
        print("|---" * (len(columns) + 1) + "|")
        for command, *cells in zip(FEATURES, *columns, strict=True):
            print(f"| `{command.split(' --duration')[0]}` | {' | '.join(cells)} |")
        if "usual" in options.sizes and has_module(options.peer_python, "drive_cycle_calculator"):
            beside_the_peer(Path(scratch, "usual"), options.peer_python)
        else:
            print("\ndrive-cycle-calculator was not measured")


if __name__ == "__main__":
    main()
