"""How each peer runs a network. A module here imports its library only when a job is made."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping
from functools import partial

from phi_kernels.benchmarks.case import Job, Maker
from phi_kernels.benchmarks.network import Network

FRAMEWORKS = ("torch", "paddle")
RUNTIMES = ("onnxruntime", "openvino")


def makers(network: Network, names: Iterable[str] = FRAMEWORKS + RUNTIMES) -> dict[str, Maker]:
    return {name: partial(_jobs, name, network) for name in names}


def _jobs(name: str, network: Network) -> Mapping[str, Job]:
    jobs: Mapping[str, Job] = importlib.import_module(f"{__name__}.{name}").jobs(network)
    return jobs
