"""What importing costs, and the peak memory of inference and training, in fresh processes."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from phi_kernels.benchmarks import classifiers, libraries, training
from phi_kernels.benchmarks.onnx_export import export
from phi_kernels.benchmarks.process import TIMEOUT_SECONDS, Failure, describe_exit
from phi_kernels.benchmarks.results import Footprint

_IMPORT_MS, _IMPORT_MB, _PEAK_RATIO = 30, 25, 1.25
_IMPORTS = 5
_PRELUDE = """\
import time, numpy
def megabytes(key):
    line = next(line for line in open("/proc/self/status") if line.startswith(key))
    return int(line.split()[1]) * 1024 / 1e6
"""
_IMPORT = """\
sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[1]
resident, start = megabytes("VmRSS"), time.perf_counter()
import phi_kernels
print((time.perf_counter() - start) * 1000, megabytes("VmRSS") - resident)
"""
_RUN = """\
for _ in range(3):
    run({"x": numpy.ones((1, 3, 224, 224), "float32")})
print(megabytes("VmHWM"), megabytes("VmRSS"))
"""
_TRAIN = """\
from phi_kernels.benchmarks import training
{}
imported = megabytes("VmRSS")
step = training.{}
for _ in range(3):
    step()
print(megabytes("VmHWM"), megabytes("VmHWM") - imported)
"""
# An optimiser imports more of PyTorch.
_IMPORT_TORCH = "import torch; torch.optim.SGD([torch.zeros(1)])"

Measured = tuple[float, str]  # the value and the detail


def measure(has_onnxruntime: bool) -> Iterator[Footprint]:
    name = "import beyond NumPy's"
    try:
        with tempfile.TemporaryDirectory() as folder:  # The first import leaves bytecode there.
            _, *samples = (numbers_from(_IMPORT, folder) for _ in range(1 + _IMPORTS))
        ms, megabytes = map(statistics.median, zip(*samples, strict=True))
        yield Footprint(f"{name}, ms", _IMPORT_MS, ms)
        yield Footprint(f"{name}, MB", _IMPORT_MB, megabytes)
    except Failure as failure:
        yield Footprint(f"{name}, ms", _IMPORT_MS, None, str(failure), has_failed=True)

    name = "ResNet-50's peak memory over ONNX Runtime's"
    if not has_onnxruntime:
        yield Footprint(name, _PEAK_RATIO, None, "it needs ONNX Runtime")
        return
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "resnet50.onnx")
            path.write_bytes(export(classifiers.resnet(50, 1)))
            ours, theirs = (
                numbers_from(load + _RUN, str(path)) for load in libraries.LOAD_MODEL.values()
            )
        detail = "{:.0f} against {:.0f} MB; once warm, {:.0f} against {:.0f}"
        detail = detail.format(ours[0], theirs[0], ours[1], theirs[1])
        yield Footprint(name, _PEAK_RATIO, ours[0] / theirs[0], detail)
    except Failure as failure:
        yield Footprint(name, _PEAK_RATIO, None, str(failure), has_failed=True)


def measure_training(has_torch: bool) -> Footprint:
    name = "a ResNet-18 training step's peak memory over PyTorch's"
    if not has_torch:
        return Footprint(name, 1, None, "it needs PyTorch")
    try:
        ours = numbers_from(_TRAIN.format("", f"our_step({training.BATCH})"))
        steps = (f"torch_step({training.BATCH}, {layout!r})" for layout in training.LAYOUTS)
        theirs = min(numbers_from(_TRAIN.format(_IMPORT_TORCH, step)) for step in steps)
    except Failure as failure:
        return Footprint(name, 1, None, str(failure), has_failed=True)
    detail = "{:.0f} against {:.0f} MB; beyond the imports, {:.0f} against {:.0f}"
    return Footprint(
        name, 1, ours[0] / theirs[0], detail.format(ours[0], theirs[0], ours[1], theirs[1])
    )


def row_of(title: str, at_most: float, skipped: str, work: Callable[[], Measured]) -> Footprint:
    if skipped:
        return Footprint(title, at_most, None, skipped)
    try:
        return Footprint(title, at_most, *work())
    except Failure as failure:
        return Footprint(title, at_most, None, str(failure), has_failed=True)


def numbers_from(script: str, *arguments: str) -> list[float]:
    return [float(word) for word in last_line_from(script, *arguments).split()]


def last_line_from(script: str, *arguments: str) -> str:
    """The last line that a script prints, in a fresh process with one thread."""
    try:
        done = subprocess.run(
            [*libraries.python_command(_PRELUDE + script), *arguments],
            env=libraries.environment(1),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"no answer in {TIMEOUT_SECONDS:g} s") from None
    if done.returncode:
        raise Failure(f"a process {describe_exit(done.returncode, done.stderr)}")
    return done.stdout.splitlines()[-1]
