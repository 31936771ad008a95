"""Has Hypothesis look for a call of one operator that fails."""

from contextlib import suppress

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from isolation import Child, Died
from judging import Example, Outcome, Verdict, judge
from strategies import CASE_NUMBERS, changes_for

import phi_kernels as phi
from phi_kernels.conformance.calls import signature_of
from phi_kernels.conformance.catalog import references_for


class _Failed(Exception):
    pass


def _dtypes_of(op):
    """float32 comes first and most often, since the tuned kernels have it."""
    dtypes = sorted({kernel.dtype for kernel in phi.kernels(op) if kernel.backend == "cpu"})
    dtypes = [dtype for dtype in dtypes if references_for(op, dtype)]
    return [dtype for dtype in dtypes if dtype == "float32"] * len(dtypes) + dtypes


class Search:
    def __init__(self, seed, examples, *, shrinks):
        self._seed, self._examples, self._shrinks = seed, examples, shrinks
        self._child = Child(judge)

    def run(self, op):
        """The outcomes of its different calls, and what to say of the failures."""
        if not (dtypes := _dtypes_of(op)):
            return [], [f"{op} has no cpu kernel with a conformance reference"]
        unchanged = self._outcome_of(Example(op, dtypes[0], self._seed, 0, False, []))
        if unchanged.verdict != Verdict.RIGHT:
            return [unchanged], [f"{op}, unchanged, is {unchanged.verdict}: {unchanged.detail}"]
        signature, outcomes, failures = signature_of(op), {}, []
        weight = 1 + len(signature.types) // 2 + len(signature.extras) // 8

        @hypothesis.seed(f"{op} {self._seed}")
        @hypothesis.settings(
            max_examples=self._examples * weight,
            database=None,
            deadline=None,
            phases=[Phase.generate] + [Phase.shrink] * self._shrinks,
            suppress_health_check=list(HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(self._examples_of(op, dtypes))
        def holds(example):
            if (key := repr(example)) not in outcomes:
                outcomes[key] = self._outcome_of(example)
            if outcomes[key].verdict == Verdict.FAILED:
                failures.append(f"{outcomes[key].detail}\n  after {example.changes!r:.400}")
                if self._shrinks:
                    raise _Failed

        with suppress(_Failed):
            holds()
        # Hypothesis runs the smallest failure last.
        return [unchanged, *outcomes.values()], failures[-1:] if self._shrinks else failures

    def _examples_of(self, op, dtypes):
        root = references_for(op, dtypes[0])[0].op
        base = st.just(op), st.sampled_from(dtypes), st.just(self._seed)
        base += (st.sampled_from(CASE_NUMBERS),)
        direct = st.builds(Example, *base, st.just(False), changes_for(op))
        if root == op:
            return direct
        return st.builds(Example, *base, st.just(True), changes_for(root, extras_of=op)) | direct

    def _outcome_of(self, example):
        try:
            return self._child.ask(example)
        except Died as death:
            call, stage = death.note
            if stage is None and death.how == "hang":
                return Outcome(Verdict.NOT_RUN, f"{call}: too large for the oracle")
            if death.is_sanitized_bad_alloc:
                return Outcome(Verdict.REFUSED, f"{call}: out of memory")
            return Outcome(Verdict.FAILED, f"{call}\n  in {stage or 'the oracle'}: {death.how}")
