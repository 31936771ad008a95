"""Fuzzes our parsers, each under caps on memory and time. Exits 1 if it finds a fault.

  python tests/fuzz/fuzz.py specs programs --seconds 600
  python tests/fuzz/fuzz.py specs --replay build/fuzz/specs/findings/*.input

Atheris guides the mutations by coverage. A later run goes on from the corpus in --work.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from parser_fuzzing import TARGETS
from parser_fuzzing.records import Records


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="+", choices=TARGETS)
    parser.add_argument("--work", type=Path, default=Path("build/fuzz"))
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--seconds", type=float, help="of CPU time for each target")
    mode.add_argument("--blind", type=int, metavar="N", help="N fixed mutations, without Atheris")
    mode.add_argument("--replay", nargs="+", type=os.path.abspath, metavar="INPUT")
    args = parser.parse_args()
    reports = [fuzz(target, Records(args.work.resolve() / target), args) for target in args.targets]
    return int(any(report["findings"] for report in reports))


def fuzz(target, records, args):
    """Starts a worker again whenever an input kills one."""
    records.begin()
    start = children_seconds()
    while True:
        left = args.seconds and args.seconds - (children_seconds() - start)
        job = dict(target=target, seconds=left, blind=args.blind, replay=args.replay)
        with records.log.open("w") as log:
            status = subprocess.call(
                [sys.executable, "-m", "parser_fuzzing.worker", records.folder, json.dumps(job)],
                cwd=Path(__file__).parent,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                stderr=log,
            )
        if status:
            records.note_death(status)
        if not (status and args.seconds and children_seconds() - start < args.seconds):
            break
    report = {"target": target, "cpu_seconds": round(children_seconds() - start), **records.end()}
    print(json.dumps(report), flush=True)
    return report


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    sys.exit(main())
