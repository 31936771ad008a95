"""Compares the fused element-wise operators with Paddle's oneDNN kernels.

Paddle reaches those only from its inference predictor, so each call becomes a small model.
"""

from pathlib import Path

import numpy as np
import paddle
from paddle.static.io import append_fetch_ops, prepend_feed_ops

import phi_kernels as phi

ACTIVATIONS = {
    "abs": (0.0, 0.0),
    "clip": (-0.5, 0.75),
    "gelu_erf": (0.0, 0.0),
    "gelu_tanh": (0.0, 0.0),
    "hard_sigmoid": (0.2, 0.5),
    "hard_swish": (1 / 6, 0.5),
    "leaky_relu": (0.1, 0.0),
    "mish": (0.0, 0.0),
    "relu": (0.0, 0.0),
    "relu6": (0.0, 6.0),
    "sigmoid": (0.0, 0.0),
    "swish": (1.0, 0.0),
    "tanh": (0.0, 0.0),
}


def in_paddle(op, inputs, attributes):
    with paddle.pir_utils.OldIrGuard():
        program = paddle.static.Program()
        block = program.global_block()
        variables = {
            name: block.create_var(name=name, shape=x.shape, dtype=x.dtype, is_data=True)
            for name, x in inputs.items()
        }
        outputs = {"Out": block.create_var(name="Out", dtype="float32")}
        block.append_op(
            type=op, inputs=variables, outputs=outputs, attrs={**attributes, "use_onednn": True}
        )
        prepend_feed_ops(program, list(inputs))
        append_fetch_ops(program, ["Out"])
        Path("fused.pdmodel").write_bytes(program.desc.serialize_to_string())
    Path("fused.pdiparams").touch()
    config = paddle.inference.Config("fused.pdmodel", "fused.pdiparams")
    config.enable_mkldnn()
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    for name, x in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle("Out").copy_to_cpu()


def compare(op, *tensors, **attributes):
    want = in_paddle(op, dict(zip("XY", tensors, strict=False)), attributes)
    for use_onednn in (True, False):
        got = np.asarray(getattr(phi, op)(*tensors, **attributes, use_onednn=use_onednn))
        np.testing.assert_allclose(got, want, 1e-5, 1e-5, err_msg=f"{op} {attributes}", strict=True)


paddle.enable_static()
rng = np.random.default_rng(0)
x, y = 3 * rng.standard_normal((2, 4, 4), np.float32), rng.standard_normal(4, np.float32)
for name, (alpha, beta) in ACTIVATIONS.items():
    compare("fused_elementwise_add", x, y, fuse_activation=name, fuse_alpha=alpha, fuse_beta=beta)
for kind in ("add", "sub", "mul", "div"):
    op = f"fused_elementwise_{kind}"
    compare(op, x, y, axis=1, fuse_activation="tanh", fused_output_scale=2.0)
    compare(op, x, y, fused_unsqueeze2_axes=[0, 2])
    # Paddle's subtraction applies scale_out to x alone.
    scales = {"scale_x": 2.0, "scale_y": 4.0, "scale_out": 1.0 if kind == "sub" else 3.0}
    compare(op, x, y, fuse_activation="sigmoid", **scales)
compare("fused_softplus", x, beta=2.0, fuse_activation="tanh")
