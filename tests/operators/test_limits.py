"""Each limit in docs/limits.md admits its last value, and refuses the next one under caps."""

import re

import pytest

pytestmark = pytest.mark.unsanitized  # AddressSanitizer cannot live under RLIMIT_AS.

CAPS = """
import resource
with open("/proc/self/statm") as statm:
    cap = int(statm.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""
HELPERS = """
import functools, numpy as np, phi_kernels as phi, phi_kernels.registry
phi.set_num_threads(1)
def wide(*shape, dtype="f"):
    return np.broadcast_to(np.zeros((), dtype), shape)
def nest(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 1.0)
infer = phi_kernels.registry.infer_meta
"""
INT = 2**31 - 1
# A call for n, the last n that is admitted, and what the error says. `infer` stands for a call
# that would take long or fill memory at that n.
OF_CALLS = {
    "axes of an input, or depth of a list": [
        ("phi.relu(wide(*[1] * n))", 9, "at most 9"),
        ("phi.relu(nest(n))", 9, "at most 9"),
    ],
    "axes of a result": [
        ("phi.unsqueeze(wide(), [0] * n)", 9, "at most 9 axes"),
        ("phi.full([1] * n, 0)", 9, "at most 9"),
    ],
    "axes in `shuffle_channel`": [("phi.shuffle_channel(wide(*[1] * n), 1)", 8, "2 to 8 axes")],
    "elements of an input": [("phi.relu(wide(0, n))", 2**56, r"relu: x .* 2\^56")],
    "elements of a result": [
        ("phi.full([0, n], 1)", 2**56, r"2\^56"),
        ("phi.full([2**n], 1) if n < 21 else phi.full([2**31], 1)", 20, "memory|allocate"),
    ],
    "a spatial size in a convolution or a pool": [
        ("phi.conv2d(wide(0, 1, 1, n), wide(1, 1, 1, 1))", INT, str(INT)),
        ("phi.pool2d(wide(0, 1, 1, n), 1)", INT, str(INT)),
    ],
    "a window, stride, dilation or padding there": [
        ("phi.pool2d(wide(1, 1, 1, 1), n, 1, 0, padding_algorithm='SAME')", INT, str(INT)),
        *(
            (f"phi.conv1d(wide(0, 1, 1), wide(1, 1, 1), {name}=n)", INT, str(INT))
            for name in ("strides", "dilations", "paddings")
        ),
    ],
    "a size that `shape` returns": [("phi.shape(wide(0, n))", INT, "int32")],
    "an axis of `argmax` or `argmin` with int32 indices": [
        (f"phi.{op}(wide(0, n), 1, dtype='int32')", INT, "int32") for op in ("argmax", "argmin")
    ],
    "parts of `split_with_num`": [("infer('split_with_num', wide(0), n, 0)", 2**20, "1048576")],
    "a width in `pad3d`": [
        ("phi.pad3d(wide(0, 1, 1, 1, 1), [n, -1, 0, 0, 0, 0])", 2**56, r"up to 2\^56")
    ],
    "keys of a sparse push": [
        (
            "infer('sparse_sgd', wide(2**40 - 1, 1), wide(n, dtype=int), wide(n, 1), 0.1)",
            2**23 - 1,
            "too many",
        )
    ],
    "an `int` attribute": [
        ("phi.tril(wide(2, 2), n)", INT, str(INT)),
        ("phi.tril(wide(2, 2), -n)", INT + 1, str(-INT - 1)),
    ],
    "an `int64_t`, `IntArray` or whole `Scalar` attribute": [
        ("phi.roll(wide(3), [n], [0])", 2**63 - 1, str(2**63 - 1)),
        ("phi.roll(wide(3), [-n], [0])", 2**63, str(-(2**63))),
        ("phi.full([1], n, 'int64')", 2**63 - 1, str(2**63 - 1)),
    ],
    "a finite `float` attribute": [
        ("phi.legacy_matmul(wide(1), wide(1), alpha=10.0**n)", 38, r"3\.4")
    ],
    "a fill value for an integer dtype": [("phi.full([1], n, 'uint8')", 255, "uint8 can hold")],
    "values in a list attribute": [("phi.squeeze(wide(1), [0] * n)", 2**20, "at most 1048576")],
    "kernel threads": [("phi.set_num_threads(n)", 1024, "1024")],
}

ALIASES = "".join(f"- &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20))
KERNEL = (
    "void CopyKernel(M0) {}\nM0\nPD_REGISTER_KERNEL(copy, CPU, ALL_LAYOUT, CopyKernel, M0) {}\n"
)


def macros(count, uses):
    return "".join(f"#define M{i}{f' M{i + 1}' * uses}\n" for i in range(count)) + KERNEL


# A file's name, what makes its text, and what the command says.
OF_FILES = {
    "a spec file": [("ops.yaml", lambda: "#" * (32 << 20) + "\n", "limit of 32 MiB")],
    "nesting in a spec": [("ops.yaml", lambda: "[" * 10**6, "limit of 32 levels")],
    "one value in a spec": [("ops.yaml", lambda: "- " + "x" * 65_537, "limit of 65,536")],
    "what a spec's aliases expand to": [
        ("ops.yaml", lambda: "- &a0 x\n" + ALIASES, "limit of 4,000,000")
    ],
    "macros in a C++ file": [
        ("copy.cc", lambda: macros(1000, 1), "limit of 64 levels"),
        ("copy.cc", lambda: macros(40, 2), "4,000,000 bytes"),
    ],
}


@pytest.mark.parametrize("limit", OF_CALLS)
def test_a_limit_of_calls(run_python, limit):
    script = f"""
        import re
        for call, n, message in {OF_CALLS[limit]!r}:
            eval(call)
            n += 1
            try:
                eval(call)
            except phi.Error as error:
                assert re.search(message, str(error)), error
            else:
                raise AssertionError(call)
            assert phi.relu([-1.0, 2.0]).tolist() == [0, 2]
        """
    run_python(script, prelude=HELPERS + CAPS)


def test_an_impossible_resize_is_refused_for_its_result_before_any_table_is_built(run_python):
    script = """
        try:
            phi.resize(wide(2, 2), [2**22, 2**30])
        except MemoryError as error:
            print(error)
        """
    assert str(4 * 2**52) in run_python(script, prelude=HELPERS + CAPS)


@pytest.mark.parametrize("limit", OF_FILES)
def test_a_limit_of_files(run_python, tmp_path, limit):
    for name, text, message in OF_FILES[limit]:
        (tmp_path / name).write_text(text())
        checked = ["--yaml", tmp_path] if name == "ops.yaml" else ["--strict", tmp_path / name]
        script = "sys.stderr = sys.stdout\nassert main(['check', *sys.argv[1:]]) != 0"
        prelude = "import sys\nfrom phi_kernels_cli import main\n" + CAPS
        assert message in run_python(script, *checked, prelude=prelude)


def test_every_stated_limit_has_a_test(checkout):
    page = (checkout / "docs/limits.md").read_text()
    tables = re.findall(r"^\| what \| limit \|\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    stated = [row.split("|")[1].strip() for table in tables for row in table.splitlines()]
    assert stated == [*OF_CALLS, *OF_FILES]
