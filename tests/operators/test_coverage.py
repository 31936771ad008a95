"""docs/coverage.md accounts for each of Paddle's oneDNN kernels, and what it says is so."""

import re

import pytest

import phi_kernels as phi


@pytest.fixture(scope="module")
def page(checkout):
    return (checkout / "docs/coverage.md").read_text()


def names_in(page, heading, column):
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = [line.split("|")[column + 1] for line in section.splitlines() if line.startswith("|")]
    return re.findall(r"`(\w+)`", " ".join(cells))


@pytest.fixture(scope="module")
def covered(page):
    return names_in(page, "Covered", 1)


@pytest.fixture(scope="module")
def left_out(page):
    return names_in(page, "Left out", 0)


def test_each_covered_kernel_is_on_both_backends(covered):
    backends = {name: {kernel.backend for kernel in phi.kernels(name)} for name in covered}
    assert [name for name in covered if not backends[name] >= {"onednn", "cpu"}] == []


def test_what_is_left_out_is_not_registered(left_out):
    assert [name for name in left_out if hasattr(phi, name)] == []


def test_the_counts_are_those_of_the_tables(checkout, covered, left_out):
    page = (checkout / "docs/performance.md").read_text()
    counts = re.search(r"registers (\d+) kernels for oneDNN\. (\d+) of.*?other (\d+)", page, re.S)
    assert [int(n) for n in counts.groups()] == [
        len({*covered, *left_out}),
        len(covered),
        len(left_out),
    ]


@pytest.mark.unsanitized
def test_the_tables_name_all_that_paddle_registers(run_python, covered, left_out):
    script = """
        import paddle
        for name, keys in paddle.base.core._get_registered_phi_kernels().items():
            if any(key.startswith("(ONEDNN") for key in keys):
                print(name)
    """
    assert sorted(covered + left_out) == sorted(run_python(script, prelude="").split())
