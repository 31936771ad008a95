"""`check` on what a custom operator uses of Paddle's headers."""

import pytest

from phi_codegen.drift.headers import installed_include_root

HEADERS = {
    "paddle/extension.h": "#define PD_CHECK(x) x\n// PD_OLD_CHECK is gone.\n",
    "paddle/common/errors.h": "namespace common::errors { int Fatal(); }",
    "paddle/phi/kernels/relu_kernel.h": """
        #define DECLARE(name) void name##Kernel();
        namespace phi {
        DECLARE(Relu)
        namespace errors = ::common::errors;
        enum Plain { kOne, kTwo = 2 };
        enum class DataType { FLOAT32 };
        namespace inner { int used(); }
        using namespace inner;
        }""",
    "paddle/phi/api/ext/op_meta_info.h": "Inputs(); Outputs(); SetKernelFn(); PD_KERNEL();",
    "paddle/phi/api/include/tensor.h": """
        namespace paddle { class PADDLE_API Tensor final { int numel() const; }; }""",
    "paddle/phi/api/include/api.h": """
        namespace paddle {
        namespace experimental {
        PADDLE_API std::tuple<Tensor, Tensor> top(const Tensor& x, int k, DataType dtype = {});
        PADDLE_API Tensor abs(const Tensor& x);
        }
        using experimental::abs;
        using DataType = phi::DataType;
        }""",
}
SOURCE = """\
#include "paddle/extension.h"
TOP
std::vector<paddle::Tensor> Copy(const paddle::Tensor& x) {
  BODY;
  return {x};
}
PD_BUILD_OP(copy).Inputs({"X"}).Outputs({"Y"}).SetKernelFn(PD_KERNEL(Copy));
"""


@pytest.fixture
def check(phi_kernels_command, write_tree):
    def run(top="", body="", headers=HEADERS):
        folder = write_tree("ops", {"op.cc": SOURCE.replace("TOP", top).replace("BODY", body)})
        words = ["--headers", write_tree("include", headers)] if headers else []
        rows = phi_kernels_command("check", folder, "--json", *words).json
        return [f"{row['severity']}: {row['message'].split(' have no ')[-1]}" for row in rows]

    return run


@pytest.mark.parametrize(
    ("top", "body", "finding"),
    [
        ("", "paddle::experimental::Tensor y", "::Tensor'; did you mean 'paddle::Tensor'?"),
        ("", "paddle::top(x, 1)", "did you mean 'paddle::experimental::top'?"),
        ("", "::paddle::platform::errors::Fatal()", "'paddle::platform'"),
        ("", "paddle::DataType::FLOAT9", "'paddle::DataType::FLOAT9'"),
        ("", "phi::GeluKernel()", "'phi::GeluKernel'"),
        ("", "PD_OLD_CHECK(1)", "macro PD_OLD_CHECK"),
        ("", "x.template mutable_data<float>()", "'paddle::Tensor::mutable_data'"),
        ("", "paddle::experimental::top(x, 1, 3)", "for these arguments"),
        ("", "paddle::abs(x, x)", "for these arguments"),
        ("", "paddle::experimental::top(x)", "for these arguments"),
        ("#include <paddle/phi/errors.h>", "", "did you mean 'paddle/common/errors.h'?"),
        ('#include "paddle/include/experimental/ext_all.h"', "", "'paddle/extension.h'?"),
        ("", "\n#ifdef PADDLE_WITH_CUDA\npaddle::gone();\n#endif\n", "'paddle::gone'"),
    ],
)
def test_what_the_headers_lack_is_an_error(check, top, body, finding):
    (found,) = check(top, body)
    assert found.startswith("error") and finding in found


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("", "paddle::abs(paddle::experimental::abs(x)); x.numel(); PD_CHECK(phi::kTwo)"),
        ("", "phi::ReluKernel(); phi::errors::Fatal(); phi::used(); paddle::DataType::FLOAT32"),
        ("", "paddle::experimental::top(x, Max<1, 2, 3>(), {})"),
        ("", '"paddle::gone"; /* paddle::gone */ mine::paddle::gone()'),
        ("", "{ Other x; x.other(); }"),
        ("namespace paddle { int mine(); }\n#define PD_MINE(x)", "PD_MINE(paddle::mine())"),
        ('#include "unseen.h"', "PD_FROM_UNSEEN(x)"),
        ('#include "paddle/include/paddle/extension.h"', ""),
        ('#include "paddle/include/paddle_inference_api.h"', "paddle::AnalysisConfig config"),
    ],
)
def test_what_is_there_or_cannot_be_known_is_no_finding(check, top, body):
    assert check(top, body) == []


def test_a_branch_for_another_version_is_a_warning(check):
    (found,) = check("#if OLD_PADDLE\nusing paddle::gone;\n#endif")
    assert found.startswith("warning: 'paddle::gone'")


def test_a_checkout_has_no_api_to_look_in(check):
    headers = {name: text for name, text in HEADERS.items() if not name.endswith("/api.h")}
    (found,) = check(body="paddle::abs(x)", headers=headers)
    assert found.startswith("note") and "were not looked for" in found


@pytest.mark.skipif(not installed_include_root(), reason="needs paddlepaddle")
def test_the_installed_paddle_is_the_default(check):
    body = """paddle::full({1}, 0, paddle::DataType::INT64, paddle::GPUPlace()); x.is_cpu();
        paddle::float16 half; paddle::experimental::argmax(x, 1, true, false, 3);
        paddle::experimental::Tensor old"""
    assert [found.partition(";")[0] for found in check(body=body, headers=None)] == [
        "error: 'paddle::experimental::argmax' for these arguments",
        "error: 'paddle::experimental::Tensor'",
    ]
