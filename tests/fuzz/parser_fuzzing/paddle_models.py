"""Paddle's model files, both the legacy protobuf and PIR's JSON."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from parser_fuzzing import running
from parser_fuzzing.mutations import mutated_json, mutated_message
from parser_fuzzing.paddle_weights import weights_file
from phi_kernels import registry
from phi_kernels.readers import read_model
from phi_kernels.readers.paddle import messages, signatures
from phi_kernels.readers.paddle.assembly import specs

_READER_TESTS = Path(__file__).parents[2] / "readers"
_OPERATORS = sorted({*signatures._RULES, *(o for o in registry.operators() if "_grad" not in o)})
_EXTRAS = [spelling for extra in specs().extras for spelling in extra.spellings]
_LEGACY_WORDS = [*_OPERATORS, *_EXTRAS, *(entry.legacy_name for entry in specs().compat)]
_PIR_WORDS = [f"1.{op}" for op in _OPERATORS] + _EXTRAS
_PIR_WORDS += [
    "p",
    "0.combine",
    "0.split",
    "0.slice",
    "0.t_vec",
    "0.t_f16",
    "0.t_bool",
    "0.t_i8",
    "1.add_",
    "1.if",
] * 9


def seeds():
    """Each kind of operator in the tests' networks, as a model of its own, which runs quickly."""
    for file in sorted(_READER_TESTS.glob("legacy/*.pdmodel")):
        yield from legacy_parts(file)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, _READER_TESTS / "export_paddle.py", folder]
        subprocess.run(command, check=True, capture_output=True)
        for file in sorted(Path(folder).glob("*.json")):
            yield from _pir_parts(file)


def _part(last, reads, writes, may_be_fed):
    """The numbers of an operator and of those that it needs; and the values to feed them."""
    kept, fed, pending = set(), set(), [last]
    while pending:
        kept.add(number := pending.pop())
        for value in reads[number]:
            makers = [n for n in range(number) if value in writes[n]]
            if makers and may_be_fed(value, makers[-1]):
                fed.add(value)
            else:
                pending += set(makers[-1:]) - kept
    return sorted(kept), sorted(fed)


def legacy_parts(file):
    block = messages.Program.FromString(file.read_bytes()).blocks[0]
    weights = read_model(file).constants
    variables = {variable.name: variable for variable in block.variables}
    reads = [[name for slot in op.inputs for name in slot.variables] for op in block.ops]
    writes = [[name for slot in op.outputs for name in slot.variables] for op in block.ops]

    def may_be_fed(name, maker):
        return block.ops[maker].type == "feed" or len(variables[name].type.dense.tensor.dims) > 1

    def end(kind, side, slot, name, column):
        slots = {side: [{"name": slot, "variables": [name]}]}
        return {"type": kind, "attributes": [{"name": "col", "int": column}], **slots}

    for kind, last in {op.type: n for n, op in enumerate(block.ops)}.items():
        if kind in ("feed", "fetch"):
            continue
        kept, fed = _part(last, reads, writes, may_be_fed)
        results = [s.variables[0] for s in block.ops[last].outputs if s.name in ("Out", "Y")]
        ops = [end("feed", "outputs", "Out", name, column) for column, name in enumerate(fed)]
        ops += [_without_notes(block.ops[number]) for number in kept]
        ops += [end("fetch", "inputs", "X", (results or writes[last])[0], 0)]
        names = sorted({name for number in kept for name in reads[number] + writes[number]})
        part = messages.Program(blocks=[{"variables": map(variables.get, names), "ops": ops}])
        used = {name: weights[name] for name in names if name in weights}
        yield {"m.pdmodel": part.SerializeToString(), "m.pdiparams": weights_file(used)}


def _without_notes(op):
    attributes = [each for each in op.attributes if not each.name.startswith(("op_", "with_quant"))]
    return {"type": op.type, "inputs": op.inputs, "outputs": op.outputs, "attributes": attributes}


def _pir_parts(file):
    document, weights = json.loads(file.read_text()), read_model(file).constants
    block = document["program"]["regions"][0]["blocks"][0]
    ops = [{key: op[key] for key in "#AIO" if key in op} for op in block["ops"]]
    results = [op["O"] if op["#"] != "p" else [op["O"]] for op in ops]
    values = {result["%"]: result for listed in results for result in listed}
    reads = [[operand["%"] for operand in op.get("I", ())] for op in ops]
    writes = [[result["%"] for result in listed] for listed in results]

    def may_be_fed(value, maker):
        kind = values[value]["TT"]
        return ops[maker]["#"] != "p" and kind["#"] == "0.t_dtensor" and len(kind["D"][1]) > 1

    def end(kind, operands, result):
        name = {"N": "name", "AT": {"#": "0.a_str", "D": f"{kind}{result['%']}"}}
        column = {"N": "col", "AT": {"#": "0.a_i32", "D": 0}}
        return {"#": f"1.{kind}", "A": [name, column], "I": operands, "O": [result]}

    for kind, last in {op["#"]: n for n, op in enumerate(ops)}.items():
        if kind in ("p", "1.data", "1.fetch") or results[last][0]["TT"]["#"] != "0.t_dtensor":
            continue
        kept, fed = _part(last, reads, writes, may_be_fed)
        block["ops"] = [end("data", [], values[value]) for value in fed] + [ops[n] for n in kept]
        block["ops"] += [end("fetch", [{"%": writes[last][0]}], results[last][0] | {"%": 9999})]
        names = {ops[number]["A"][3] for number in kept if ops[number]["#"] == "p"}
        used = {name: weights[name] for name in names & weights.keys()}
        yield {"m.json": json.dumps(document).encode(), "m.pdiparams": weights_file(used)}


def mutate(files, rng):
    if "m.json" in files:
        files["m.json"] = mutated_json(files["m.json"], _PIR_WORDS, rng)
    else:
        model = files.get("m.pdmodel", b"")
        files["m.pdmodel"] = mutated_message(model, messages.Program, _LEGACY_WORDS, rng)


def check(files, folder):
    name = "m.json" if "m.json" in files else "m.pdmodel"
    running.write({name: b""} | files, folder, [name, "m.pdiparams"])
    return running.load_and_run(folder / name)
