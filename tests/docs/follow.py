"""Follows a page of the manual as its reader would: `follow.py PAGE`, in a scratch folder.

Python blocks share one namespace, and all blocks share the folder.

  python    is run
  sh        is run with `bash -e`, but for the lines that NOT_RUN matches
  console   each `$` command is run, and must print what is shown
  output    is what the block before it must print

After `<!-- file: PATH -->`, a block is written to that file. After `<!-- not run: REASON -->`, only
Python's syntax, the options of phi-kernels and the targets of make are checked.
"""

import argparse
import contextlib
import difflib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
# These lines of a shell block are left out, though their targets and options are still checked.
NOT_RUN = {
    r"make\b": "it sets up .venv and builds",
    r"(pip|micromamba) ": "it downloads; tests/packaging installs the package",
    r"phi-kernels bench\b": "it times for minutes; test_bench.py runs the command",
    r"(\w+=\w+ )?phi-kernels conform$": "`make run` and `make fuzz` check every kernel",
    r"phi-kernels .*--backend cuda\b": "it needs a GPU; tests/cuda runs the command",
    r"benchmarks/run_on_gpu\.sh": "it needs a GPU",
    r"python .*--scheduler ": "it needs a cluster",
}
SHOWN_ONLY = ("text", "cpp", "yaml", "json")
_BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>not run|file): (?P<detail>\S[^\n]*) -->\n+)?"
    r"(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```\n"
    r"(?:\n?```output\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    line: int
    language: str
    text: str
    mark: str | None
    detail: str | None
    output: str | None


class StaleError(Exception):
    """The page says something that is not so."""


def blocks_of(page):
    text = page.read_text()
    for found in _BLOCK.finditer(text):
        code = re.sub(rf"(?m)^{found['indent']}", "", found["text"])
        line = text.count("\n", 0, found.start("text"))
        yield Block(line, found["language"], code, found["mark"], found["detail"], found["output"])


def lines_of(script):
    """Without comments, and with continued lines joined."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in script.replace("\\\n", " ").splitlines())
    return [line.strip() for line in lines if line.strip()]


def check_without_running(line):
    program = re.match(r"(?:\w+=\S+ )*(make|phi-kernels)\b([^|>;]*)", line)
    words = shlex.split(program[2]) if program else []
    if program and program[1] == "make":
        makefile = (CHECKOUT / "Makefile").read_text()
        for target in (word for word in words if "=" not in word):
            if not re.search(rf"(?m)^{re.escape(target)}:", makefile):
                raise StaleError(f"the Makefile has no target {target}")
    elif program:
        from importlib import import_module

        from phi_kernels_cli import COMMANDS, RUNTIME_COMMANDS

        parser = argparse.ArgumentParser(prog=f"phi-kernels {words[0]}", allow_abbrev=False)
        import_module({**COMMANDS, **RUNTIME_COMMANDS}[words[0]].module).add_arguments(parser)
        parser.parse_args(words[1:])


def report_not_run(block, reason):
    print(f"not run: {block.line}: {reason}")


def compare(shown, printed):
    """`...` stands for any text, and runs of white space are equal."""
    parts = [r"\s+".join(map(re.escape, part.split())) for part in shown.split("...")]
    if not re.fullmatch(".*?".join(parts), printed.strip(), re.DOTALL):
        changes = difflib.ndiff(shown.splitlines(), printed.splitlines())
        raise StaleError("the output differs from the page's:\n" + "\n".join(changes))


def run_shell(script, statuses=(0,)):
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode not in statuses:
        raise StaleError(f"exit status {done.returncode} from\n{script}\n{done.stdout}")
    return done.stdout


def follow_shell(block):
    kept = []
    for line in lines_of(block.text):
        reasons = (reason for pattern, reason in NOT_RUN.items() if re.match(pattern, line))
        if block.mark:
            check_without_running(line)
        elif reason := next(reasons, None):
            check_without_running(line)
            report_not_run(block, reason)
        else:
            kept.append(line)
    printed = run_shell("\n".join(kept))
    if block.output is not None and not block.mark:
        compare(block.output, printed)


def follow_transcript(block):
    """A command may report findings, with status 1, as long as the page shows them."""
    before, *turns = re.split(r"(?m)^\$ ", block.text.replace("\\\n", " "))
    if before or not turns:
        raise StaleError("a console block starts with `$ ` and a command")
    for turn in turns:
        command, _, shown = turn.partition("\n")
        if block.mark:
            check_without_running(lines_of(command)[0])
        else:
            compare(shown, run_shell(command, statuses=(0, 1) if shown.strip(". \n") else (0,)))


def follow_python(block, page, names):
    code = compile("\n" * block.line + block.text, page, "exec")
    if block.mark:
        return
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    if block.output is not None:
        compare(block.output, printed.getvalue())


def follow(page):
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.mark == "not run":
            report_not_run(block, block.detail)
        try:
            if block.mark == "file":
                Path(block.detail).parent.mkdir(parents=True, exist_ok=True)
                Path(block.detail).write_text(block.text)
            elif block.language == "python":
                follow_python(block, page, names)
            elif block.language == "console" or block.text.startswith("$ "):
                follow_transcript(block)
            elif block.language == "sh":
                follow_shell(block)
            elif block.language not in SHOWN_ONLY and (
                block.language or re.search(r"(?m)^(phi-kernels|import) ", block.text)
            ):
                raise StaleError(f"name the language: python, sh, console, {', '.join(SHOWN_ONLY)}")
        except StaleError as error:
            sys.exit(f"{page}:{block.line}: {error}")


if __name__ == "__main__":
    sys.path[0] = ""  # As for a reader at Python's prompt.
    follow(Path(sys.argv[1]))
