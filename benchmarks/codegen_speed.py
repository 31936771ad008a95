"""Time `gen` and `check` as a user runs them, and how they scale with the number of specs.

python benchmarks/codegen_speed.py Paddle/paddle/phi/ops/yaml --sources PaddleCustomDevice
"""

from __future__ import annotations

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from phi_codegen.spec import load_specs

SCALE = 10
# The values that name operators or kernels, up to the next key or the end of the name.
NAMING_VALUE = re.compile(
    r"^(- *(?:op|backward_op) *:|  (?:backward|forward) *:|  kernel *:\n(?:    .*\n)*?    func *:)"
    r"(.*(?:\n {6,}.*)*)",
    re.MULTILINE,
)


def write_scaled_copy(source: Path, target: Path) -> None:
    """Each entry SCALE times, each time with other operator and kernel names."""
    specs = load_specs(source)
    names = {op.name for op in specs.definitions} | set(specs.kernels)
    names |= {entry.name for entry in (*specs.compat, *specs.versions, *specs.onednn)}
    names |= {name.rstrip("_") for name in names}

    def renamed(text: str, prefix: str) -> str:
        def rename(match: re.Match[str]) -> str:
            value, rest = match[2], ""
            if "forward" in match[1]:
                value, bracket, rest = value.partition("(")
                rest = bracket + rest
            value = re.sub(r"\w+", lambda word: prefix * (word[0] in names) + word[0], value)
            return match[1] + value + rest

        return NAMING_VALUE.sub(rename, text)

    for path in specs.root.rglob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        copy = target / path.relative_to(specs.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copies = [text, *(renamed(text, f"copy{index}_") for index in range(1, SCALE))]
        copy.write_text("\n".join(copies), encoding="utf-8")


def median_seconds(words: list[str], out: Path, repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "phi_codegen", *words], capture_output=True)
        seconds.append(time.perf_counter() - start)
        if done.returncode > (words[0] == "check") or b"Traceback" in done.stderr:
            sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode()[-2000:]}")
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yaml", type=Path, help="a spec folder")
    parser.add_argument("--sources", help="a tree of C++ kernels to check")
    parser.add_argument("--targets", default="native,paddle")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scaled, out = Path(scratch, "specs"), Path(scratch, "out")
        write_scaled_copy(args.yaml, scaled)
        counts = [len(load_specs(folder).operators) for folder in (args.yaml, scaled)]
        print(f"{counts[0]} and {counts[1]} operators; median of {args.repeats} runs, in seconds")
        commands = {
            f"gen --target {target}": ["gen", "--target", target, "--out", str(out)]
            for target in args.targets.split(",")
        } | {"check": ["check"]}
        for label, words in commands.items():
            small, large = (
                median_seconds([*words, "--yaml", str(folder)], out, args.repeats)
                for folder in (args.yaml, scaled)
            )
            print(f"{label:24}{small:6.2f}{large:8.2f}   x{large / small:.1f}")
        if args.sources:
            for reference in (["--yaml", str(args.yaml)], ["--paddle"]):
                seconds = median_seconds(["check", *reference, args.sources], out, args.repeats)
                print(f"{f'check {reference[0]} SOURCE':24}{seconds:6.2f}")


if __name__ == "__main__":
    main()
