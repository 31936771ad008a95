"""Without --yaml, legacy operators are found in this project's specs."""

import json

from phi_codegen.cli import COMMANDS, run

KERNEL = """
template <typename T>
class Permute : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* out = ctx.Output<phi::DenseTensor>("Out");
    T* data = out->mutable_data<T>(ctx.GetPlace());
    Shuffle(ctx.Input<phi::DenseTensor>("X")->data<T>(), ctx.Attr<std::vector<int>>("axis"), data);
  }
};
REGISTER_OP_CPU_KERNEL(transpose2, Permute<float>);
"""


def test_a_renamed_operator_and_attribute(tmp_path, capsys):
    (tmp_path / "kernel.cc").write_text(KERNEL)
    run(COMMANDS, "phi-kernels", ["migrate", str(tmp_path / "kernel.cc"), "--json"])
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["kernel"], row["status"]) == ("transpose", "migrated")
    assert "Shuffle(x.data<T>(), perm, data)" in row["code"]
