"""Runs random operators, layouts, types and attributes against PyTorch. A seed and a number fix a case."""

import argparse
import faulthandler
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

# A process keeps every kernel that it has loaded, and random calls reach thousands.
CASES_A_PROCESS = 2000


def work(seed, numbers):
    from tests.differential.checking import check

    faulthandler.enable()
    for number in numbers:
        print(json.dumps(check(seed, number)), flush=True)


def supervise(seed, numbers, report):
    """A crash fails its case, and a new process takes up the rest."""
    while numbers:
        span = ["--seed", str(seed), "--first", str(numbers[0]), "--cases", str(len(numbers))]
        command, before = [sys.executable, "-m", __package__, "--worker", *span], len(numbers)
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as worker:
            for line in worker.stdout:
                report(numbers[0], *json.loads(line))
                numbers = numbers[1:]
        if worker.returncode > 0 and len(numbers) == before:
            sys.exit("the cases cannot run; they need the `test` and `peers` extras")
        if numbers:
            report(numbers[0], "a crash", f"the process ended with status {worker.returncode}")
            numbers = numbers[1:]


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("--cases", type=int, default=50_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--first", type=int, default=0, help="the first case's number; with --cases 1, to repeat one")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes; default: %(default)s")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.cases)
    if arguments.worker:
        return work(arguments.seed, numbers)
    ran, failures = Counter(), []

    def report(number, op, fault):
        ran[op] += 1
        bar.update()
        if fault:
            failures.append(number)
            bar.write(f"FAILED --seed {arguments.seed} --first {number} --cases 1\n{fault}\n")
            sys.stdout.flush()

    size = min(CASES_A_PROCESS, -(-len(numbers) // arguments.jobs)) or 1
    with tqdm(total=len(numbers), unit="case", smoothing=0.01) as bar, ThreadPoolExecutor(arguments.jobs) as pool:
        starts = range(0, len(numbers), size)
        list(pool.map(lambda start: supervise(arguments.seed, numbers[start : start + size], report), starts))
    print(", ".join(f"{op} {count}" for op, count in ran.most_common()))
    print(f"{ran.total()} cases of {len(ran)} operators, {len(failures)} failed")
    return bool(failures)


sys.exit(main())
