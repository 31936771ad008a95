"""Reads of the ExecutionContext become parameters, or reads of the device context."""

import pytest


def test_signature_is_the_specs(project):
    project.kernel('ctx.Output<Tensor>("Out")->mutable_data<T>(ctx.GetPlace());')
    text = project.migrated()
    assert (
        "template <typename T, typename Context> void BlurKernel(const Context& dev_ctx, "
        "const phi::DenseTensor& x, const paddle::optional<phi::DenseTensor>& mask, "
        "const phi::IntArray& kernel_size, const std::vector<int>& strides, "
        "const phi::Scalar& gain, int axis, const std::string& mode, phi::DenseTensor* out) "
        "{ dev_ctx.template Alloc<T>(out); }"
    ) in text
    assert text.endswith(
        "PD_REGISTER_KERNEL(blur, OneDNN, ONEDNN, paddle::operators::BlurKernel, float, "
        "phi::dtype::bfloat16) {}"
    )
    assert "OldKernel" not in text


REWRITES = {
    "pointer becomes a reference": (
        'auto* x = ctx.Input<Tensor>("X"); Use(x->dims(), *x, x, 2 * x->numel());',
        "Use(x.dims(), x, &x, 2 * x.numel());",
    ),
    "pointer that is tested stays one": (
        'auto* x = ctx.Input<Tensor>("X"); if (x) Use(x);',
        "auto* x_ptr = &x; if (x_ptr) Use(x_ptr);",
    ),
    "pointer that is reassigned stays one": (
        'auto* x = ctx.Input<Tensor>("X"); x = Other(); Use(x->dims());',
        "auto* x_ptr = &x; x_ptr = Other(); Use(x_ptr->dims());",
    ),
    "pointer that a lambda copies stays one": (
        'auto* x = ctx.Input<Tensor>("X"); Later([x] { Use(x->dims()); });',
        "auto* x_ptr = &x; Later([x_ptr] { Use(x_ptr->dims()); });",
    ),
    "read inside an expression": (
        'Use(ctx.Input<Tensor>("X")->dims(), *ctx.Input<Tensor>("X"));',
        "Use(x.dims(), x);",
    ),
    "optional input": (
        'auto* m = ctx.HasInput("Mask") ? ctx.Input<Tensor>("Mask") : nullptr;'
        'Use(!ctx.HasInput("Mask"));',
        "auto* m = mask.get_ptr();Use(!(mask.get_ptr() != nullptr));",
    ),
    "required input is always there": (
        'if (ctx.HasInput("X")) { A(); } else { B(); }',
        "{ A(); }",
    ),
    "scalar": ('float g = ctx.Attr<float>("gain");', "float g = gain.to<float>();"),
    "int array under its old name": (
        'auto k = ctx.Attr<std::vector<int>>("ksize");',
        "auto k = std::vector<int>(kernel_size.GetData().begin(), kernel_size.GetData().end());",
    ),
    "converted list outlives its expression": (
        'const int* k = ctx.Attr<std::vector<int>>("ksize").data();',
        "const auto ksize_value = std::vector<int>(kernel_size.GetData().begin(), "
        "kernel_size.GetData().end()); const int* k = ksize_value.data();",
    ),
    "list that the body changes is copied": (
        'auto strides = ctx.Attr<std::vector<int>>("strides"); strides[0] = 1; Use(s.strides);',
        "auto strides_local = strides; strides_local[0] = 1; Use(s.strides);",
    ),
    "list that a callee may change is copied": (
        'auto strides = ctx.Attr<std::vector<int>>("strides"); Fix(strides);',
        "auto strides_local = strides; Fix(strides_local);",
    ),
    "list that is only read is the parameter": (
        'auto strides = ctx.Attr<std::vector<int>>("strides"); Use(strides[0] + strides.size());',
        "Use(strides[0] + strides.size());",
    ),
    "changed number is the parameter if nothing else reads it": (
        'int axis = ctx.Attr<int>("axis"); axis += 2;',
        "axis += 2;",
    ),
    "changed number is copied if it is read again": (
        'int axis = ctx.Attr<int>("axis"); axis += 2; Use(axis, ctx.Attr<int>("axis"));',
        "int axis_local = axis; axis_local += 2; Use(axis_local, axis);",
    ),
    "changed number is copied in a loop": (
        'while (More()) { int axis = ctx.Attr<int>("axis"); Use(++axis); }',
        "while (More()) { int axis_local = axis; Use(++axis_local); }",
    ),
    "local of another type keeps it": (
        'size_t axis = ctx.Attr<int>("axis"); Use(axis - 1);',
        "size_t axis_local = axis; Use(axis_local - 1);",
    ),
    "local that would hide a parameter": (
        'int axis = 3; Use(axis, ctx.Attr<int>("axis"));',
        "int axis_local = 3; Use(axis_local, axis);",
    ),
    "extra attribute with its default": (
        'bool t = ctx.Attr<bool>("is_test");',
        'bool t = dev_ctx.HasDnnAttr("is_test") ? paddle::get<bool>(dev_ctx.GetDnnAttr("is_test")) '
        ": false;",
    ),
    "extra under its own test": (
        'if (ctx.HasAttr("scales")) Use(ctx.Attr<std::vector<float>>("scales"));',
        'if (dev_ctx.HasDnnAttr("scales")) '
        'Use(paddle::get<std::vector<float>>(dev_ctx.GetDnnAttr("scales")));',
    ),
    "default text stays text": (
        'auto t = ctx.Attr<std::string>("tag");',
        'auto t = dev_ctx.HasDnnAttr("tag") ? paddle::get<std::string>(dev_ctx.GetDnnAttr("tag")) '
        ': std::string("a\\042b");',
    ),
    "extra input": (
        'auto* b = ctx.Input<Tensor>("Bias");',
        'auto* b = dev_ctx.HasDnnInput("Bias") ? dev_ctx.GetDnnInput("Bias") : nullptr;',
    ),
    "allocation with a shape": (
        "auto place = ctx.GetPlace(); Tensor t; t.mutable_data<int>({2}, place);",
        "Tensor t; t.Resize({2}); dev_ctx.template Alloc<int>(&t);",
    ),
    "allocation as the one statement of an if": (
        "Tensor t; if (A()) t.mutable_data<int>({2}, ctx.GetPlace());",
        "Tensor t; if (A()) dev_ctx.template Alloc<int>(&t.Resize({2}));",
    ),
    "allocation on a place that changes": (
        "auto p = ctx.GetPlace(); p = Host(); Tensor t; t.mutable_data<int>(p);",
        "auto p = dev_ctx.GetPlace(); p = Host(); Tensor t; t.mutable_data<int>(p);",
    ),
    "allocation with a requested size": (
        "Tensor t; t.mutable_data<int>(ctx.GetPlace(), 64);",
        "Tensor t; t.mutable_data<int>(dev_ctx.GetPlace(), 64);",
    ),
    "temporary tensor": (
        "auto& dev_ctx = ctx.device_context<platform::MKLDNNDeviceContext>();"
        "Tensor t = ctx.AllocateTmpTensor<T, Device>({4}, dev_ctx);",
        "phi::DenseTensor t; t.Resize({4}); dev_ctx.template Alloc<T>(&t);",
    ),
    "check of the tensor class": (
        'auto* v = ctx.InputVar("X"); if (!v->IsType<Tensor>()) { PADDLE_THROW(E(v)); } A();',
        "A();",
    ),
    "comments and strings": (
        '// ctx.Attr<int>("axis") é\nLog("ctx.GetPlace() platform::Place");  /* x->y */',
        '// ctx.Attr<int>("axis") é Log("ctx.GetPlace() platform::Place"); /* x->y */',
    ),
}


@pytest.mark.parametrize("case", REWRITES)
def test_body(project, case):
    old, new = REWRITES[case]
    project.kernel(old)
    assert f"phi::DenseTensor* out) {{ {new} }}" in project.migrated()


def test_lists_widths_and_dtypes(project):
    project.kernel(
        """
        auto parts = ctx.MultiInput<Tensor>("X");
        auto wanted = ctx.OutputNames("Pieces");
        auto outs = ctx.MultiOutput<Tensor>("Pieces");
        if (wanted[i] != framework::kEmptyVarName) Use(outs[i], parts.size());
        Use(ctx.Attr<float>("epsilon"), ctx.Attr<int>("dtype"));
        """,
        ops=["join_v2"],
    )
    text = project.migrated()
    assert "{ auto outs = pieces; if (outs[i] != nullptr) Use(outs[i], parts.size());" in text
    assert "Use(static_cast<float>(epsilon), dtype == phi::DataType::UNDEFINED ? -1 : " in text
    assert "PD_REGISTER_KERNEL(join," in text


def test_a_global_keeps_its_name_against_a_parameter(project):
    project.kernel('Use(gain(ctx.Attr<float>("gain")));')
    assert "Use(gain(gain_arg.to<float>()));" in project.migrated()


def test_a_macro_keeps_seeing_the_local_that_it_names(project):
    project.kernel('auto* x = ctx.Input<Tensor>("X"); RANK;', before="#define RANK x->dims()")
    assert "auto* x = &x_arg; RANK;" in project.migrated()


REFUSALS = {
    'Use(ctx.Attr<int>("depth"));': "'depth' is neither a parameter nor an extra of blur",
    'if (ctx.HasAttr("depth")) A();': "'depth' is neither a parameter nor an extra of blur",
    "Use(ctx.Attr<int>(name));": "not a literal",
    'Use(ctx.Attr<int>("mode"));': "is read as int, and the spec makes it str",
    'Use(ctx.Input<phi::SelectedRows>("X"));': "needs a kernel of its own",
    'Use(ctx.MultiInput<Tensor>("X"));': "is read as a list of tensors",
    "Use(ctx.scope());": "a PHI kernel has no Scope",
    "auto* saved = &ctx;": "cannot be followed",
    "Later([&ctx] { A(); });": "cannot be followed",
    "Unknown(ctx);": "no definition of it that takes an ExecutionContext",
    "Use(this);": "the kernel object itself",
    'auto* v = ctx.InputVar("X"); if (v->IsType<Tensor>()) { A(); } else { B(); }': "InputVar",
}


@pytest.mark.parametrize("body", REFUSALS)
def test_what_is_unproven_is_reported_with_its_line(project, body):
    path = project.kernel(body)
    line = path.read_text().split("\n").index("    " + body) + 1
    reasons = project.refused()
    assert REFUSALS[body] in reasons
    assert reasons.startswith(f"{path}:{line}:")


def test_a_macro_that_uses_the_context_is_refused(project):
    project.kernel("Use(AXIS);", before='#define AXIS ctx.Attr<int>("axis")')
    assert "a macro in Compute uses ctx" in project.refused()


def test_a_data_member_is_refused(project):
    project.kernel("++calls_;", members="mutable int calls_ = 0;")
    assert "cannot hold this member" in project.refused()
