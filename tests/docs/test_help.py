"""The command explains itself, and what it shows as examples are calls that it takes."""

import re
import shlex
from argparse import ArgumentParser
from importlib import import_module

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels_cli import COMMANDS, RUNTIME_COMMANDS, main

ALL = {**COMMANDS, **RUNTIME_COMMANDS}


@pytest.fixture
def call(capsys):
    def run(*words):
        try:
            status = main(words)
        except SystemExit as end:
            status = end.code
        return status, "".join(capsys.readouterr())

    return run


def parser_of(name):
    parser = ArgumentParser(allow_abbrev=False)
    import_module(ALL[name].module).add_arguments(parser)
    return parser


@pytest.mark.parametrize("name", ALL)
def test_help_has_a_valid_example_and_describes_each_argument(call, name):
    status, text = call(name, "--help")
    assert (status, text) == (0, call("help", name)[1])
    examples = re.findall(r"(?m)^  (?:.*\$\()?phi-kernels ([^)>\n]*)", text)
    calls = [shlex.split(example) for example in examples]
    assert name in [words[0] for words in calls]
    for command, *words in calls:
        parser_of(command).parse_args(words)
    assert [action.dest for action in parser_of(name)._actions if not action.help] == []


@pytest.mark.parametrize(("words", "expected"), [(["--help"], 0), (["help"], 0), ([], 2)])
def test_the_overview_lists_every_command(call, words, expected):
    status, text = call(*words)
    assert status == expected
    assert all(re.search(rf"\n  {name} +{re.escape(ALL[name].summary)}\n", text) for name in ALL)


def test_the_manual_shows_every_command(checkout):
    pages = "".join(page.read_text() for page in checkout.glob("docs/*.md"))
    assert [name for name in ALL if f"phi-kernels {name} " not in pages] == []


def test_the_version_is_the_packages(call):
    assert call("--version") == (0, f"phi-kernels {phi.__version__}\n")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("confrom", "did you mean 'conform'?"),
        ("help migrat", "did you mean 'migrate'?"),
        ("--json list", "start with one of gen, list"),
        ("list --jsno", "did you mean '--json'?"),
        ("conform --dtyeps=float32", "did you mean '--dtypes'?"),
        ("conform conv2d", "'conv2d'; --help has examples"),
        ("migrate a.cc --target fluid", "paddle"),
        ("check Paddle", "give their folder as --yaml"),
        ("run model.onx", "error: model.onx: No such file"),
        ("run --input x.npy", "MODEL is missing"),
        ("run --input x.npy photo.npy", "MODEL is missing"),
        ("run model.onnx --input x=x.npy --output ./x.npy", "would replace a file"),
        ("run model.onnx --input x.npy --output model.onnx", "would replace a file"),
        ("run model.onnx --input arrays.npz", "give each input as a .npy file"),
        ("conform --ops my_op", "a plug-in's operators need --load"),
        ("doc conv2", "did you mean 'conv2d'?"),
    ],
)
def test_a_mistake_gets_advice(call, in_readers_folder, words, advice):
    np.savez("arrays.npz", x=[1.0])
    status, text = call(*words.split())
    assert status == 2 and advice in text


def test_an_option_may_stand_between_operands(call, in_readers_folder):
    assert call("run", "--input", "x.npy", "model.onnx") == (
        0,
        call("run", "model.onnx", "--input", "x.npy")[1],
    )
    assert call("explain", "relu", "--json", "2x3") == call("explain", "relu", "2x3", "--json")
    assert "no operator is named '--json'" in call("list", "--", "--json")[1]


def test_a_repeated_option_replaces_the_first(call):
    fixed = ("conform", "--cases", "1", "--dtypes", "float32")
    assert call(*fixed, "--ops", "relu", "--ops", "exp") == call(*fixed, "--ops", "exp")


def test_explain_takes_a_list_of_tensors(call):
    assert "out: float32[2, 8]" in call("explain", "concat", "[2x3, 2x5]", "axis=1")[1]
    assert call("explain", "relu", "[3,3]")[0] == 2


def test_doc_prints_every_operator_or_the_named_ones(call):
    def headings(*names):
        return re.findall(r"(?m)^## (.*)", call("doc", *names)[1])

    assert set(headings()) == {*phi.operators(), "Extras"}
    assert headings("softmax", "extras", "add") == ["softmax", "Extras", "add"]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: phi.explain(phi.relu(np.ones((9, 9)))), r"op is .{,40}; expected an operator"),
        (lambda: phi.autocast("bf16"), "expected bfloat16 or float16"),
        (lambda: phi.capture(phi.relu, np.ones(2), dynamic=[0]), "expected axes by input"),
    ],
)
def test_a_mistake_in_python_gets_advice(mistake, advice):
    with pytest.raises(phi.ArgumentTypeError, match=f"(?s){advice}"):
        mistake()
