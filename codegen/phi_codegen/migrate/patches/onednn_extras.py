"""Lets a oneDNN kernel ask its context for the running operator's attributes and names.

Around each call of a PHI kernel, the executors publish the ExecutionContext that the legacy kernel
would have got, so the answers are the same. Extra inputs are left out: an executor converts the
layout only of the inputs in a kernel's signature.
"""

from __future__ import annotations

import textwrap

from phi_codegen.migrate.patches.insertions import Insertion, Patch

CONTEXT_HEADER = "paddle/phi/backends/onednn/onednn_context.h"
ACCESSORS = frozenset({"HasDnnAttr", "GetDnnAttr", "GetInputsName", "GetOutputsName"})
_OPERATOR = "paddle/fluid/framework/operator.cc"
_EXECUTOR = "paddle/fluid/framework/new_executor"

_INTERFACE = """\
// What the operator that runs on this thread has beyond its kernel's parameters.
class OneDNNExtras {
 public:
  virtual bool HasAttr(const std::string& name) const = 0;
  virtual const Attribute& GetAttr(const std::string& name) const = 0;
  virtual std::vector<std::string> InputNames(
      const std::string& name) const = 0;
  virtual std::vector<std::string> OutputNames(
      const std::string& name) const = 0;

  // Null in a call through the C++ API, which has no operator.
  static const OneDNNExtras*& Current() {
    thread_local const OneDNNExtras* current = nullptr;
    return current;
  }

  static const OneDNNExtras& Required() {
    PD_CHECK(Current() != nullptr, "This oneDNN kernel needs an operator.");
    return *Current();
  }

 protected:
  ~OneDNNExtras() = default;
};

"""
_MEMBERS = """\

  bool HasDnnAttr(const std::string& name) const {
    return OneDNNExtras::Current() && OneDNNExtras::Current()->HasAttr(name);
  }
  const Attribute& GetDnnAttr(const std::string& name) const {
    return OneDNNExtras::Required().GetAttr(name);
  }
  std::vector<std::string> GetInputsName(const std::string& name) const {
    return OneDNNExtras::Required().InputNames(name);
  }
  std::vector<std::string> GetOutputsName(const std::string& name) const {
    return OneDNNExtras::Required().OutputNames(name);
  }

"""
_SCOPE = """
#ifdef PADDLE_WITH_MKLDNN
// While it lives, this thread's oneDNN kernels read their extras from `ctx`.
class ScopedOneDNNExtras final : public phi::OneDNNExtras {
 public:
  explicit ScopedOneDNNExtras(const ExecutionContext& ctx)
      : ctx_(ctx), outer_(Current()) {
    Current() = this;
  }
  ScopedOneDNNExtras(const ScopedOneDNNExtras&) = delete;
  ~ScopedOneDNNExtras() { Current() = outer_; }

  bool HasAttr(const std::string& name) const override {
    return ctx_.HasAttr(name);
  }
  const phi::Attribute& GetAttr(const std::string& name) const override {
    Copy<bool, int, int64_t, float, double, std::string>(name);
    return copies_.at(name);
  }
  std::vector<std::string> InputNames(const std::string& name) const override {
    return ctx_.InputNames(name);
  }
  std::vector<std::string> OutputNames(const std::string& name) const override {
    return ctx_.OutputNames(name);
  }

 private:
  // If the attribute is one of these types, or a list of one.
  template <typename... T>
  void Copy(const std::string& name) const {
    const Attribute* value = &ctx_.GetAttr(name);
    auto keep = [&](const auto* typed) {
      return typed && copies_.emplace(name, *typed).second;
    };
    (void)std::initializer_list<bool>{
        keep(paddle::get_if<T>(value))...,
        keep(paddle::get_if<std::vector<T>>(value))...};
  }

  const ExecutionContext& ctx_;
  const phi::OneDNNExtras* outer_;
  mutable std::map<std::string, phi::Attribute> copies_;
};
#endif
"""


def _published(indent: int, context: str, declaration: str = "") -> str:
    lines = f"{declaration}framework::ScopedOneDNNExtras extras({context});\n"
    return f"#ifdef PADDLE_WITH_MKLDNN\n{textwrap.indent(lines, ' ' * indent)}#endif\n"


EXTRAS = Patch(
    "extras in phi::OneDNNContext",
    (
        Insertion(
            CONTEXT_HEADER,
            '#include "paddle/phi/core/attribute.h"\n',
            after='#include "paddle/phi/common/place.h"',
        ),
        Insertion(CONTEXT_HEADER, _INTERFACE, before="class OneDNNContext : public CPUContext {"),
        Insertion(CONTEXT_HEADER, _MEMBERS, after="~OneDNNContext();"),
        Insertion(
            "paddle/fluid/framework/operator.h", _SCOPE, after="const RuntimeContext& ctx_; };"
        ),
        Insertion(
            _OPERATOR,
            _published(
                4,
                "exe_ctx",
                "auto* dev_ctx = platform::DeviceContextPool::Instance().Get(place);\n"
                "ExecutionContext exe_ctx(*this, scope, *dev_ctx, *runtime_ctx_);\n",
            ),
            after="infer_shape_(impl_->getRuntimeInferShapeContext());",
            before="(*phi_kernel_)(impl_->getKernelContext());",
        ),
        Insertion(
            _OPERATOR,
            _published(6, "exe_ctx"),
            after="if (run_phi_kernel_) {",
            before="phi::KernelContext phi_kernel_context;",
        ),
        Insertion(
            f"{_EXECUTOR}/interpreter/interpreter_util.cc",
            _published(10, "exec_ctx"),
            after="&phi_kernel_context);",
            before="(*op_func_node.phi_kernel_)(&phi_kernel_context);",
        ),
        Insertion(
            f"{_EXECUTOR}/interpretercore.cc",
            _published(8, "*instr_node.InnerExecutionContext()"),
            after="&phi_kernel_context);",
            before="(*instr_node.PhiKernel())(&phi_kernel_context);",
        ),
        Insertion(
            "paddle/fluid/imperative/prepared_operator.cc",
            _published(
                4,
                "exe_ctx",
                "DygraphExecutionContext<VarType> exe_ctx(\n"
                "    op, empty_scope, *dev_ctx, empty_ctx, ins, outs, attrs, default_attrs);\n",
            ),
            after="&phi_kernel_context);",
            before="phi_kernel(&phi_kernel_context);",
        ),
    ),
)
