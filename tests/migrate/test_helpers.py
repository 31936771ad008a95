"""The context is followed into members, helpers and handlers."""

import pytest

HEADER = """
    #pragma once
    struct Vendor {
      static void Run(const framework::ExecutionContext& ctx, int times = 1);
    };
"""
DEFINITION = """
    #include "vendor.h"
    void Vendor::Run(const framework::ExecutionContext& ctx, int times) {
      Launch(ctx.GetPlace(), ctx.Attr<int>("axis") * times);
    }
"""
TWIN = "Run(const phi::DeviceContext& dev_ctx, int axis, int times"


@pytest.fixture
def library(project):
    project.write("vendor.h", HEADER)
    project.write("vendor.cc", DEFINITION)
    project.kernel("Vendor::Run(ctx);")
    return project


def test_declaration_definition_and_call_change_together(library):
    assert "{ Vendor::Run(dev_ctx, axis); }" in library.migrated()
    assert f"static void {TWIN} = 1);" in library.text("vendor.h")
    assert f"{TWIN}) {{ Launch(dev_ctx.GetPlace(), axis * times); }}" in library.text("vendor.cc")
    assert not any(b"ExecutionContext" in data for data in library.snapshot().values())


def test_a_helper_that_legacy_code_needs_stays_until_it_is_migrated_too(library):
    other = library.kernel("Vendor::Run(ctx, 2); ctx.scope();", ops=["blur_grad"], name="other.cc")
    before = other.read_text()
    assert [row["status"] for row in library.migrate("--write", "--json").rows] == [
        "migrated",
        "partial",
    ]
    assert other.read_text() == before
    for name in ("vendor.h", "vendor.cc"):
        assert "Run(const framework::ExecutionContext& ctx" in library.text(name)
        assert TWIN in library.text(name)

    other.write_text(before.replace(" ctx.scope();", ""))
    assert "Vendor::Run(dev_ctx, axis, 2);" in library.migrated("other.cc")
    for name in ("vendor.h", "vendor.cc"):
        assert library.text(name).count("Run(") == 1
        assert TWIN in library.text(name)


def test_a_helper_stays_for_a_neighbour_that_was_not_given(library):
    library.kernel("Vendor::Run(ctx);", ops=["blur_grad"], name="other.cc")
    given = [library.sources / name for name in ("old.cc", "vendor.h", "vendor.cc")]
    assert library.migrate("--write", sources=given).status == 0
    assert "Run(const framework::ExecutionContext& ctx" in library.text("vendor.h")


def test_a_definition_that_was_not_given_is_asked_for(library):
    run = library.migrate("--json", sources=[library.sources / "old.cc"])
    assert run.row["status"] == "partial"
    assert "give its file too" in run.row["todo"][0]


def test_a_header_that_was_not_given_is_never_changed(project):
    header = project.write(
        "vendor.h",
        """
        namespace lib {
        inline int Axis(const ExecutionContext& ctx) { return ctx.Attr<int>("axis"); }
        }
        """,
    )
    before, kernel = header.read_text(), project.kernel("Use(lib::Axis(ctx));")
    assert project.migrate("--write", sources=[kernel]).status == 0
    assert header.read_text() == before
    twin = "inline int Axis(const phi::DeviceContext& dev_ctx, int axis) { return axis; }"
    assert f"namespace lib {{ {twin} }}" in project.text()
    assert "Use(lib::Axis(dev_ctx, axis));" in project.text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Handler<T> h(ctx, n);", "Handler<T> h(dev_ctx, mode, n);"),
        ("Handler<T> h{ctx, 1};", "Handler<T> h{dev_ctx, mode, 1};"),
        ("Use(new Handler<T>(ctx, 1));", "Use(new Handler<T>(dev_ctx, mode, 1));"),
        (
            "std::make_shared<Handler<T>>(ctx, 1);",
            "std::make_shared<Handler<T>>(dev_ctx, mode, 1);",
        ),
        ("Handler<T> h; h.Run(ctx);", "Handler<T> h; h.Run(dev_ctx, &x);"),
        ("Handler<T> h; h(ctx);", "Handler<T> h; h(dev_ctx, out);"),
        ("Handler<T>()(ctx);", "Handler<T>()(dev_ctx, out);"),
    ],
)
def test_ways_to_reach_a_handler(project, old, new):
    handler = """
        template <typename T>
        struct Handler : Base {
          Handler(const ExecutionContext& ctx, int n) : Base(ctx.Attr<std::string>("mode"), n) {}
          void Run(const ExecutionContext& ctx) { Use(ctx.Input<Tensor>("X")); }
          void operator()(const ExecutionContext& ctx) { Use(ctx.Output<Tensor>("Out")); }
        };
        struct Decoy {
          void Run(const ExecutionContext& ctx) { ctx.scope(); }
        };
    """
    project.kernel(old, before=handler)
    assert f"{{ {new} }}" in project.migrated()


def test_members_become_functions_with_the_classes_template_parameters(project):
    members = """
        using Wide = double;
        // Steps along the axis.
        template <int N>
        void Step(const framework::ExecutionContext& c) const {
          Use(Wide(Twice(c.Attr<int>("axis"))));
        }
        static int Twice(int n) { return 2 * n; }
    """
    project.kernel("this->template Step<3>(ctx);", members=members)
    text = project.migrated()
    pieces = [
        "template <typename T> int OldTwice(int n) { return 2 * n; }",
        "// Steps along the axis. template <typename T, int N> void OldStep(",
        "{ using Wide = double; Use(Wide(OldTwice<T>(axis))); }",
        "{ OldStep<T, 3>(dev_ctx, axis); }",
    ]
    assert sorted(pieces, key=text.index) == pieces


def test_one_class_for_two_operators(project):
    body = 'Use(ctx.Input<Tensor>("X"), ctx.HasAttr("limit") ? ctx.Attr<float>("limit") : 1.0f);'
    project.kernel(body, ops=["clamp", "ramp"])
    text = project.migrated()
    assert "float limit) { Use(x, limit); }" in text
    assert "{ OldImpl<T>(dev_ctx, &x, limit); }" in text
    assert "const phi::DenseTensor* x) { Use(x, 1.0f); }" in text
    assert "{ OldImplForRamp<T>(dev_ctx, &x); }" in text


def test_the_class_stays_for_an_operator_that_is_left(project):
    project.kernel('Use(ctx.Input<Tensor>("X"));', ops=["ramp", "unknown"])
    rows = project.migrate("--write", "--json").rows
    assert [(row["op"], row["status"]) for row in rows] == [
        ("ramp", "migrated"),
        ("unknown", "skipped"),
    ]
    assert "class OldKernel" in project.text()
    assert "REGISTER_OP_KERNEL(unknown" in project.text()
    assert "REGISTER_OP_KERNEL(ramp" not in project.text()


HOLDER = """
    struct Tools {{
      explicit Tools(const ExecutionContext& ctx) : ctx_(ctx) {{}}
      void Run() {{ {body} }}
      const ExecutionContext& ctx_;
    }};
"""


def test_a_class_that_holds_the_context_for_its_device(project):
    project.kernel(
        "Tools tools(ctx); tools.Run();", before=HOLDER.format(body="On(ctx_.GetPlace());")
    )
    text = project.migrated()
    assert "explicit ToolsOneDNN(const phi::OneDNNContext& ctx) : ctx_(ctx) {}" in text
    assert "{ On(ctx_.GetPlace()); } const phi::OneDNNContext& ctx_; };" in text
    assert "{ ToolsOneDNN tools(dev_ctx); tools.Run(); }" in text
    assert "ExecutionContext" not in text


@pytest.mark.parametrize(
    ("helper", "reason"),
    [
        (HOLDER.format(body='Use(ctx_.Attr<int>("axis"));'), "stores the context"),
        ("void Tools(const ExecutionContext& ctx) { Tools(ctx); }", "recursively"),
        ("void Tools(const ExecutionContext& ctx) { static int n; ++n; }", "its static n"),
        ("template <class C> void Tools(const C& ctx) {}", "no definition of it"),
        ("void Tools(const ExecutionContext& ctx) { Deeper(ctx); }", "passed to Deeper"),
    ],
)
def test_a_helper_that_cannot_follow(project, helper, reason):
    project.kernel("Tools(ctx);", before=helper)
    assert reason in project.refused()


def test_a_virtual_helper_is_refused(project):
    project.kernel(
        "Tools t; t.Run(ctx);",
        before="struct Tools { virtual void Run(const ExecutionContext&) {} };",
    )
    assert "is virtual" in project.refused()


@pytest.mark.parametrize(
    "specialisation",
    [
        "template <> class OldKernel<Real> : public OpKernel<float> "
        "{ void Compute(const ExecutionContext&) const {} };",
        "template <> void OldKernel<float>::Compute(const ExecutionContext& ctx) const { B(); }",
    ],
)
def test_a_kernel_that_is_specialised_beside_its_registration(project, specialisation):
    project.kernel("A();", ops=[], name="old.h")
    project.write(
        "old.cc",
        f'#include "old.h"\n{specialisation}\nREGISTER_OP_CPU_KERNEL(ramp, OldKernel<float>);',
    )
    assert "is specialised or defined twice" in project.refused()


def test_a_helper_that_is_specialised_beside_the_registration(project):
    general = "template <typename T> void Step(const ExecutionContext& ctx) { A(); }"
    special = (
        'template <> void Step<float>(const ExecutionContext& ctx) { B(ctx.Input<Tensor>("X")); }'
    )
    project.kernel("Step<T>(ctx);", ops=[], before=general, name="old.h")
    project.write(
        "old.cc", f'#include "old.h"\n{special}\nREGISTER_OP_CPU_KERNEL(ramp, OldKernel<float>);'
    )
    assert (
        "Step<float>(const phi::DeviceContext& dev_ctx, const phi::DenseTensor* x) { B(x); }"
        in project.migrated()
    )


def test_an_existing_overload_does_not_take_the_call(project):
    overloads = """
        void Step(const ExecutionContext& ctx) { A(ctx.GetPlace()); }
        template <typename C> void Step(const C& context) { B(); }
    """
    project.kernel("Step(ctx);", before=overloads)
    text = project.migrated()
    assert "void StepForBlur(const phi::OneDNNContext& dev_ctx) { A(dev_ctx.GetPlace()); }" in text
    assert "{ StepForBlur(dev_ctx); }" in text


def test_a_helper_stays_for_an_operator_in_another_folder(project):
    top, include = "paddle/fluid/operators", '#include "paddle/fluid/operators/mlu/base.h"\n'
    header = project.write(
        f"{top}/mlu/base.h",
        "inline void Fill(const framework::ExecutionContext& ctx) { On(ctx.GetPlace()); }\n",
    )
    project.write(f"{top}/reduce/other.cc", include + "void Other(Context c) { Fill(c); }\n")
    kernel = project.kernel("Fill(ctx);", library="MLU", name=f"{top}/old.cc")
    kernel.write_text(include + kernel.read_text())
    assert project.migrate("--write", sources=[kernel, header]).status == 0
    assert header.read_text().count("void Fill(") == 2
