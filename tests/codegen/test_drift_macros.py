"""`check` on kernels whose parameters or registration come from macros."""

import pytest

X = "const phi::DenseTensor& x"
REST = "bool bias_after_scale, phi::DenseTensor* out"
# The type of `bias` is @, which is float in a right kernel.
PARAMS = f"{X}, const phi::Scalar& scale, @ bias, {REST}"
OLD_PARAMS = f"{X}, float scale, {REST}"


def function(params, name="Scale", context="const Context& dev_ctx, "):
    return f"template <typename T, typename Context> void {name}({context}{params}) {{}}"


def register(function="Scale", kernel="scale", macro="PD_REGISTER_PLUGIN_KERNEL"):
    return f"{macro}({kernel}, npu, ALL_LAYOUT, {function}, float) {{}}"


def kernel(params, **head):
    return f"{function(params, **head)}\n{register()}"


def either(first, second):
    return f"#if PADDLE_VERSION > 2\n#define {first}\n#else\n#define {second}\n#endif"


# The macros, and the source that uses them.
USES = {
    "all parameters": (f"#define PARAMS {PARAMS}", kernel("PARAMS")),
    "named like a kernel's": (f"#define KERNEL_ARGS {PARAMS}", kernel("KERNEL_ARGS")),
    "some parameters": (
        "#define ATTRS(real) const phi::Scalar& scale, real bias",
        kernel(f"{X}, ATTRS(@), {REST}"),
    ),
    "the context too": (
        f"#define INPUTS const Context& c, {X}",
        kernel(PARAMS.replace(X, "INPUTS"), context=""),
    ),
    "a type": ("#define REAL @", kernel(PARAMS.replace("@", "REAL"))),
    "a tensor's type": (
        "#define IN(type) const type&",
        kernel(PARAMS.replace(X, "IN(phi::DenseTensor) input")),
    ),
    "nothing": ("#define MORE_PARAMS", kernel(f"{PARAMS} MORE_PARAMS")),
    "an attribute": (
        "#define SPARE __attribute__((aligned(8)))",
        kernel(PARAMS.replace("@ bias", "@ bias SPARE")),
    ),
    "no further arguments": (
        f"#define PARAMS(...) {PARAMS}, ##__VA_ARGS__",
        kernel("PARAMS()"),
    ),
    "further arguments": (
        f"#define PARAMS(...) {X}, ##__VA_ARGS__",
        kernel(f"PARAMS({PARAMS.removeprefix(f'{X},')})"),
    ),
    "__VA_OPT__": (
        "#define THEN(...) __VA_OPT__(,) __VA_ARGS__",
        kernel(f"{X} THEN({PARAMS.removeprefix(f'{X},')}) THEN()"),
    ),
    "the first of two definitions": (
        either(f"PARAMS {PARAMS}", f"PARAMS {OLD_PARAMS}"),
        kernel("PARAMS"),
    ),
    "the second of two definitions": (
        either(f"PARAMS {OLD_PARAMS}", f"PARAMS {PARAMS}"),
        kernel("PARAMS"),
    ),
    "two choices": (
        either("REAL @", "REAL int") + "\n" + either("MORE , int axis", "MORE"),
        kernel(PARAMS.replace("@", "REAL") + " MORE"),
    ),
    "a default that is not taken": (
        "#define REAL @",
        "#ifndef REAL\n#define REAL int\n#endif\n" + kernel(PARAMS.replace("@", "REAL")),
    ),
    "a definition that was replaced": (
        "#define REAL float",
        "#undef REAL\n#define REAL @\n" + kernel(PARAMS.replace("@", "REAL")),
    ),
    "the function": (
        f"#define DEFINE_OP(name) {function(PARAMS, 'name')}",
        f"void Scale(int) {{}}\nDEFINE_OP(Scale)\n{register()}",
    ),
    "the function's head": (
        f"#define HEAD(name) {function(PARAMS, 'name').removesuffix('{}')}",
        f"void Scale(int) {{}}\nHEAD(Scale) {{ Run(); }}\n{register()}",
    ),
    "one of two functions": (
        either(f"DEFINE_OP {function(PARAMS)}", f"DEFINE_OP {function(OLD_PARAMS)}"),
        f"DEFINE_OP\n{register()}",
    ),
    "the function's name": (
        "#define NAMED(op) op##ale",
        f"{function(PARAMS)}\n{register('NAMED(Sc)')}",
    ),
    "one of two names": (
        either("CHOSEN Scale", "CHOSEN Old"),
        f"{function(PARAMS)}\n{function(OLD_PARAMS, 'Old')}\n{register('CHOSEN')}",
    ),
    "two registrations": (
        f"#define REGISTER_BOTH {register('Right')} {register()}",
        f"{function(PARAMS)}\n{function(PARAMS.replace('@', 'float'), 'Right')}\nREGISTER_BOTH",
    ),
    "the operator's name": ("#define OP scale", f"{function(PARAMS)}\n{register(kernel='OP')}"),
    "a namespace's name": (
        "#define VENDOR mine",
        f"namespace VENDOR {{ {function(PARAMS)} }}\nnamespace old {{ {function(OLD_PARAMS)} }}\n"
        + register("VENDOR::Scale"),
    ),
    "a namespace": (
        "#define OPEN namespace mine {\n#define CLOSE }",
        f"OPEN\n{function(PARAMS)}\nCLOSE\n{function(OLD_PARAMS)}\n{register('mine::Scale')}",
    ),
    "another name for the registration": (
        "#define ENROL PD_REGISTER_PLUGIN_KERNEL",
        f"{function(PARAMS)}\n{register(macro='ENROL')}",
    ),
    "a pasted macro name": (
        f"#define JOIN(a, b) a##b\n#define SCALE_PARAMS(real) {PARAMS.replace('@', 'real')}",
        kernel("JOIN(SCALE, _PARAMS)(@)"),
    ),
}


@pytest.fixture
def check(phi_kernels_command, small_specs, write_tree):
    def run(files, *words):
        folder = write_tree("backend", files)
        done = phi_kernels_command("check", "--yaml", small_specs, folder, "--json", *words)
        return [f"{found['severity']} {found['code']}" for found in done.json]

    return run


@pytest.mark.parametrize(
    ("real", "expected"), [("float", []), ("double", ["error parameter-retyped"])]
)
@pytest.mark.parametrize("in_a_header", [False, True])
@pytest.mark.parametrize("use", USES)
def test_macros_are_seen_through(check, use, in_a_header, real, expected):
    macros, source = (text.replace("@", real) for text in USES[use])
    if in_a_header:
        files = {"macros.h": macros, "scale.cc": f'#include "macros.h"\n{source}'}
    else:
        files = {"scale.cc": f"{macros}\n{source}"}
    assert check(files) == expected


@pytest.mark.parametrize(
    "source",
    [
        kernel("PARAMS"),
        kernel("scale_params"),
        kernel(f"{X}, ATTRS(float), {REST}"),
        kernel(f"{X}, ATTRS(float, int), {REST}"),
        kernel(f"{X}, ATTRS(), {REST}"),
        kernel(f"{X}, const phi::Scalar& scale, float bias, bool after, OUTPUTS(a, b), MORE"),
        kernel(f"{X}, const phi::Scalar& scale, float bias, bool after, OUTPUT(out)"),
        kernel(f"INPUTS, const phi::Scalar& scale, float bias, {REST}", context=""),
        kernel("ALL_PARAMS", context=""),
    ],
    ids=range(9),
)
def test_a_macro_that_is_not_found_is_a_warning_and_is_not_rewritten(check, tmp_path, source):
    assert check({"scale.cc": source}, "--fix") == [
        "warning unread-source",
        "error nothing-checked",
    ]
    assert (tmp_path / "backend/scale.cc").read_text() == source


def test_the_variants_of_a_registration_count_once(phi_kernels_command, small_specs, write_tree):
    macros = either("TYPES float, int", "TYPES float, double")
    source = f"{macros}\n{kernel(PARAMS)}".replace("float) {}", "TYPES) {}").replace("@", "float")
    run = phi_kernels_command("check", "--yaml", small_specs, write_tree("src", {"a.cc": source}))
    assert "scale npu agrees float32 float64 int32" in " ".join(run.out.split())


def test_a_headers_unused_does_not_stand_in_the_way_of_a_fix(check, tmp_path):
    source = '#include "macros.h"\n' + kernel(PARAMS.replace("@ bias", "@ bias UNUSED"))
    header = "#define UNUSED __attribute__((unused))"
    check({"macros.h": header, "scale.cc": source.replace("@", "double")}, "--fix")
    assert (tmp_path / "backend/scale.cc").read_text() == source.replace("@", "float")
