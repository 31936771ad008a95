"""activations.yaml, tags and dtypes: what the generator makes of them, and what it refuses."""

import pytest

from phi_codegen.spec import load_specs
from phi_codegen.targets.native import render

OPS = """\
- op : bend
  args : (Tensor x, double slope=0.25, bool sharp=false)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : bend}
  tags : pointwise, formula
  dtypes : floats, int8

- op : mix
  args : (Tensor x, double a=1.0, double b=2.0, double c=3.0)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : mix}
  tags : pointwise
"""
EXTRAS = '- extra : fuse_activation\n  type : str\n  default : ""\n'


@pytest.fixture
def load(write_tree):
    def load(activations, ops=OPS):
        files = {"ops.yaml": ops, "extras.yaml": EXTRAS, "activations.yaml": activations}
        return load_specs(write_tree("specs", files))

    return load


def test_an_activation_takes_its_defaults_from_its_operator(load):
    specs = load("- activation : sharp_bend\n  op : bend\n  fixed : {sharp : true}\n")
    assert specs.diagnostics == ()
    assert specs.extras[0].choices == ("", "sharp_bend")
    files = render(specs).files
    row = '_(kSharpBend, "sharp_bend", bend, 1, 0.25, 1.0)'
    assert row in files["include/phi/tables/activations.h"]
    operators = files["include/phi/tables/map_operators.h"]
    assert operators.rstrip().endswith("\n  _(bend, INT8, FLOAT16, BFLOAT16, FLOAT32, FLOAT64)")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("bent", "did you mean 'bend'?"),
        ("mix", "more than 2 attributes"),
        ("bend\n  fixed : {slope : 1}", "precedes a free one"),
        ("bend\n  fixed : {sharp : very}", "write a number"),
        ("bend\n  parameters : [1]", "remove `parameters`"),
        ("bend\n- activation : bend", "listed twice"),
    ],
)
def test_a_wrong_activation_is_reported(load, entry, message):
    (found,) = load(f"- activation : {entry}\n").diagnostics
    assert message in found.message


def test_an_unknown_dtype_is_reported(load):
    (found,) = load("- activation : bend\n", OPS.replace("floats", "flaots")).diagnostics
    assert "did you mean 'floats'?" in found.message
