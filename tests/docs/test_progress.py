"""Long commands show progress on a terminal, and leave no trace of it there or in a pipe."""

import contextlib
import os
import pty
import re
import sys
import termios
import threading

import pytest

from phi_codegen import progress
from phi_kernels_cli import main

CLEAR = "\r\x1b[K"


@pytest.fixture
def at_terminal(monkeypatch):
    """Runs a function with both streams on a pseudo-terminal, and returns what arrives there."""

    def run(function, *args, columns=80, kind="xterm"):
        screen, device = pty.openpty()
        termios.tcsetwinsize(device, (24, columns))
        received = bytearray()

        def read():
            with contextlib.suppress(OSError):  # The other end has closed.
                while chunk := os.read(screen, 4096):
                    received.extend(chunk)

        reader = threading.Thread(target=read)
        reader.start()
        with open(device, "w") as stream, monkeypatch.context() as patch:
            patch.setenv("TERM", kind)
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream)
            function(*args)
        reader.join()
        os.close(screen)
        return received.decode().replace("\r\n", "\n")

    return run


def left_on_screen(text):
    return "\n".join(line.rpartition(CLEAR)[2] for line in text.split("\n"))


@pytest.mark.usefixtures("in_readers_folder")
@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("check backends/npu", "checking files: 1/1"),
        ("check --yaml Paddle", "reading specs: 1/"),
        ("diff Paddle-old Paddle backends/npu", "checking files: 1/1"),
        ("migrate tests/migrate/legacy_kernels", "converting classes: 1/"),
        ("migrate tests/migrate/legacy_kernels --rename-only", "renaming in files: 1/"),
        ("gen --yaml Paddle --out generated", "writing to generated"),
        ("inspect model.onnx", "reading model.onnx"),
        ("run model.onnx --input x.npy", "running model.onnx"),
        ("run model.onnx --input missing.npy", "running model.onnx"),
        ("conform --ops relu --cases 1 --dtypes float32", "1/1, 0 failed: relu"),
        ("bench --only chain --match 1x8 --threads 1 --rounds 1", "1 of 1"),
        ("build broken", "compiling files: 1/1"),
    ],
)
def test_a_terminal_gets_progress_and_a_pipe_gets_none(at_terminal, capsys, command, shown):
    os.mkdir("broken")
    with open("broken/kernel.cc", "w") as source:
        source.write("#error unfinished\n")

    def figures_aside(text):
        return sorted(re.sub(r"[\d.*]+|missed|met", "", text).split())

    seen = at_terminal(main, command.split())
    assert shown in seen and shown not in left_on_screen(seen)
    main(command.split())
    piped = "".join(capsys.readouterr())
    assert not re.search("[\r\x1b]", piped)
    assert figures_aside(left_on_screen(seen)) == figures_aside(piped)


def interrupted(text):
    with contextlib.suppress(KeyboardInterrupt), progress.on_terminal():
        progress.show(text)
        raise KeyboardInterrupt


def test_the_line_is_plain_text_that_fits_and_ctrl_c_clears_it(at_terminal):
    assert at_terminal(interrupted, "a\x1b[2J\nlong name", columns=9) == f"{CLEAR}a?[2J?lo{CLEAR}"


def test_a_dumb_terminal_and_a_librarys_caller_get_none(at_terminal):
    assert at_terminal(interrupted, "text", kind="dumb") == ""
    assert at_terminal(progress.show, "text") == ""


def test_a_terminal_gets_the_reference_as_plain_text(at_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    text = at_terminal(main, ["doc", "conv2d"])
    assert "[out_channels" in text and "\\" not in text
    assert max(map(len, text.splitlines())) <= 60
