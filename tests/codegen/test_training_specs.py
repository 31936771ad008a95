import pytest

from phi_codegen.spec import load_specs
from phi_codegen.spec.training import HELPERS

OPS = """
- op : twice
  args : (Tensor x, float gain=2.0)
  output : Tensor(out)
  infer_meta : {func : TwiceInferMeta}
  kernel : {func : twice}
"""


def load(folder, name, text):
    (folder / "ops.yaml").write_text(OPS)
    (folder / f"{name}.yaml").write_text(text)
    return load_specs(folder)


def test_a_composite_knows_what_it_reads(tmp_path):
    text = "- composite : twice\n  gradients :\n    x : same(out_grad, gain)"
    (rule,) = load(tmp_path, "composites", text).composites
    assert (rule.reads, rule.steps) == (("gain", "out_grad"), (("x", "_f.twice(out_grad, gain)"),))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("formula : {out : x * gian}", "did you mean 'gain'"),
        ("formula : {out : print(x)}", "'print' is not known"),
        ("formula : {out : x.__class__}", "'__class__' is not known"),
        ("formula : {out : '[y for y in x]'}", "is not arithmetic"),
        ("formula : {out : x; x}", "is not an expression"),
        ("formula : {other : x}", "no 'out'"),
        ("formula : {out : x, _f : x}", "cannot name a step"),
        ("formula : {out : x, lambda : x}", "cannot name a step"),
        ("gradients : {gain : out_grad}", "no input of twice"),
    ],
)
def test_a_wrong_composite_is_reported(tmp_path, body, message):
    (found,) = load(tmp_path, "composites", f"- composite : twice\n  {body}").diagnostics
    assert message in found.message


@pytest.mark.parametrize(
    ("rule", "ops", "message"),
    [
        ("low", "twise", "'twice'?"),
        ("lo", "twice", "not a rule"),
        ("low", "twice, twice", "listed"),
    ],
)
def test_a_wrong_autocast_list_is_reported(tmp_path, rule, ops, message):
    (found,) = load(tmp_path, "autocast", f"- autocast : {rule}\n  ops : {ops}").diagnostics
    assert message in found.message


def test_the_helpers_exist():
    helpers = pytest.importorskip("phi_kernels.autograd.helpers")
    assert all(callable(getattr(helpers, name)) for name in HELPERS)
