"""What an entry's `tags` can say of its operator. Passes and readers ask for tags, not names."""

TAGS = {
    "pointwise": "each output element depends only on the inputs' elements at its own position",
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
