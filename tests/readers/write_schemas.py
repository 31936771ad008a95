"""Rewrites the ONNX reader's table of schemas from the installed onnx package.

Before the table takes a newer opset, see that the rules follow what that opset changes.
"""

import json

import onnx

from phi_kernels.readers.onnx import schemas
from phi_kernels.readers.onnx.messages import ATTRIBUTE_FIELDS


def letters(parameters, least):
    spelt = {"Single": "1", "Optional": "?", "Variadic": "+" if least >= len(parameters) else "*"}
    return "".join(spelt[each.option.name] for each in parameters)


def table(opset):
    found = {}
    for each in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not each.domain and each.since_version <= opset:
            attributes = sorted(each.attributes.items())
            row = [
                each.since_version,
                letters(each.inputs, each.min_input),
                letters(each.outputs, each.min_output),
                {name: ATTRIBUTE_FIELDS[int(kind.type)] for name, kind in attributes},
                [name for name, kind in attributes if kind.required],
            ]
            found.setdefault(each.name, []).append(row)
    return dict(sorted(found.items()))


if __name__ == "__main__":
    newest = onnx.defs.onnx_opset_version()
    lines = (f'"{op}":{json.dumps(rows, separators=",:")}' for op, rows in table(newest).items())
    schemas.TABLE.write_text(f'{{"opset":{newest},"operators":{{\n' + ",\n".join(lines) + "\n}}\n")
