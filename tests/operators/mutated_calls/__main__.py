"""Property test of every operator: a changed call gives the oracle's result or a phi.Error.

Hypothesis changes the shapes, dtypes, elements, attributes and extras of a valid conformance case.
The same options give the same calls, and an operator's do not depend on the other operators.
"""

import argparse
import sys
import tempfile
from collections import Counter

import hypothesis
from searching import Search

import phi_kernels as phi


def main():
    parser = argparse.ArgumentParser(prog="mutated_calls", description=__doc__)
    parser.add_argument("--ops", type=lambda text: text.split(","), default=phi.operators())
    parser.add_argument("--examples", type=int, default=5, help="for each two arguments")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all", action="store_true", help="print every failure, unshrunk")
    parser.add_argument("--show", default=(), nargs="*", help="also print these verdicts")
    options = parser.parse_args()
    phi.set_num_threads(1)
    tally, failed = Counter(), False
    with tempfile.TemporaryDirectory() as scratch:
        hypothesis.configuration.set_hypothesis_home_dir(scratch)
        search = Search(options.seed, options.examples, shrinks=not options.all)
        for op in options.ops:
            outcomes, failures = search.run(op)
            tally.update(outcome.verdict for outcome in outcomes)
            for outcome in outcomes:
                if outcome.verdict.name.lower() in options.show:
                    print(f"{outcome.verdict}: {outcome.detail}")
            for failure in failures:
                print(f"FAILED {failure}", flush=True)
                failed = True
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common())
    print(f"{len(options.ops)} operators, {tally.total()} calls: {counts}")
    if failed:
        print(f"To repeat one: --ops OP --seed {options.seed} --examples {options.examples}")
    return failed


sys.exit(main())
