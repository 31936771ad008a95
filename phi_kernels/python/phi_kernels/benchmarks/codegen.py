"""`gen` and `check` as a user runs them, and how their time grows with the number of specs."""

from __future__ import annotations

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from phi_codegen.spec import load_specs
from phi_kernels.benchmarks.process import Failure
from phi_kernels.benchmarks.results import Footprint

_SCALE = 10
_ROUNDS = 3
# The values that name operators or kernels, up to the next key or the end of the name.
_NAMING_VALUE = re.compile(
    r"^(- *(?:op|backward_op) *:|  (?:backward|forward) *:|  kernel *:\n(?:    .*\n)*?    func *:)"
    r"(.*(?:\n {6,}.*)*)",
    re.MULTILINE,
)


def measure(specs: Path, sources: Path | None, rounds: int | None) -> Iterator[Footprint]:
    with tempfile.TemporaryDirectory() as scratch:
        scaled, out = Path(scratch, "specs"), Path(scratch, "out")
        _write_scaled_copy(specs, scaled)
        count = len(load_specs(specs).operators)
        for command in ("gen", "gen --target paddle", "check"):
            name = f"{command}: time for {_SCALE} times the specs, over time for them"
            words = [*command.split(), *(["--out", str(out)] if command != "check" else [])]
            try:
                small, large = (
                    _median_seconds([*words, "--yaml", str(folder)], out, rounds)
                    for folder in (specs, scaled)
                )
            except Failure as failure:
                yield Footprint(name, _SCALE, None, f"failed: {failure}", has_failed=True)
                continue
            detail = f"{small:.2f} s for {count:,} operators, and {large:.2f} s"
            yield Footprint(name, _SCALE, large / small, detail)
        for reference in (["--yaml", str(specs)], ["--paddle"]) if sources else ():
            name = f"check {reference[0]} on the sources, s"
            try:
                seconds = _median_seconds(["check", *reference, str(sources)], out, rounds)
            except Failure as failure:
                yield Footprint(name, None, None, f"failed: {failure}", has_failed=True)
                continue
            yield Footprint(name, None, seconds)


def _write_scaled_copy(source: Path, target: Path) -> None:
    """Each entry _SCALE times, each time with other operator and kernel names."""
    specs = load_specs(source)
    names = {op.name for op in specs.definitions} | set(specs.kernels)
    for entries in (specs.compat, specs.versions, specs.onednn):
        names |= {entry.name for entry in entries}
    names |= {name.rstrip("_") for name in names}

    def renamed(text: str, prefix: str) -> str:
        def rename(match: re.Match[str]) -> str:
            value, rest = match[2], ""
            if "forward" in match[1]:
                value, bracket, rest = value.partition("(")
                rest = bracket + rest
            value = re.sub(r"\w+", lambda word: prefix * (word[0] in names) + word[0], value)
            return match[1] + value + rest

        return _NAMING_VALUE.sub(rename, text)

    for path in specs.root.rglob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        copy = target / path.relative_to(specs.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copies = [text, *(renamed(text, f"copy{index}_") for index in range(1, _SCALE))]
        copy.write_text("\n".join(copies), encoding="utf-8")


def _median_seconds(words: list[str], out: Path, rounds: int | None) -> float:
    seconds = []
    for _ in range(rounds or _ROUNDS):
        shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "phi_codegen", *words], capture_output=True)
        seconds.append(time.perf_counter() - start)
        if done.returncode > (words[0] == "check") or b"Traceback" in done.stderr:
            raise Failure(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return statistics.median(seconds)
