"""ONNX: `model` reads a file, `lowering` turns its nodes into our operators by `rules`."""
