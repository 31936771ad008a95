"""As many processes as CPUs serve MobileNetV2 at once, as the workers of a server do."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from phi_kernels.benchmarks import classifiers, libraries
from phi_kernels.benchmarks.onnx_export import export
from phi_kernels.benchmarks.process import TIMEOUT_SECONDS, Failure, describe_exit
from phi_kernels.benchmarks.results import Throughput

_ROUNDS, _ROUND_SECONDS = 3, 3.0
_SERVE = """\
import numpy, time
feeds = {"x": numpy.random.default_rng(0).standard_normal((1, 3, 224, 224), "float32")}
run(feeds)
print("ready", flush=True)
sys.stdin.read()
images, start = 0, time.perf_counter()
while (seconds := time.perf_counter() - start) < float(sys.argv[2]):
    run(feeds)
    images += 1
print(images / seconds)
"""


def measure(peers: Sequence[str], rounds: int | None) -> Iterator[Throughput]:
    processes = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mobilenet.onnx")
        path.write_bytes(export(classifiers.mobilenet_v2(1)))
        for library in (name for name in libraries.LOAD_MODEL if name in (libraries.OURS, *peers)):
            try:
                samples = [
                    [_images_a_second(library, path, processes, threads) for threads in (None, 1)]
                    for _ in range(rounds or _ROUNDS)
                ]
            except Failure as failure:
                yield Throughput(library, processes, failure=str(failure))
            else:
                by_default, one_thread = map(statistics.median, zip(*samples, strict=True))
                yield Throughput(library, processes, by_default, one_thread)


def _images_a_second(library: str, model: Path, processes: int, threads: int | None) -> float:
    """Of all processes together. They start once all are ready."""
    command = [
        *libraries.python_command(libraries.LOAD_MODEL[library] + _SERVE),
        str(model),
        str(_ROUND_SECONDS),
    ]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        children = []
        for _ in range(processes):
            child = subprocess.Popen(
                command,
                env=libraries.environment(threads),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        for child in children:
            assert child.stdout
            child.stdout.readline()
        for child in children:
            assert child.stdin
            child.stdin.close()
        try:
            status = max((child.wait(TIMEOUT_SECONDS) for child in children), key=abs)
        except subprocess.TimeoutExpired:
            raise Failure(f"no answer in {TIMEOUT_SECONDS:g} s") from None
        if status:
            log.seek(0)
            said = log.read().decode(errors="replace")
            raise Failure(f"a process {describe_exit(status, said)}")
        return sum(float(child.stdout.read()) for child in children if child.stdout)
