"""What an entry's `tags` can say of its operator. Passes and readers ask for tags, not names."""

TAGS = {
    "pointwise": "each output element depends only on the inputs' elements at its own position",
    "random": "two equal calls can give different results",
    "data_dependent_shape": "an output's size depends on the inputs' values",
}
