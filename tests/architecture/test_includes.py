"""C++ includes point the way that docs/architecture.md gives, and each rule can be broken."""

import posixpath
import re

import pytest

from phi_codegen.spec import default_yaml_dir, load_specs

CORE_HEADERS = "contexts/include/phi/core"
GENERATED, ONEDNN, CUDA, PYTHON = "generated headers", "oneDNN", "CUDA", "Python"
PADDLE, TABLES, FORMULAS = "Paddle", "generated tables", "phi_kernels/simd/formulas"

CORE = {CORE_HEADERS}
INFERMETA = {*CORE, GENERATED, TABLES, "phi_kernels/infermeta/include"}
IMPL = {*INFERMETA, "phi_kernels/impl", "phi_kernels/simd"}
TUNED = {*IMPL, ONEDNN, "phi_kernels/onednn"}
BINDINGS = {*CORE, GENERATED, PYTHON, "phi_kernels/bindings"}

# What a file may include beside its own folder and the system's headers. The deepest folder counts.
MAY_INCLUDE = {
    CORE_HEADERS: set(),
    "contexts/include/phi/compat": CORE,
    "contexts/src": CORE,
    # Compiled by `build --target paddle`, against the user's Paddle.
    "contexts/paddle": {*CORE, PADDLE},
    "phi_kernels/infermeta": INFERMETA,
    "phi_kernels/infermeta/include": INFERMETA,
    "phi_kernels/impl": IMPL,
    "phi_kernels/cpu": {*INFERMETA, "phi_kernels/impl", FORMULAS},
    "phi_kernels/onednn": TUNED,
    # These are installed, so they can include only what is installed too.
    "phi_kernels/onednn/include": {*INFERMETA, ONEDNN, "contexts/include/phi/compat"},
    # Compiled for each instruction set: see `test_the_loops_reach_nothing_outside_their_folder`.
    "phi_kernels/simd": set(),
    "phi_kernels/cuda": {*IMPL, CUDA},
    "phi_kernels/cuda/kernels": {CUDA, TABLES, FORMULAS},
    "phi_kernels/bindings": BINDINGS,
    "phi_kernels/launch": BINDINGS,
    # Compiled against an installed Paddle, whose names clash with ours.
    "phi_kernels/python/phi_kernels/conformance/device": {PADDLE},
}

# The onednn backend's folders, of which none may include a later one.
ONEDNN_LAYERS = ("phi_kernels/onednn", "phi_kernels/onednn/primitives", "phi_kernels/onednn/tuned")

SEARCH_PATH = (
    "contexts/include",
    "contexts/paddle/include",
    "phi_kernels/infermeta/include",
    "phi_kernels/onednn/include",
    "phi_kernels",
)
OUTSIDE_THE_TREE = {
    GENERATED: r"phi/ops/",
    TABLES: r"phi/tables/",
    ONEDNN: r"oneapi/|dnnl",
    CUDA: r"cuda[_.]|cudnn|cublas|cub/|thrust/|cooperative_groups|mma\.h|nv",
    PADDLE: r"paddle/|glog/",
    PYTHON: r"Python\.h|pybind11/|numpy/",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])(.+?)[">]', re.MULTILINE)
COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|/\*(?s:.*?)\*/')


@pytest.fixture(scope="module")
def sources(checkout):
    """The text of each C++ file, by its path."""
    return {
        path.relative_to(checkout).as_posix(): path.read_text()
        for root in ("contexts", "phi_kernels")
        for path in (checkout / root).rglob("*")
        if path.suffix in (".h", ".cc", ".cu", ".cuh")
    }


def included(sources, file):
    """The path of each of our headers, and the owner of each other one but the system's."""
    for bracket, name in INCLUDE.findall(sources[file]):
        folders = (posixpath.dirname(file), *SEARCH_PATH) if bracket == '"' else SEARCH_PATH
        paths = (posixpath.normpath(f"{folder}/{name}") for folder in folders)
        found = [path for path in paths if path in sources]
        found += [owner for owner, start in OUTSIDE_THE_TREE.items() if re.match(start, name)]
        if found or bracket == '"':
            yield found[0] if found else f"the unknown {name}"


def lies_in(path, folder):
    return f"{path}/".startswith(f"{folder}/")


def onednn_layer(path):
    return max((i for i, folder in enumerate(ONEDNN_LAYERS) if lies_in(path, folder)), default=0)


def wrong_includes(sources):
    for file in sources:
        own = max((folder for folder in MAY_INCLUDE if lies_in(file, folder)), key=len, default="")
        if not own:
            yield f"{file} is in a folder without a rule"
            continue
        for header in included(sources, file):
            is_allowed = any(lies_in(header, folder) for folder in (own, *MAY_INCLUDE[own]))
            if not is_allowed or onednn_layer(header) > onednn_layer(file):
                yield f"{file} includes {header}"


def reached_from_the_loops(sources):
    reached = [file for file in sources if lies_in(file, "phi_kernels/simd/loops")]
    for file in reached:
        if file in sources:
            reached += set(included(sources, file)).difference(reached)
    return {file for file in reached if not lies_in(file, "phi_kernels/simd")}


@pytest.fixture(scope="module")
def operator_words():
    """Each operator's name as a string, and the names of its C++ functions."""
    operators = load_specs(default_yaml_dir()).operators
    return {
        *(f'"{op.name}"' for op in operators),
        *(kernel.function for op in operators for kernel in op.kernels),
        *(op.infer_meta.function for op in operators if op.infer_meta),
    } - {"AddKernel"}  # The registry has a method of that name.


def operators_in_the_core(sources, operator_words):
    code = (COMMENT.sub(r"\1", text) for file, text in sources.items() if lies_in(file, "contexts"))
    return operator_words.intersection(re.findall(r'"\w+"|\w+', "\n".join(code)))


def with_line(sources, file, line):
    return sources | {file: f"{sources.get(file, '')}\n{line}\n"}


def test_every_include_is_allowed(sources):
    assert list(wrong_includes(sources)) == []


def test_the_loops_reach_nothing_outside_their_folder(sources):
    """Or the linker could keep the AVX-512 copy of a shared inline function for every CPU."""
    assert reached_from_the_loops(sources) == set()
    planted = with_line(sources, "phi_kernels/simd/loops.h", '#include "phi/core/place.h"')
    assert f"{CORE_HEADERS}/place.h" in reached_from_the_loops(planted)


def test_the_core_names_no_operator(sources, operator_words):
    assert operators_in_the_core(sources, operator_words) == set()
    line = 'if (name == "pool2d") SoftmaxKernel();  // Not "relu".'
    planted = with_line(sources, "contexts/src/new.cc", line)
    assert operators_in_the_core(planted, operator_words) == {'"pool2d"', "SoftmaxKernel"}


@pytest.mark.parametrize(
    ("folder", "include"),
    [
        (CORE_HEADERS, "<oneapi/dnnl/dnnl.hpp>"),
        (CORE_HEADERS, "<cuda_runtime_api.h>"),
        (CORE_HEADERS, "<Python.h>"),
        (CORE_HEADERS, '"paddle/phi/core/dense_tensor.h"'),
        (CORE_HEADERS, '"phi/compat/paddle.h"'),
        ("contexts/include/phi/compat", '"phi/onednn/onednn_context.h"'),
        ("contexts/src", '"phi/ops/softmax.h"'),
        ("contexts/src", "<phi/infermeta/shapes.h>"),
        ("contexts/src", '"not_to_be_found.h"'),
        ("phi_kernels/infermeta", '"impl/blocks/blocks.h"'),
        ("phi_kernels/impl", '"cpu/wide.h"'),
        ("phi_kernels/cpu", '"../onednn/backend.h"'),
        ("phi_kernels/cpu", '"simd/loops.h"'),
        ("phi_kernels/onednn", '"cpu/wide.h"'),
        ("phi_kernels/onednn", '"primitives/sgemm.h"'),
        ("phi_kernels/onednn/primitives", '"onednn/tuned/convolve.h"'),
        ("phi_kernels/onednn", "<pybind11/pybind11.h>"),
        ("phi_kernels/onednn/include/phi/onednn", '"impl/blocks/blocks.h"'),
        ("phi_kernels/simd", '"onednn/backend.h"'),
        ("phi_kernels/simd", '"phi/tables/activations.h"'),
        ("phi_kernels/cuda/native", '"phi/onednn/layout.h"'),
        ("phi_kernels/cuda/kernels", '"phi/core/place.h"'),
        ("phi_kernels/bindings", '"launch/arena.h"'),
        ("phi_kernels/launch", '"cpu/wide.h"'),
        ("phi_kernels/new_backend", "<vector>"),
    ],
)
def test_a_wrong_include_is_found(sources, folder, include):
    planted = with_line(dict.fromkeys(sources, ""), f"{folder}/new.h", f"#include {include}")
    (finding,) = wrong_includes(planted)
    assert finding.startswith(f"{folder}/new.h ")
