"""The scripts of tests/soak, at small sizes."""

import subprocess
import sys

import pytest


@pytest.fixture
def soak(checkout):
    def run(script, *arguments):
        command = [sys.executable, checkout / "tests/soak" / script, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_eight_threads_get_their_own_results_while_the_settings_change(soak):
    assert "none wrong" in soak("calls.py", 4000)


@pytest.mark.unsanitized
def test_threads_that_end_leave_nothing_behind(soak):
    assert "100 short threads" in soak("short_threads.py", 100)


@pytest.mark.unsanitized
def test_memory_levels_off_over_new_shapes_and_can_be_freed(soak):
    assert "400 shapes" in soak("shapes.py", 400)


@pytest.mark.unsanitized
def test_memory_may_run_out_anywhere_and_the_next_call_works(soak):
    assert "the others right" in soak("starved.py", 4)


@pytest.mark.unsanitized
def test_a_kill_ctrl_c_or_a_full_disk_loses_no_file(soak):
    writers = ["gen_output", "migrate", "rename", "fix", "new", "save", "run_model", "tuning_cache"]
    assert soak("saves.py", 4, *writers).count("nothing lost") == len(writers)
