"""The 3x3 convolutions that Winograd's algorithms take, which the usual cases seldom draw."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Draw, reference
from phi_kernels.conformance.families.conv import conv, terms
from phi_kernels.conformance.families.epilogue import draw_epilogue
from phi_kernels.conformance.families.windows import image_shape


def _cases(draw: Draw) -> Arguments:
    batch, channels, outputs = draw.batch(), draw.size(), draw.size()
    paddings, sides = draw.integers(2, 0, 2), draw.integers(2, 3, 10)
    data_format = draw.pick(("NCHW", "NHWC"))
    call = {
        "input": draw.tensor(image_shape(batch, channels, sides, data_format)),
        "filter": draw.tensor([outputs, channels, 3, 3], scale=(9 * channels) ** -0.5),
        "paddings": paddings,
        "data_format": data_format,
    }
    if draw.extras or draw.gradient_extras:
        call["conv_algorithm"] = draw.pick(("winograd4", "winograd2", "direct", "onednn"))
    if draw.extras:
        counts = (np.add(sides, np.multiply(paddings, 2)) - 2).tolist()
        shape = image_shape(batch, outputs, counts, data_format)
        call.update(draw_epilogue(draw, shape, data_format))
    return call


reference("conv2d", _cases, variant="algorithms", dtypes=["float32"], terms=terms)(conv)
