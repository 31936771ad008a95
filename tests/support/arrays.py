"""Arrays that the tests of several folders need. pytest has this folder on its path."""

import numpy as np


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def channels_last(image):
    """The same values and shape, with axis 1 innermost in memory."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(image, 1, -1)), -1, 1)
