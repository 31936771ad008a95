"""Kills, interrupts and fills the disk under everything that writes files.

Each fault strikes a forked child, once at each of its operations on the file system, and inside
writes by way of RLIMIT_FSIZE. Usage: saves.py MOMENTS [WRITER...]
"""

import contextlib
import errno
import io
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np

import phi_kernels as phi
from phi_codegen.output import write_output
from phi_kernels_cli import main

FAULT_WAS_NOT_REACHED, UNCAUGHT = 98, 99
TAKES_SPACE = ("open", "os.mkdir", "os.link")
SPEC = """
- op : {}
  args : (Tensor x, float {})
  output : Tensor(out)
  kernel :
    func : {}
"""
HEAD = """template <typename T, typename Context>
void Ramp(const Context& c, const DenseTensor& x, double slope, DenseTensor* out)"""
LEGACY = """
template <typename T>
class Old : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    Use(ctx.Input<phi::DenseTensor>("X"), ctx.Output<phi::DenseTensor>("Out"));
  }
};
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_specs(*ops, attribute="slope"):
    write({"specs/ops.yaml": "".join(SPEC.format(op, attribute, op) for op in ops)})


def command(words):
    return lambda: main(words.split())


def library_call(call):
    def run():
        try:
            call()
        except OSError:
            return 2
        except KeyboardInterrupt:
            return 130
        return 0

    return run


def scaling_program(factor):
    w = np.full((64, 64), factor, np.float32)
    return phi.capture(lambda x: phi.matmul(x, w), w)


def gen():
    run = command("gen --yaml specs --target paddle --out out")
    write_specs("ramp", "gone")
    assert run() == 0
    write({"out/mine.txt": "mine"})
    write_specs("ramp", "added", attribute="gain")
    return run


def gen_output():
    """What `gen` ends with, which is far quicker than the whole command."""
    write_output(Path("out"), "t", {"a.h": "a", "old/b.h": "b", "c.h": "c"})
    write({"out/mine.txt": "mine"})
    files = {"a.h": "a2", "new/d.h": "d", "c.h": "c"}
    return library_call(lambda: write_output(Path("out"), "t", files))


def migrate():
    write_specs("ramp")
    registration = '#include "old.h"\nREGISTER_OP_CPU_KERNEL(ramp, Old<float>);\n'
    write({"src/old.h": LEGACY, "src/old.cc": registration})
    return command("migrate src --yaml specs --write")


def rename():
    write(
        {
            "src/mkldnn/mkldnn_tools.h": "class PoolMKLDNNHandler {};\n",
            "src/mkldnn/pool.cc": '#include "mkldnn/mkldnn_tools.h"\nPoolMKLDNNHandler pool;\n',
            "src/user.cc": '#include "mkldnn/mkldnn_tools.h"\nPoolMKLDNNHandler user;\n',
        }
    )
    return command("migrate src --rename-only --write")


def fix():
    write_specs("ramp")
    registration = "PD_REGISTER_KERNEL(ramp, CPU, ALL_LAYOUT, Ramp, float) {}\n"
    write({"src/a.h": f"{HEAD};\n", "src/a.cc": f'#include "a.h"\n{HEAD} {{}}\n{registration}'})
    return command("check src/a.cc src/a.h --yaml specs --fix")


def new():
    return command("new my_op")


def save():
    scaling_program(1).save("model.phi")
    program = scaling_program(2)
    return library_call(lambda: program.save("model.phi"))


def run_model():
    scaling_program(1).save("model.phi")
    np.save("x.npy", np.ones((64, 64), np.float32))
    np.savez("y.npz", out=np.zeros(3))
    return command("run model.phi --input x=x.npy --output y.npz")


def trace():
    write({"trace.json": "{}"})
    cost = scaling_program(1).cost()
    return library_call(lambda: cost.write_chrome_trace("trace.json"))


def drawing():
    write({"plan.svg": "<svg/>"})
    plan = scaling_program(1).explain()
    return library_call(lambda: plan.draw("plan.svg"))


WRITERS = [gen, gen_output, migrate, rename, fix, new, save, run_model, trace, drawing]
# After a kill, these cannot tell their own draft from that of a process that is still writing.
MAY_LEAVE_A_DRAFT = [new, save, run_model, trace, drawing]


def contents(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:  # Its bytes hold the time of writing.
        return tuple((name, archive.read(name)) for name in archive.namelist())


def snapshot():
    return {path: contents(path) for path in Path().rglob("*") if path.is_file()}


def without_drafts(files, *known):
    return {
        path: data
        for path, data in files.items()
        if any(path in names for names in known) or not any(p[0] == "." for p in path.parts)
    }


def at_operation(number, strike):
    """Calls strike(event, is_first) before this change to the file system, and each later one."""
    seen = 0

    def hook(event, args):
        nonlocal seen
        if event == "open":
            if isinstance(args[0], int) or not args[2] & (os.O_WRONLY | os.O_RDWR):
                return
        elif event not in ("os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir"):
            return
        seen += 1
        if seen > number:
            strike(event, seen == number + 1)

    sys.addaudithook(hook)
    return lambda: seen > number


def kill(number):
    return at_operation(number, lambda *_: os.kill(os.getpid(), signal.SIGKILL))


def interrupt(number):
    """Python raises KeyboardInterrupt once the operation has returned."""

    def on_return(frame, event, function):
        if event == "c_return":
            raise KeyboardInterrupt

    return at_operation(number, lambda _, is_first: is_first and sys.setprofile(on_return))


def fill_disk(number):
    def strike(event, is_first):
        if event in TAKES_SPACE or (is_first and event == "os.rename"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return at_operation(number, strike)


def fill_disk_in_a_write(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    return lambda: True


def kill_in_a_write(size):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return fill_disk_in_a_write(size)


@contextlib.contextmanager
def silence():
    sink = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
        yield


def in_child(run, fault, moment):
    """The exit status, which is negative after a signal."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = UNCAUGHT
    try:
        with silence():
            was_reached = fault(moment)
            status = run()
        status = status if was_reached() else FAULT_WAS_NOT_REACHED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def spread(count, most):
    return sorted({round(x) for x in np.linspace(0, count - 1, most)})


def strike_at_all_moments(writer, root, most):
    def start_from(source):
        shutil.rmtree(root / "work", ignore_errors=True)
        os.chdir(shutil.copytree(source, root / "work"))

    def check(fault, moment):
        start_from(root / "start")
        status, found = in_child(run, fault, moment), snapshot()
        where = f"{writer.__name__}: {fault.__name__} at {moment} gave status {status}"
        assert status < 0 or status in (0, 2, 130, FAULT_WAS_NOT_REACHED), where
        visible = without_drafts(found, before, after)
        if status in (0, FAULT_WAS_NOT_REACHED):
            assert visible == after, where
        elif status > 0:
            assert (visible if fault is interrupt else found) == before or visible == after, where
        for path, data in visible.items():
            is_whole = data in (before.get(path), *after.values()) or path.name[0] == "."
            assert is_whole, f"{where} and tore {path}"
        assert before.keys() & after.keys() <= found.keys(), f"{where} and lost a file"
        with silence():
            assert run() == 0 or visible == after, f"{where}, and the next run failed"
        found = snapshot()
        if writer in MAY_LEAVE_A_DRAFT:
            found = without_drafts(found, after)
        differing = {path for path in found | after if found.get(path) != after.get(path)}
        assert not differing, f"{where}, and the next run did not mend {differing}"
        return status

    (root / "start").mkdir()
    os.chdir(root / "start")
    with silence():
        run = writer()
        before = snapshot()
        start_from(root / "start")
        assert run() == 0
    after = snapshot()
    assert after != before
    largest = max(path.stat().st_size for path in after if after[path] != before.get(path))

    operations = 0
    while (status := check(kill, operations)) != FAULT_WAS_NOT_REACHED:
        assert status == -signal.SIGKILL
        operations += 1
    trials = [(f, n) for f in (interrupt, fill_disk) for n in spread(operations, most)]
    for fault, moment in trials:
        check(fault, moment)
    sizes = spread(largest, most)
    for size in sizes:
        assert check(kill_in_a_write, size) == -signal.SIGXFSZ
        assert check(fill_disk_in_a_write, size) == 2
    return operations + len(trials) + 2 * len(sizes)


def strike_the_tuning_cache(root, most):
    """C++ writes it, so only the faults inside a write reach it."""
    os.environ["PHI_KERNELS_CACHE_DIR"] = str(root)
    file = root / "tuning-1.txt"

    def search(side):
        x, w = np.ones((1, 32, side, side), np.float32), np.ones((32, 32, 3, 3), np.float32)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert np.allclose(phi.conv2d(x, w, exhaustive_search=True), 288)
            time.sleep(0)  # The warning comes as soon as Python can give it.
        return 2 if caught else 0

    def no_fault(_):
        return lambda: True

    assert in_child(lambda: search(24), no_fault, 0) == 0
    if not file.exists():  # Without AVX2, there is nothing to choose from.
        return 0
    old = file.read_text()
    sizes = spread(len(old), most)
    for size in sizes:
        assert in_child(lambda: search(25), kill_in_a_write, size) == -signal.SIGXFSZ
        assert in_child(lambda: search(25), fill_disk_in_a_write, size) == 2
        assert file.read_text() == old
    assert in_child(lambda: search(25), no_fault, 0) == 0
    assert set(old.splitlines()) < set(file.read_text().splitlines())
    return 2 * len(sizes)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    most_moments, by_name = int(sys.argv[1]), {writer.__name__: writer for writer in WRITERS}
    for name in sys.argv[2:] or [*by_name, "tuning_cache"]:
        with tempfile.TemporaryDirectory() as folder:
            if name == "tuning_cache":
                faults = strike_the_tuning_cache(Path(folder), most_moments)
            else:
                faults = strike_at_all_moments(by_name[name], Path(folder), most_moments)
            os.chdir("/")
        print(f"{name}: {faults} faults, nothing lost", flush=True)
