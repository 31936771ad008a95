"""With compile commands, `migrated` means that the compiler took the result."""

import json

import pytest

# Just enough of both frameworks for a registration to instantiate its kernel.
FLUID = """
    #pragma once
    #include "paddle/phi/core/kernel_registry.h"
    namespace paddle::framework {
    struct ExecutionContext {
      template <typename T> const T* Input(const char*) const;
      template <typename T> T Attr(const char*) const;
      template <typename T> const T& device_context() const;
    };
    template <typename T> struct OpKernel { virtual void Compute(const ExecutionContext&) const; };
    }
    template <typename... Kernels> int Register() { (new Kernels, ...); return 0; }
    #define REGISTER_OP_KERNEL(op, library, place, ...) int old_##op = Register<__VA_ARGS__>()
    #define REGISTER_OP_CUDA_KERNEL(...)
"""
PHI = """
    #pragma once
    namespace phi {
    struct DenseTensor {};
    struct CPUContext { template <typename T> T* Alloc() const; };
    namespace dtype { struct bfloat16; }
    }
    namespace paddle::platform { using phi::dtype::bfloat16; }
    #define PD_REGISTER_KERNEL(name, backend, layout, function, dtype, ...) \\
      auto* new_##name##backend = &function<dtype, phi::backend##Context>; void Set##name##backend()
"""
# An attribute was a value, and a parameter is a variable.
BREAKS = 'Consume(ctx.Attr<float>("limit"));'
CONSUME = "void Consume(float&&);"
SECOND = """
namespace paddle::operators {
template <typename T>
struct Ramp : framework::OpKernel<T> {
  void Compute(const framework::ExecutionContext& ctx) const { ctx.Input<phi::DenseTensor>("X"); }
};
}
"""


@pytest.fixture
def check(project):
    include = project.sources.parent
    for name, text in {
        "paddle/fluid/framework/op_registry.h": FLUID,
        "paddle/phi/core/kernel_registry.h": PHI,
        "vendor.h": "",
    }.items():
        (include / name).parent.mkdir(parents=True, exist_ok=True)
        (include / name).write_text(text)

    def run(*options, flags="", files=("old.cc",)):
        command = f"c++ -std=c++17 {flags} -I.. -o unwritten.o -c"
        entries = [{"directory": "src", "file": f, "command": f"{command} {f}"} for f in files]
        (include / "compile_commands.json").write_text(json.dumps(entries))
        return project.migrate("--compile-commands", include, *options)

    return run


def append(path, text):
    path.write_text(path.read_text() + text)


def verdicts(run):
    return {(row["op"], row["backend"]): (row["status"], row["compiled"]) for row in run.rows}


def test_only_the_kernel_at_fault_is_left(project, check):
    path = project.kernel(BREAKS, before=CONSUME, ops=["clamp"], library="CPU")
    append(path, SECOND + "REGISTER_OP_KERNEL(ramp, CPU, Place, ops::Ramp<float>);\n")
    run = check("--json", "--write")
    assert verdicts(run) == {
        ("clamp", "CPU"): ("partial", False),
        ("ramp", "CPU"): ("migrated", True),
    }
    assert "the result does not compile" in run.rows[0]["todo"][0]
    assert "float&&" in run.rows[0]["todo"][0] and run.status == 1
    assert (
        "REGISTER_OP_KERNEL(clamp" in project.text() and "PD_REGISTER_KERNEL(ramp" in project.text()
    )
    assert list(project.snapshot()) == ["old.cc"]


def test_a_file_that_was_broken_before(project, check):
    project.kernel("Missing();", ops=["ramp"], library="CPU")
    assert "old.cc does not compile as it is" in check("--json").row["todo"][0]


def test_a_member_template_of_the_context(project, check):
    body = """
        auto& device = ctx.device_context<phi::CPUContext>();
        const auto* same = &device;
        device.Alloc<T>();
        same->Alloc<float>();
    """
    project.kernel(body, ops=["ramp"], library="CPU")
    assert verdicts(check("--json")) == {("ramp", "CPU"): ("migrated", True)}


def test_what_the_preprocessor_hides_is_not_called_compiled(project, check):
    path = project.kernel("", ops=[])
    append(
        path, "#ifdef ON\nREGISTER_OP_KERNEL(ramp, CPU, Place, ops::OldKernel<float>);\n#endif\n"
    )
    append(path, "REGISTER_OP_CUDA_KERNEL(ramp, ops::OldKernel<float>);\n")
    assert verdicts(check("--json", flags="-DON")) == {
        ("ramp", "CPU"): ("migrated", True),
        ("ramp", "GPU"): ("migrated", False),
    }
    assert not any(row["compiled"] for row in check("--json").rows)


def test_the_report_says_what_was_not_compiled(project, check):
    project.kernel("", ops=["ramp"], library="CPU")
    project.kernel("", ops=["clamp"], library="CPU", name="other.cc")
    project.kernel("", ops=["unheard_of"], library="CPU", name="third.cc")
    assert "nothing was compiled" in project.migrate().err
    report = " ".join(check().err.split())
    assert "classes migrated partial skipped compiled done CPU 3 2 0 1 1 66%" in report
    assert "no command compiles 1 migrated kernel" in report


@pytest.mark.parametrize(
    "text",
    ["", "{}", "[1]", '[{"file": "a.cc"}]', '[{"directory": "", "file": "", "command": ""}]'],
)
def test_a_bad_database(project, text):
    project.kernel("")
    (database := project.specs / "commands.json").write_text(text)
    before, run = project.snapshot(), project.migrate("--compile-commands", database, "--write")
    assert (run.status, project.snapshot()) == (2, before)
    assert "commands.json is not a compilation database" in run.err
