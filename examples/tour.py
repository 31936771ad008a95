"""One operator's way from its spec entry to the kernel that serves a call. `make run` shows it."""

from __future__ import annotations

import re
import textwrap
from importlib import resources
from pathlib import Path

import numpy as np

import phi_kernels as phi
from phi_codegen.spec import load_specs


def show(title: str, text: str) -> None:
    print(title, textwrap.indent(text, "  "), sep="\n", end="\n\n")


def main() -> None:
    place = next(op.location for op in load_specs().definitions if op.name == "conv2d")
    lines = Path(place.file).read_text(encoding="utf-8").splitlines()[place.line - 1 :]
    entry = "\n".join(lines).partition("\n  backward :")[0]
    show(f"An entry in {Path(place.file).name} describes an operator.", entry)

    header = resources.files("phi_kernels").joinpath("include/phi/ops/conv2d.h").read_text()
    (kernel,) = re.findall(r"void \w+Kernel\(.*?\);", header, re.DOTALL)
    signature = textwrap.fill(" ".join(kernel.split()), 96, subsequent_indent="    ")
    show("It generates the signature of each backend's kernel.", signature)

    x = np.ones((1, 3, 32, 32), np.float32)
    w = phi.constant(np.ones((8, 3, 3, 3), np.float32))
    call = '>>> phi.explain(phi.conv2d, x, w, fuse_activation="relu")'
    explanation = phi.explain(phi.conv2d, x, w, fuse_activation="relu")
    show("An extra reaches the kernel beside the signature.", f"{call}\n{explanation}")


if __name__ == "__main__":
    main()
