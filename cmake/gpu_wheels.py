"""Downloads the wheels that benchmarks/run_on_gpu.sh needs and the GPU's machine lacks."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

# A machine with nvcc and PyTorch has these, and they outweigh all the rest.
USUALLY_THERE = ["cmake", "ninja", "numpy"]


def installed(lines: Iterable[str]) -> dict[str, str]:
    """Versions by name, from `pip freeze`. A name alone stands for any version, and gives ""."""
    pairs = (line.strip().partition("==") for line in lines)
    return {canonicalize_name(name.split(" @ ")[0]): version for name, _, version in pairs}


def missing(requirements: Iterable[str], there: dict[str, str]) -> list[Requirement]:
    def is_met(requirement: Requirement) -> bool:
        version = there.get(canonicalize_name(requirement.name))
        if not version:
            return version == ""
        return requirement.specifier.contains(version, prereleases=True)

    return [each for each in map(Requirement, requirements) if not is_met(each)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", type=argparse.FileType())
    parser.add_argument("folder", type=Path, help="its wheels are replaced")
    parser.add_argument("--python", help="that machine's version, such as 3.12")
    parser.add_argument("--has", type=argparse.FileType(), help="what `pip freeze` prints there")
    args = parser.parse_args()
    there = installed(args.has or USUALLY_THERE)
    wanted = missing(args.requirements.read().splitlines(), there)
    unwanted = there.keys() - {canonicalize_name(each.name) for each in wanted}
    with tempfile.TemporaryDirectory() as downloads:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        command += [f"--dest={downloads}", *[f"--python-version={args.python}"] * bool(args.python)]
        if wanted and subprocess.call([*command, *map(str, wanted)]):
            sys.exit("pip could not download the wheels")
        args.folder.mkdir(parents=True, exist_ok=True)
        for wheel in args.folder.glob("*.whl"):
            wheel.unlink()
        for wheel in Path(downloads).glob("*.whl"):
            if parse_wheel_filename(wheel.name)[0] not in unwanted:
                shutil.move(wheel, args.folder)
    sizes = [wheel.stat().st_size for wheel in args.folder.glob("*.whl")]
    print(f"{args.folder} has {len(sizes)} wheels, of {sum(sizes) / 2**20:.1f} MiB in all.")


if __name__ == "__main__":
    main()
