"""How well each method's cycle, WLTC and NEDC stand for real driving, by an independent judge.

    python benchmarks/accuracy.py JUDGE.py CORPUS.parquet... [--seeds 5] [--duration 1800]

Prints a Markdown table of medians over the seeds, with their range. Fails if a `fit` cycle breaks a rule.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
from pathlib import Path

import cycletap

METHODS = "fit", "hierarchical", "kmeans", "som"
ERRORS = "paper_error", "pooled_error", "energy_error", "sapd_distance", "sapd_worst_cell", "grade_error"


def broken_rules(verdict, own_errors, duration_s):
    rules = {
        "length": verdict["duration_s"] == duration_s,
        "rest to rest": verdict["rest_to_rest"],
        "idles": verdict["longest_idle_s"] <= 180 and verdict["closing_idle_s"] <= 5,
        "accelerations": verdict["within_seen_accel"],
        "real share": verdict["real_share"] >= 85,
        "grade step": verdict.get("grade_step", 0) <= 2,
        "stops": abs(verdict["stops"] - verdict["stops_expected"]) <= 1,
        "agreement with the judge": all(abs(own_errors[name] - verdict[name]) <= 0.05 for name in verdict),
    }
    return [rule for rule, kept in rules.items() if not kept]


def judged(judge, corpus, **options):
    with tempfile.TemporaryDirectory() as folder:
        microtrips = Path(folder, "microtrips.parquet")
        cycle = cycletap.build(corpus, out=folder, microtrips=microtrips, **options)
        return judge(Path(folder, "cycle.csv"), microtrips), cycle.errors


def cell(verdicts, name):
    values = [verdict[name] for verdict in verdicts if name in verdict]
    if not values:
        return ""
    digits = 2 if statistics.median(values) < 10 else 1
    spread = f" ({min(values):.{digits}f}-{max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{spread}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("judge", help="a script whose judge(cycle.csv, microtrips.parquet) gives the errors")
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--duration", type=int, default=1800)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    args = parser.parse_args()
    judge, faults = runpy.run_path(args.judge)["judge"], []

    print_row("Corpus", "Cycle", *(f"`{name}`" for name in ERRORS))
    print_row(*["---"] * (2 + len(ERRORS)))
    for corpus in args.corpora:
        for method in args.methods:
            options = {"method": method, "duration": args.duration}
            runs = [judged(judge, corpus, seed=seed, **options) for seed in range(args.seeds)]
            print_row(corpus.stem, f"`{method}`", *(cell([run[0] for run in runs], name) for name in ERRORS))
            for seed, run in enumerate(runs if method == "fit" else []):
                faults += [
                    f"{corpus.stem}, seed {seed}: {rule}" for rule in broken_rules(*run, args.duration)
                ]
        for name in "wltc", "nedc":
            errors = cycletap.compare(name, corpus).errors
            print_row(corpus.stem, name.upper(), *(cell([errors], error) for error in ERRORS))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
