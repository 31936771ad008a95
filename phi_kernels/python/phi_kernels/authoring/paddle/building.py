"""`build --target paddle`: from a plug-in's folder to build/paddle."""

from __future__ import annotations

import fcntl
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.commands.options import report_spec_problems
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.output import write_output
from phi_codegen.spec import load_specs
from phi_codegen.spec.layout import find_spec_dir
from phi_codegen.targets import cpp_string, custom_ops
from phi_codegen.targets.custom_ops.selection import Selection
from phi_codegen.targets.custom_ops.survey import Survey, survey
from phi_codegen.targets.paddle.includes import IncludeConditions
from phi_kernels.authoring.compiler import CompileError, Compiler
from phi_kernels.authoring.paddle import headers, schemas, sources
from phi_kernels.authoring.paddle.installation import Paddle, find_eigen
from phi_kernels.paddle_build import PaddleBuild
from phi_kernels.plugin_folder import PluginFolder
from phi_kernels.plugins import compile_flags

_HOST_SUFFIXES = (".cc", ".cpp", ".cxx")
_HEADER_SUFFIXES = (".h", ".hpp")
_EIGEN = "paddle/phi/kernels/funcs/eigen/common.h"
# What comes before each kind of source. The runtime's does not change with the specs.
_PRELUDES = {
    "runtime": '#include "phi/paddle/prelude.h"\n',
    "plain": '#include "phi/plugin/operators.h"\n',
    "eigen": f'#include "phi/plugin/operators.h"\n#include "{_EIGEN}"\n',
}
# Everything else is bound inside the library, so that a kernel or an InferMeta function cannot be
# swapped for Paddle's of the same name.
_EXPORTS = "{ global: phi_plan_*; phi_dtypes_*; phi_forbid_fallback; local: *; };\n"


def build_for_paddle(folder: PluginFolder, shown: Path, *, only_check: bool = False) -> int:
    """Returns the exit status. `shown` is the folder as the user named it."""
    start = time.perf_counter()
    paddle, inputs, builtin = Paddle.installed(), folder.inputs(), load_specs()
    _require_compiler()
    specs = (
        load_specs(folder.root, inherited=builtin.extras) if find_spec_dir(folder.root) else None
    )
    if specs and (status := report_spec_problems(specs)):
        return status
    own_sources = [folder.root / name for name in inputs if name.endswith(_HOST_SUFFIXES)]
    own_headers = [folder.root / name for name in inputs if name.endswith(_HEADER_SUFFIXES)]
    found = survey([*own_sources, *own_headers])
    headers.check_includes(found)
    selection = Selection(folder.name, specs, builtin, found, paddle.infer_meta_headers())
    uses_geometry = any(name.startswith("phi/infermeta/") for name in found.includes)
    infer_meta = sources.infer_meta_files(
        selection.needed_infer_meta
        | (found.words - set(found.functions) if uses_geometry else set())
    )
    generated = custom_ops.render(
        selection, paddle.version, sources.operators_included_by(infer_meta)
    )
    if generated.warnings:
        print_diagnostics(generated.warnings, sys.stderr)
        return EXIT_FINDINGS
    if not selection.offered:
        raise CommandError(f"{shown} holds no ops.yaml, and no C++ file that registers a kernel")

    build = PaddleBuild(folder)
    files = dict(generated.files)
    module = files.pop("module.py")
    wrapped = [*found.includes, *selection.paddles_infer_meta.values(), _EIGEN]
    files |= headers.stand_ins(paddle, wrapped)
    files |= {f"preludes/{name}.h": text for name, text in _PRELUDES.items()}
    files["exports.map"] = _EXPORTS
    files["runtime.cc"] = _including(sources.runtime_files(bool(selection.built_in)))
    files["infer_meta.cc"] = _including(infer_meta)
    if specs:
        entries = schemas.render(specs, builtin, set(dir(phi)))
        files |= {f"schemas/{name}": text for name, text in entries.items()}
    support = [
        build.parts / name for name in ("runtime.cc", "infer_meta.cc")[: 1 + bool(infer_meta)]
    ]
    every = [*support, build.parts / "custom_ops.cc", *own_sources]
    compiler = _compiler(folder, build.parts, paddle, found, every, only_check=only_check)
    exports = f"--version-script={build.parts / 'exports.map'}"
    linking = ["-fopenmp", "-Wl,--gc-sections", "-Xlinker", exports]
    for name in inputs:
        if name.endswith(".cu"):
            print(f"note: {name} is left out; the build for Paddle is for the CPU", file=sys.stderr)

    build.shipped.mkdir(parents=True, exist_ok=True)
    with (folder.build / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_output(build.parts, "paddle-parts", files)
        try:
            if only_check:
                return _print_check(compiler.check(own_sources, support), folder)
            compiler.build(every, build.library, linking)
            _build_schemas(build, "schemas/tables.cc" in files)
        except CompileError as error:
            progress.show("")
            print(f"{error}{shown}: the build failed", file=sys.stderr)
            return EXIT_FINDINGS
        runtime = Path(__file__).with_name("runtime.py").read_text()
        shipped = {build.module.name: module, f"{folder.name}_runtime.py": runtime}
        write_output(build.shipped, "paddle", shipped)
        build.write_record(inputs)
    print(*compiler.warnings, sep="", end="", file=sys.stderr)
    print(
        f"{shown / build.module.relative_to(folder.root)}: "
        f"{count_of(len(compiler.compiled), 'file')} compiled for Paddle {paddle.version} "
        f"in {time.perf_counter() - start:.1f} s"
    )
    return EXIT_FINE


def _print_check(outputs: dict[Path, str], folder: PluginFolder) -> int:
    named = {path.relative_to(folder.root).as_posix(): text for path, text in outputs.items()}
    print(json.dumps(named, indent=2))
    return EXIT_FINDINGS if any(outputs.values()) else EXIT_FINE


def _require_compiler() -> None:
    driver = shlex.split(os.environ.get("CXX") or "g++")[0]
    if not shutil.which(driver):
        raise CommandError(f"there is no compiler {driver!r}; install g++ 12 or later, or set CXX")


def _including(files: Iterable[Path]) -> str:
    """They are compiled as one file, since Paddle's headers take seconds to read."""
    return "".join(f'#include "{path.relative_to(sources.SUPPORT)}"\n' for path in files)


def _compiler(
    folder: PluginFolder,
    parts: Path,
    paddle: Paddle,
    found: Survey,
    files: Sequence[Path],
    *,
    only_check: bool,
) -> Compiler:
    conditions = IncludeConditions(paddle.include)

    def needs_eigen(includes: Collection[str]) -> bool:
        lacking = (
            text for name in includes if name.startswith("paddle/") for text in conditions.of(name)
        )
        return "Eigen/" in " ".join([*includes, *lacking])

    # A macro such as EIGEN_USE_THREADS must come before Eigen.
    is_plain_eigen = not any(word.startswith("EIGEN_") for word in found.words)
    with_eigen = {
        file
        for file in files
        if is_plain_eigen and parts not in file.parents and needs_eigen(survey([file]).includes)
    }
    preludes = {
        file: parts / f"preludes/{'eigen' if file in with_eigen else 'plain'}.h" for file in files
    }
    preludes[parts / "runtime.cc"] = parts / "preludes/runtime.h"
    system = [parts / "wrapped", parts / "extended", paddle.include, sources.SUPPORT / "stand_ins"]
    if needs_eigen(found.includes):
        system.append(find_eigen())
    includes: Sequence[Path] = [
        parts / "include",
        sources.SUPPORT / "include",
        sources.INSTALLED_HEADERS,
        folder.root,
        sources.SUPPORT,
    ]
    flags = [
        *(
            "-std=c++20",
            "-O0" if only_check else "-O2",
            "-fPIC",
            "-shared",
            "-fopenmp",
            "-ffunction-sections",
        ),
        *("-fvisibility-inlines-hidden", "-DPADDLE_USE_OPENBLAS", "-DPADDLE_NO_PYTHON"),
        f"-DPHI_BLAS_LIBRARY={cpp_string(paddle.blas_library())}",
        # Changes in system headers go unseen, so this makes the command change.
        f"-DPHI_BUILT_FOR={paddle.version}-{sources.members_digest()}",
        *(f"-isystem{path}" for path in system),
        *(f"-L{paddle.libs}", "-lphi_core", "-lcommon"),
    ]
    if any(name.startswith(("paddle/extension.h", "paddle/fluid/")) for name in found.includes):
        flags += [f"-L{paddle.include.parent / 'base'}", "-lpaddle"]
    objects = parts / ("checked" if only_check else "objects")
    return Compiler(objects, includes, onednn=False, flags=flags, preludes=preludes)


def _build_schemas(build: PaddleBuild, has_any: bool) -> None:
    folder = build.parts / "schemas"
    if has_any:
        flags = [*compile_flags(), "-O0"]
        compiler = Compiler(folder / "objects", [folder / "include"], onednn=False, flags=flags)
        compiler.build([folder / "tables.cc"], build.schemas)
    else:
        build.schemas.unlink(missing_ok=True)
