"""Spec folders: the YAML, and the argument, output and kernel strings in it."""

import ast
import functools
import io
import re

from parser_fuzzing.guards import MARKER
from phi_codegen.cli import CommandError
from phi_codegen.diagnostics import has_errors
from phi_codegen.excerpts import print_diagnostics
from phi_codegen.spec import TYPES, default_yaml_dir, load_specs
from phi_codegen.spec.layout import SPEC_FILES
from phi_codegen.targets import native, paddle

# Compiling the templates and reading Paddle's headers would take most of the time.
native.template_environment = paddle.template_environment = functools.cache(
    native.template_environment
)
paddle.installed_include_root = lambda: None

_NAMES = [file.name for file in SPEC_FILES]
_TOKEN = re.compile(rb'"[^"\n]*"|\w+|\s+|.', re.DOTALL)
_SPACED_PIECES = r"""
    ( ) { } [ ] [] {} () , = -> > < :: : @ # - ? | & * ! % . .. ** ' " \ ~ << &a *a
    0 -1 08 0x 1e999 -1e999 1.f .5 1e 2147483648 9223372036854775808 1/0 NAN INFINITY
    true null None class lambda self out x _ __ x_grad dense sparse_coo @SparseCooTensor
    "\0" "\x" "\ud800" "\777" "*/" "\"\"\"" "\\" "{{x}}" "\n" "??/" "" {1,} {{1}} {"a",1}
"""
_PIECES = [
    *_SPACED_PIECES.split(),
    *["DataType::FLOAT32", "DataType::", "DataLayout::NCHW", "CPUPlace()", "Place", "x.size()"],
    *["\n", "\t", " ", "\n  ", "\n- ", "\n---\n", "\r", "\xa0", "\x85", "\u2028", "\ufeff"],
    *["\xe9", "\xb2", "\u0663", "\U0001f600", "\u3000", "9" * 5000, "!!binary ", "%YAML 1.1\n"],
    *[f"{MARKER}()", f"!!python/object/apply:{MARKER}.f []", "\n  <<: *a\n", ">-\n    ", "|\n    "],
    *TYPES,
]
# What Paddle's own files have, and ours do not.
_DIALECT = {
    "ops.yaml": b"""\
- &a
  op : join
  args : (Tensor[] x, Tensor y, Scalar(int64_t) axis=0, IntArray s={1, -1}, Place place={},
          DataType dtype=DataType::UNDEFINED, str[] names={"a, b", "c"}, int n=(2 << 12) - 1)
  output : Tensor[](out){x.size()}, Tensor(xshape)
  infer_meta : {func : JoinInferMeta, param : [x, axis], spmd_rule : JoinSpmd}
  kernel :
    func : join {dense, dense -> dense, dense}, join_sr {selected_rows, dense -> dense, dense}
    data_type : dtype > x
    backend : place
  data_transform : {skip_transform : y}
  optional : y
  intermediate : xshape
  inplace : (x -> out)
  view : (y -> xshape)
- op : ones
  args : (IntArray shape)
  output : Tensor
  invoke : full(shape, 1)
""",
    "sparse_ops.yaml": b"""\
- op : abs
  args : (Tensor x)
  output : Tensor(out@SparseCooTensor)
  kernel :
    func : abs_coo{sparse_coo -> sparse_coo}
    layout : x
""",
    "op_compat.yaml": b"""\
- op : join (join_v2)
  inputs : {x : X}
  outputs : {out : Out}
  scalar :
    axis : {data_type : int, tensor_name : AxisTensor}
  extra :
    attrs : [bool use_mkldnn = false, 'float[] scales = {1.0f}']
    outputs : [xshape]
""",
    "op_version.yaml": b"""\
- op : join
  version :
    - checkpoint : Adds an attribute
      action :
        - add_attr : axis
          default : 0
""",
    "onednn_ops_extra.yaml": b"""\
- op : join
  extra_args : str mkldnn_data_type="float32", bool is_test=false
  data_format_tensors : x
  dynamic_fallback : True
""",
}


@functools.cache
def _entries():
    """Our own specs' entries, by their first key and their name."""
    texts = (file.read_bytes() for file in sorted(default_yaml_dir().rglob("*.yaml")))
    entry = re.compile(rb"^- (\w+) : (\w+).*\n(?: .*\n)*", re.MULTILINE)
    found = (match for text in texts for match in entry.finditer(text))
    # Of two `op` entries, the one without arguments is op_compat's.
    return {
        (b"compat" if m[1] == b"op" and b" args :" not in m[0] else m[1], m[2]): m[0] for m in found
    }


def seeds():
    """Each of our operators, with the entries that it names."""
    yield _DIALECT
    files = {b"op": "ops.yaml", b"backward_op": "backward.yaml", b"extra": "extras.yaml"}
    files |= {b"compat": "op_compat.yaml", b"composite": "composites.yaml"}
    for name in (name for key, name in _entries() if key == b"op"):
        names = {name, name + b"_grad"}
        for key, each in (b"op", name), (b"backward_op", name + b"_grad"):
            for listed in re.findall(rb"extras : ([^:]*)\n", _entries().get((key, each), b"")):
                names.update(re.findall(rb"\w+", listed))
        seed = {"autocast.yaml": b"- autocast : low\n  ops : %s\n" % name}
        for (key, each), text in _entries().items():
            if each in names and key in files:
                seed[files[key]] = seed.get(files[key], b"") + text
        yield seed


def mutate(files, rng):
    name = rng.choice(list(files))
    if rng.random() < 0.02:
        files[rng.choice(_NAMES)] = files[name]
        return
    lines = files[name].splitlines(keepends=True) or [b""]
    signatures = [n for n, line in enumerate(lines) if b"Tensor" in line or b"=" in line]
    at = rng.choice(signatures) if signatures and rng.random() < 0.5 else rng.randrange(len(lines))
    other = rng.choice(rng.choice(list(_entries().values())).splitlines(keepends=True))
    choice = rng.random()
    if choice < 0.15:
        lines[at] = rng.choice([b"", other, lines[at] + other, lines[at] * 2, b" " + lines[at]])
    elif choice < 0.25:
        value = rng.choice([b"", b"[]", b"{}", b"[[a]]", b"{a: [b]}", other.partition(b":")[2]])
        lines[at] = lines[at].partition(b":")[0] + b": " + value + b"\n"
    else:
        lines[at] = _mutated_line(lines[at], rng.choice([files[name], other]), rng)
    files[name] = b"".join(lines)


def _mutated_line(line, other_text, rng):
    tokens = _TOKEN.findall(line) or [b""]
    start = rng.randrange(min(4, len(tokens) - 1), len(tokens))
    stop = start + rng.choice([0, 1, 1, 1, 2, 4])
    piece, choice = rng.choice(_PIECES).encode(), rng.random()
    if choice < 0.3:
        piece = rng.choice(re.findall(rb"\w+", other_text) or [b""])
    elif choice < 0.4:
        piece = b""
    elif choice < 0.42:  # Long runs show time that grows faster than the text.
        piece = b"".join(tokens[start:stop]) or piece
        piece *= rng.choice([100, 3000, 60_000]) // len(piece)
    return b"".join([*tokens[:start], piece, *tokens[stop:]])


def check(files, folder):
    files = {name: data for name, data in files.items() if name in _NAMES}
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    try:
        specs = load_specs(folder)
    except CommandError as error:
        assert "holds no operator specs" in str(error)
        return False
    print_diagnostics(specs.diagnostics, io.StringIO())
    texts = {f"{folder}/{name}": data.decode(errors="replace") for name, data in files.items()}
    line_counts = {file: len(text.splitlines()) for file, text in texts.items()}
    for found in specs.diagnostics:
        assert 1 <= found.location.line <= line_counts[found.location.file] + 2, found
        assert found.location.column >= 1, found
    if has_errors(specs.diagnostics):
        return False
    for target in (native, paddle):
        generated = target.render(specs)
        for name, text in () if has_errors(generated.warnings) else generated.files.items():
            data = text.encode()
            if name.endswith((".py", ".pyi")):
                ast.parse(data, name)
    return True
