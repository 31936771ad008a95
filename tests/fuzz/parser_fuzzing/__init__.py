"""Fuzz targets for the parsers. An input is a few files, as a dict of bytes by name.

A target is a module with three functions:

    seeds()               valid inputs
    mutate(files, rng)    changes an input in place, with a knowledge of its structure
    check(files, folder)  gives it to the product, and returns whether that accepted it. Whatever it
                          raises is a finding. It may use the empty `folder`
"""

TARGETS = ("specs", "paddle_models", "paddle_weights", "programs", "onnx_models")
