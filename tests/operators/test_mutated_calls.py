"""A short run of the property test in mutated_calls/, and proof that it notices faults."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import phi_kernels as phi

FOLDER = Path(__file__).with_name("mutated_calls")


def test_a_changed_call_of_any_operator_is_right_or_refused(tmp_path):
    done = subprocess.run(
        [sys.executable, FOLDER, "--examples", "2" if "ASAN_OPTIONS" in os.environ else "3"],
        env={**os.environ, "ASAN_OPTIONS": capped(os.environ.get("ASAN_OPTIONS", ""))},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(f"{len(phi.operators())} operators, ")


def capped(sanitizer_options):
    """AddressSanitizer's stand-in for RLIMIT_AS."""
    return f"{sanitizer_options}:max_allocation_size_mb=1024"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("os.abort()", "in onednn: crash: Aborted"),
        ("any(iter(int, 1))", "in onednn: hang"),
        ("[][0]", "IndexError"),
        ("raise phi.KernelError('relu: it broke')", "unclear error"),
        ("raise phi.UnsupportedError('relu: not here')", "backends differ"),
        ("outputs['out'] += 0.01", "wrong values"),
        ("outputs['out'] = outputs['out'][None]", "wrong shape"),
    ],
)
def test_a_planted_fault_is_found(run_python, fault, report):
    script = f"""
        import os, sys
        sys.path.insert(0, {str(FOLDER)!r})
        import judging, searching

        def planted(op, call, observe=judging.observe):
            seen = observe(op, call)
            outputs = seen.outputs
            is_changed = outputs["out"].shape != unchanged.shape and outputs["out"].size
            if is_changed and phi.explain(op, **call).kernel.backend == "onednn":
                {fault}
            return seen

        unchanged = judging.make_case("relu", 0, 0).arguments["x"]
        judging.observe, judging.KERNEL_SECONDS = planted, 0.3
        print(searching.Search(0, 10, shrinks=False).run("relu")[1][0])
        """
    assert report in run_python(script)


@pytest.mark.unsanitized
@pytest.mark.parametrize("op", ["relu", "relu_grad"])
def test_a_reference_that_raises_fails(run_python, op):
    script = f"""
        import dataclasses, sys
        sys.path.insert(0, {str(FOLDER)!r})
        import judging, searching

        def planted(op, dtype, reference, call, case_of=judging._case_of, **options):
            if reference.compute is own:
                reference = dataclasses.replace(reference, compute=lambda x: [][0])
            return case_of(op, dtype, reference, call, **options)

        own = judging.make_case("relu", 0, 0).reference.compute
        judging._case_of = planted
        print(*searching.Search(0, 10, shrinks=False).run({op!r})[1])
        """
    assert "the reference raised" in run_python(script)


@pytest.mark.unsanitized
def test_an_operator_without_a_reference_fails(run_python):
    script = f"""
        import sys
        sys.path.insert(0, {str(FOLDER)!r})
        import judging, searching
        judging.references_for("relu", "float32")
        del judging.REFERENCES["relu"]
        print(*searching.Search(0, 1, shrinks=False).run("relu")[1])
        """
    assert "relu has no cpu kernel with a conformance reference" in run_python(script)
