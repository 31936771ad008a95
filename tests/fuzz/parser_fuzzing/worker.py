"""The process that runs inputs. fuzz.py starts it, and reports on it if it dies."""

import gc
import hashlib
import importlib
import json
import os
import random
import shutil
import sys
import time
import traceback
import types
import warnings
from pathlib import Path

from parser_fuzzing.records import Records, pack, unpack

_PACKAGES = ("phi_codegen.", "phi_kernels.")
_LONGEST_INPUT = 1 << 17


class Worker:
    def __init__(self, target_name, records):
        from parser_fuzzing.guards import Watch

        self.target = importlib.import_module(f"parser_fuzzing.{target_name}")
        self.records = records
        self.folder = records.folder / "scratch/input"
        self.watch = Watch(self.folder)

    def execute(self, packed):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.records.current.write_bytes(packed)
        is_accepted = False
        try:
            with self.watch.one_input():
                is_accepted = self.target.check(unpack(packed), self.folder)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = next((f for f in reversed(frames) if "/phi_" in f.filename), frames[-1])
            kind = f"{type(error).__name__} at {Path(last.filename).name} in {last.name}"
            self.records.note_finding(kind, traceback.format_exc()[-6000:])
        else:
            self.records.note_outcome("accepted" if is_accepted else "refused")
        self.records.current.unlink()
        return is_accepted

    def mutated(self, packed, rng):
        files = unpack(packed)
        for _ in range(rng.choice([1, 1, 1, 2, 3]) if files else 0):
            self.target.mutate(files, rng)
        return pack(files)

    def run_blind(self, count):
        rng, seeds = random.Random(0), list(map(pack, self.target.seeds()))
        for _ in range(count):
            self.execute(self.mutated(rng.choice(seeds), rng))

    def run_guided(self, atheris, seconds):
        accepted_hashes, accepted_corpus = set(), []

        def execute(packed):
            if time.process_time() > seconds:
                os._exit(0)  # libFuzzer has no limit on CPU time.
            if self.execute(packed):
                accepted_hashes.add(hash(packed))

        def mutate(packed, longest, seed):
            rng = random.Random(seed)
            # The corpus fills with broken inputs, whose children all stop at the same check.
            if hash(packed) in accepted_hashes:
                accepted_hashes.remove(hash(packed))
                accepted_corpus.append(packed)
            if accepted_corpus and rng.random() < 0.7:
                packed = rng.choice(accepted_corpus)
            if rng.random() < 0.1:  # libFuzzer's own mutations know what the code compares with.
                return atheris.Mutate(packed, min(longest, len(packed) + 16))
            return self.mutated(packed, rng)[:longest]

        corpus = self.records.corpus
        for seed in () if any(corpus.iterdir()) else map(pack, self.target.seeds()):
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        # Our guards see to crashes, time and memory.
        off = "rss_limit_mb handle_segv handle_abrt handle_bus handle_fpe handle_ill"
        options = [f"-{name}=0" for name in off.split()]
        options += [f"-max_len={_LONGEST_INPUT}", "-mutate_depth=1", "-report_slow_units=9999"]
        options += ["-timeout=3600", f"-artifact_prefix={self.records.folder}/"]
        atheris.Setup(["worker", str(corpus), *options], execute, custom_mutator=mutate)
        atheris.Fuzz()


def _instrument_the_product(atheris):
    """`atheris.instrument_imports` sees nothing of an editable install."""
    functions = [each for each in gc.get_objects() if type(each) is types.FunctionType]
    ours = [f for f in functions if f.__globals__.get("__name__", "").startswith(_PACKAGES)]
    assert ours, "the target has imported nothing of the product"
    for function in ours:
        atheris.instrument_func(function)


def main(records, target, seconds, blind, replay):
    warnings.simplefilter("ignore")
    if seconds:
        import atheris

        worker = Worker(target, records)
        _instrument_the_product(atheris)
        worker.run_guided(atheris, seconds)
    elif blind:
        Worker(target, records).run_blind(blind)
    else:
        worker = Worker(target, records)
        for file in replay:
            worker.execute(Path(file).read_bytes())


if __name__ == "__main__":
    main(Records(Path(sys.argv[1])), **json.loads(sys.argv[2]))
