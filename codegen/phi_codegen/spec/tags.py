"""What an entry's `tags` and `dtypes` can say. Passes and readers ask for tags, not names."""

from collections.abc import Iterable

TAGS = {
    "pointwise": "each output element depends only on the inputs' elements at its own position",
    "formula": "its host kernels are made from the element-wise formula of its name",
    "random": "two equal calls can give different results",
    "data_dependent_shape": "an output's size depends on the inputs' values",
    "exact": "it only moves or picks values, and so rounds nothing",
    "index_output": "its last output holds indices, whatever the inputs' dtype",
    "reshape": "the result is the first input's elements, in their order, in another shape",
    "identity_if_unchanged": "a result of the first input's shape and dtype equals that input",
    "unsigned_zeros": "it gives no -0.0, or sums products, whose zeros have no fixed sign",
    "convolution": "it takes an image and then a filter, and the extras of conv2d",
    "sliding_window": "it slides a window over its first input, by `paddings` and `data_format`",
}

_CLASSES = {
    "floats": ("float16", "bfloat16", "float32", "float64"),
    "integers": ("uint8", "int8", "int16", "int32", "int64"),
}
_DTYPES = ("bool", *_CLASSES["integers"], *_CLASSES["floats"])
DTYPE_WORDS = (*_CLASSES, *_DTYPES)


def dtypes_named(words: Iterable[str]) -> tuple[str, ...]:
    named = {dtype for word in words for dtype in _CLASSES.get(word, (word,))}
    return tuple(dtype for dtype in _DTYPES if dtype in named)
