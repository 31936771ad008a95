import re

import pytest


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/extras.md",
        "docs/low-precision.md",
        "docs/optimizers.md",
        "docs/plugins.md",
    ],
)
def test_the_python_examples_run(checkout, run_python, page):
    examples = re.findall(r"```python\n(.*?)```", (checkout / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        run_python(example, prelude="")
