"""Makes a copy of oneDNN that no other copy in a process can be mistaken for.

Paddle bundles oneDNN under the usual names, so whichever of us loaded first would serve both. Our
copy has its own SONAME and its own symbol names, and its headers ask the compiler for those names.
It also starts its threads through contexts/src/team.cc.

usage: private_onednn.py OUT [PREFIX]
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

NOT_INSTALLED = 3
SONAME = "libphi_kernels_dnnl.so"
CXX_RUNTIME = "libstdc++.so.6"
PRIVATE_CXX_RUNTIME = "libphi_kernels_stdcxx.so"
SYMBOL_PREFIX = "phi_kernels_"
CONFIG_HEADER = "include/oneapi/dnnl/dnnl_config.h"
CORE = "libphi_kernels_core.so"
TEAM_CALLS = {
    *("GOMP_parallel", "GOMP_parallel_start", "GOMP_parallel_end", "GOMP_barrier"),
    *("GOMP_loop_static_start", "GOMP_loop_static_next", "GOMP_loop_end_nowait"),
    *("omp_get_thread_num", "omp_get_num_threads", "omp_in_parallel"),
}
NOTICES = ("LICENSE", "THIRD-PARTY-PROGRAMS")


def wheel_prefix() -> Path | None:
    """In an isolated build this is not sys.prefix."""
    try:
        files = metadata.files("onednn-devel-cpu-gomp") or []
    except metadata.PackageNotFoundError:
        return None
    header = next(file for file in files if file.as_posix().endswith(CONFIG_HEADER))
    return Path(header.locate()).resolve().parents[CONFIG_HEADER.count("/")]


def find_library(prefix: Path) -> Path:
    libraries = sorted([*prefix.glob("lib*/libdnnl.so.3"), *prefix.glob("lib/*/libdnnl.so.3")])
    if not libraries or not (prefix / CONFIG_HEADER).is_file():
        sys.exit(f"{prefix} has no lib/libdnnl.so.3 or no {CONFIG_HEADER}")
    config = (prefix / CONFIG_HEADER).read_text()
    if not re.search(r"define DNNL_CPU_RUNTIME\s+DNNL_RUNTIME_OMP", config):
        sys.exit(f"the oneDNN in {prefix} is not built for OpenMP, which thread control needs")
    return libraries[0]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def patch(*arguments: str | Path) -> None:
    output_of(shutil.which("patchelf", path=Path(sys.executable).parent) or "patchelf", *arguments)


def symbols_of(library: Path, which: str) -> list[str]:
    listing = output_of("nm", "--dynamic", which, "--format=just-symbols", library)
    return sorted({name.partition("@")[0] for name in listing.split()})


def add_prefix(symbols: Sequence[str], files: Sequence[Path]) -> None:
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {SYMBOL_PREFIX}{name}\n" for name in symbols)
        renames.flush()
        for file in files:
            patch("--rename-dynamic-symbols", renames.name, file)


def copy_privately(library: Path, copy: Path, wanted: str, users: Sequence[Path] = ()) -> list[str]:
    """Renames the symbols that contain `wanted`, in the copy and in its users, and returns them."""
    shutil.copyfile(library, copy)
    symbols = [name for name in symbols_of(copy, "--defined-only") if wanted in name]
    patch("--set-soname", copy.name, copy)
    add_prefix(symbols, (copy, *users))
    return symbols


def use_our_teams(copy: Path) -> None:
    """All of a team's calls have to come to us, or none."""
    imports = symbols_of(copy, "--undefined-only")
    calls = [name for name in imports if name.startswith(("GOMP_", "omp_", "__kmpc_"))]
    calls = [name for name in calls if name != "omp_get_max_threads"]
    if others := set(calls) - TEAM_CALLS:
        print(f"oneDNN's threads will spin on a busy machine, as it calls {sorted(others)}")
        return
    patch(*(word for name in calls for word in ("--clear-symbol-version", name)), copy)
    add_prefix(calls, [copy])
    patch("--add-needed", CORE, copy)


def load_failure(library: Path) -> str:
    """Why it does not load once this Python's C++ runtime is there, as it is after NumPy."""
    script = f"import ctypes, sys; ctypes.CDLL({CXX_RUNTIME!r}); ctypes.CDLL(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, library], capture_output=True, text=True)
    return done.stderr.strip().rpartition("\n")[2] if done.returncode else ""


def keep_dependencies(library: Path, copy: Path) -> None:
    """A prefix such as conda-forge's has a newer C++ runtime than the system, which it needs."""
    patch("--set-rpath", f"$ORIGIN:{library.parent}", copy)
    runtime = library.with_name(CXX_RUNTIME)
    if load_failure(copy) and runtime.is_file():
        copy_privately(runtime, copy.with_name(PRIVATE_CXX_RUNTIME), "", users=[copy])
        patch("--replace-needed", CXX_RUNTIME, PRIVATE_CXX_RUNTIME, copy)
    if failure := load_failure(copy):
        sys.exit(f"{library} cannot be loaded by this Python: {failure}")


def copy_headers(prefix: Path, package: Path, symbols: list[str]) -> None:
    # With new times, so that what was compiled against another oneDNN is compiled again.
    headers = "include/oneapi/dnnl"
    shutil.copytree(prefix / headers, package / headers, copy_function=shutil.copyfile)
    for forwarder in (prefix / "include").glob("dnnl*.h*"):
        shutil.copyfile(forwarder, package / "include" / forwarder.name)
    pragmas = "".join(
        f"#pragma redefine_extname {name} {SYMBOL_PREFIX}{name}\n"
        for name in symbols
        if name.startswith("dnnl")
    )
    with (package / CONFIG_HEADER).open("a") as config:
        config.write(
            "\n// Added by phi-kernels, whose copy of the library exports these names.\n"
            f"#ifndef PHI_KERNELS_DNNL_NAMES\n#define PHI_KERNELS_DNNL_NAMES\n{pragmas}#endif\n"
        )


def copy_notices(prefix: Path, package: Path) -> None:
    folder = package / "licenses/onednn"
    folder.mkdir(parents=True)
    for name in NOTICES:
        for notice in prefix.glob(f"share/doc/*dnn*/{name}"):
            shutil.copyfile(notice, folder / name)


def main(out: Path, given_prefix: Path | None = None) -> int:
    prefix = given_prefix or wheel_prefix()
    if prefix is None:
        return NOT_INSTALLED
    library = find_library(prefix)
    stamp = out / "made-from.txt"
    source = repr([(file, file.stat().st_mtime_ns) for file in (library, Path(__file__))])
    if stamp.is_file() and stamp.read_text() == source:
        return 0
    shutil.rmtree(out, ignore_errors=True)
    copy = out / "package/lib" / SONAME
    copy.parent.mkdir(parents=True)
    symbols = copy_privately(library, copy, "dnnl")
    if given_prefix:
        keep_dependencies(library, copy)
    else:
        patch("--set-rpath", "$ORIGIN", copy)
    use_our_teams(copy)
    copy_headers(prefix, out / "package", symbols)
    copy_notices(prefix, out / "package")
    stamp.write_text(source)
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
