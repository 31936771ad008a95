"""A checkout whose PHI cannot call a backend's kernels gains what it needs, in the same diff."""

import subprocess

import pytest

# A toy of each file, with the lines by which the places are found.
DEVICES = {
    "paddle/phi/core/kernel_utils.h": """
        #pragma once
        #include <typeindex>
        #define PD_SPECIALIZE_KernelCallHelper_FOR_DEVICE_CONTEXT(c) static void Call(const c&) {}

        namespace phi {
        struct CPUContext {};
        struct Caller {
          PD_SPECIALIZE_KernelCallHelper_FOR_DEVICE_CONTEXT(CPUContext);
        };
        }
    """,
    "paddle/phi/core/kernel_registry.h": """
        #include "paddle/phi/core/kernel_utils.h"
        namespace phi {
        bool IsContext(std::type_index arg_type) {
          if (arg_type ==
              std::type_index(typeid(const CPUContext&))
          ) return true;
          return false;
        }
        }
    """,
    "paddle/phi/core/compat/convert_utils.cc": """
        #include "paddle/phi/core/kernel_registry.h"
        namespace phi {
        enum class Backend { CPU, NPU, MLU };
        int CPUPlace() { return 0; }
        int NPUPlace(int id) { return 10 + id; }
        int MLUPlace(int id) { return 20 + id; }
        int TransToPhiPlace(Backend backend, bool set_device_id) {
          switch (backend) {
            case phi::Backend::CPU:
              return phi::CPUPlace();
            default: return -1;
          }
        }
        }
    """,
    "cmake/operators.cmake": """
        function(find_register FILE MACRO RESULT)
          file(READ ${FILE} text)
          string(REGEX MATCH "${MACRO}.([a-z]+)" unused "${text}")
          set(${RESULT} ${CMAKE_MATCH_1} PARENT_SCOPE)
        endfunction()
        if(npu_src)
          find_register(${npu_src} "REGISTER_OP_NPU_KERNEL" op_name)
        else()
          find_register(${mlu_src} "REGISTER_OP_MLU_KERNEL" op_name)
        endif()
    """,
    **{
        f"paddle/fluid/platform/{name}.h": f"namespace paddle::platform {{ {code} }}\n"
        for name, code in {
            "device_context": "struct NPUDeviceContext {};",
            "device/mlu/device_context": "struct MLUDeviceContext {};",
            "device/npu/npu_info": "int GetCurrentNPUDeviceId() { return 3; }",
            "device/mlu/mlu_info": "int GetMLUCurrentDeviceId() { return 4; }",
        }.items()
    },
}
CALL = "void Run() {{\n  Build(&phi_kernel_context);\n  {}(&phi_kernel_context);\n}}\n"
ONEDNN = {
    "paddle/phi/common/place.h": "",
    "paddle/phi/core/attribute.h": """
        #include <cstdint>
        #include <map>
        #include <string>
        #include <variant>
        #include <vector>
        #define PD_CHECK(holds, message) if (!(holds)) throw message
        namespace paddle { using std::get, std::get_if; }
        template <typename... T> using OneOrMany = std::variant<T..., std::vector<T>...>;
        namespace phi {
        using Attribute = OneOrMany<bool, int, int64_t, float, double, std::string>;
        }
    """,
    "paddle/phi/backends/onednn/onednn_context.h": """
        #include "paddle/phi/common/place.h"
        namespace phi {
        struct CPUContext {};
        class OneDNNContext : public CPUContext {
         public:
          ~OneDNNContext();
        };
        }
    """,
    "paddle/fluid/framework/operator.h": """
        #include "paddle/phi/backends/onednn/onednn_context.h"
        namespace paddle::framework {
        using phi::Attribute;
        using RuntimeContext = std::map<std::string, Attribute>;
        struct ExecutionContext {
          bool HasAttr(const std::string& name) const { return ctx_.count(name); }
          const Attribute& GetAttr(const std::string& name) const { return ctx_.at(name); }
          std::vector<std::string> InputNames(std::string name) const { return {"in " + name}; }
          std::vector<std::string> OutputNames(std::string name) const { return {"out " + name}; }
          const RuntimeContext& ctx_;
        };
        }
    """,
    "paddle/fluid/framework/operator.cc": """
        void RunCached() {
          infer_shape_(impl_->getRuntimeInferShapeContext());
          (*phi_kernel_)(impl_->getKernelContext());
          if (run_phi_kernel_) {
            phi::KernelContext phi_kernel_context;
          }
        }
    """,
    "paddle/fluid/framework/new_executor/interpreter/interpreter_util.cc": CALL.format(
        "(*op_func_node.phi_kernel_)"
    ),
    "paddle/fluid/framework/new_executor/interpretercore.cc": CALL.format(
        "(*instr_node.PhiKernel())"
    ),
    "paddle/fluid/imperative/prepared_operator.cc": CALL.format("phi_kernel"),
}


def checkout(project, files):
    for name, text in files.items():
        project.write(name, text)


def migrate_only(project, kernel):
    return project.migrate("--write", sources=[kernel])


def exit_status(project, macro, code):
    main = project.write("main.cc", code)
    program = project.sources / "main"
    subprocess.run(
        ["c++", "-std=c++17", f"-D{macro}", f"-I{project.sources}", main, "-o", program], check=True
    )
    return subprocess.run([program], check=False).returncode


@pytest.mark.parametrize(
    ("device", "macro", "place"),
    [("NPU", "PADDLE_WITH_ASCEND_CL", 13), ("MLU", "PADDLE_WITH_MLU", 24)],
)
def test_a_device_gets_its_context_its_place_and_its_link(project, device, macro, place):
    checkout(project, DEVICES)
    kernel = project.kernel("A();", library=device)
    run = migrate_only(project, kernel)
    assert run.status == 0 and f"to add phi::{device}Context" in run.err
    program = f"""
        #include "paddle/phi/core/compat/convert_utils.cc"
        int main() {{
          phi::Caller::Call(paddle::platform::{device}DeviceContext());
          if (!phi::IsContext(typeid(phi::{device}Context))) return 1;
          return phi::TransToPhiPlace(phi::Backend::{device}, true);
        }}
    """
    assert exit_status(project, macro, program) == place
    options = [f"-D{device.lower()}_src={kernel}", "-Dpybind_file=pybind.h"]
    subprocess.run(
        ["cmake", *options, "-P", "cmake/operators.cmake"], cwd=project.sources, check=True
    )
    assert f"PD_DECLARE_KERNEL(blur, {device}, ALL_LAYOUT);" in project.text("pybind.h")


def test_each_context_is_added_once(project):
    checkout(project, DEVICES)
    project.kernel("A();", library="NPU", ops=["blur", "ramp"])
    project.kernel("A();", library="MLU", name="other.cc")
    project.migrated()
    project.kernel("A();", library="NPU", ops=["plus"], name="later.cc")
    project.migrated("later.cc")
    text = project.text("paddle/phi/core/kernel_utils.h")
    assert text.count("using NPUContext") == text.count("using MLUContext") == 1


def test_the_diff_applies_where_it_was_made(project, monkeypatch):
    checkout(project, DEVICES)
    project.kernel("A();", library="NPU")
    monkeypatch.chdir(project.sources)
    assert "+++ paddle/phi/core/kernel_utils.h\n" in project.migrate(sources=["old.cc"]).out


@pytest.mark.parametrize("text", ["", "namespace phi {\n}\nnamespace phi {\n}\n"])
def test_a_checkout_of_another_shape_is_left_alone(project, text):
    checkout(project, DEVICES | {"paddle/phi/core/compat/convert_utils.cc": text})
    project.kernel("A();", library="NPU")
    assert "lacks phi::NPUContext, and its paddle/phi/core/compat/convert_" in project.refused()


def test_a_kernel_that_is_left_brings_no_context(project):
    checkout(project, DEVICES)
    project.kernel("Use(ctx.scope());", library="NPU")
    assert "has no Scope" in project.refused()


def test_a_device_for_which_there_is_no_patch(project):
    checkout(project, DEVICES)
    project.kernel("A();", library="XPU")
    assert "calls no kernel with a phi::XPUContext" in project.refused()


def test_onednn_reads_the_extras_of_the_running_operator(project):
    checkout(project, ONEDNN)
    assert migrate_only(project, project.kernel('Use(ctx.Attr<bool>("is_test"));')).status == 0
    executors = "".join(project.text(name) for name in ONEDNN if name.endswith(".cc"))
    assert executors.count("ScopedOneDNNExtras extras(") == 5
    program = """
        #include "paddle/fluid/framework/operator.h"
        using namespace paddle::framework;
        phi::OneDNNContext::~OneDNNContext() {}
        int main() {
          phi::OneDNNContext device;
          RuntimeContext first{{"scales", std::vector<float>{7}}}, second{{"is_test", true}};
          ExecutionContext outer{first}, inner{second};
          if (device.HasDnnAttr("scales")) return 1;
          ScopedOneDNNExtras extras(outer);
          {
            ScopedOneDNNExtras nested(inner);
            if (device.HasDnnAttr("scales") || !std::get<bool>(device.GetDnnAttr("is_test")))
              return 2;
          }
          if (device.GetInputsName("X")[0] + device.GetOutputsName("Y")[0] != "in Xout Y") return 3;
          return std::get<std::vector<float>>(device.GetDnnAttr("scales"))[0];
        }
    """
    assert exit_status(project, "PADDLE_WITH_MKLDNN", program) == 7


def test_onednn_gets_no_extra_inputs(project):
    checkout(project, ONEDNN)
    project.kernel('Use(ctx.Input<Tensor>("Bias"), ctx.Attr<bool>("is_test"));')
    assert "needs GetDnnInput, HasDnnInput, which" in project.refused()
