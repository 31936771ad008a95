"""One run of `migrate --out`: finds the operators, migrates each, and has them compiled."""

from __future__ import annotations

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.diagnostics import did_you_mean, quote
from phi_codegen.excerpts import count_of
from phi_codegen.migrate.backends import CPU
from phi_codegen.migrate.compiling import CompilerError
from phi_codegen.migrate.findings import Outcome, Status, Todo
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.legacy.registrations import read_registrations
from phi_codegen.migrate.plugin.checking import Checker
from phi_codegen.migrate.plugin.definitions import read_definitions
from phi_codegen.migrate.plugin.folder import OutFolder, Pieces
from phi_codegen.migrate.plugin.installed import InstalledPaddle
from phi_codegen.migrate.plugin.operators import Migration, Part
from phi_codegen.migrate.plugin.units import Unit
from phi_codegen.migrate.text.source import Source
from phi_codegen.spec import Role, Specs

_HOST_SUFFIXES = (".cc", ".cpp", ".cxx")
_MOST_COPYING_ROUNDS = 3
_BATCH = 16  # operators that are compiled together, and then written


@dataclass(eq=False)
class _Attempt:
    """The installed Paddle's helpers are tried first, then the legacy tree's, then no gradient."""

    op: str
    files: list[Source]
    copied: set[str] = field(default_factory=set)
    gradient_problems: list[Todo] = field(default_factory=list)
    rounds: int = 0


class _Tree(Corpus):
    """Resolves includes. It parses nothing, since few of its files may be wanted."""

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__([])
        for source in sources:
            self._by_path[source.path.resolve()] = source
            self._by_file_name[source.path.name].append(source)


class _Run:
    def __init__(
        self, sources: Sequence[Source], specs: Specs | None, include: Path, out: Path
    ) -> None:
        self._tree, self._specs, self._out = _Tree(sources), specs, out
        self._sources, self._paddle = sources, InstalledPaddle(include)
        self.outcomes: list[Outcome] = []

    def find(self, wanted: Sequence[str]) -> list[_Attempt]:
        defined: dict[str, Source] = {}
        implemented: dict[str, dict[Source, Outcome]] = defaultdict(dict)
        lone: dict[str, Outcome] = {}
        files = [
            s for s in self._sources if s.path.suffix in _HOST_SUFFIXES and "REGISTER_" in s.text
        ]
        named = re.compile(
            rf"\b(?:{'|'.join(map(re.escape, wanted))})(?:_grad)?\b" if wanted else ""
        )
        for file in progress.counted(
            [f for f in files if named.search(f.text)], "finding operators"
        ):
            unit = Unit(self._tree, [file])
            source = unit.prepared(file)
            for definition in read_definitions(unit, OpMakers(unit), source):
                defined.setdefault(definition.name, file)
                todo = definition.todo("it has no CPU kernel of the legacy kind in the given files")
                lone.setdefault(
                    definition.name,
                    Outcome(todo.file, todo.line, None, definition.name, todo=[todo]),
                )
            for registration in read_registrations(source):
                if registration.backend is CPU and not source.is_in_macro(registration.span[0]):
                    todo = source.todo(
                        registration.span[0],
                        "its REGISTER_OPERATOR was not found; give that file too",
                    )
                    outcome = Outcome(
                        todo.file, todo.line, None, registration.op, backend=CPU.name, todo=[todo]
                    )
                    implemented[registration.op][file] = outcome
        known = [op for op in dict.fromkeys([*defined, *implemented]) if not op.endswith("_grad")]
        for op in wanted:
            if op not in known:
                every = {
                    name for f in files for name in re.findall(r"REGISTER_OP\w+\(\s*(\w+)", f.text)
                }
                advice = (
                    "name its forward operator"
                    if op.endswith("_grad")
                    else did_you_mean(op, sorted(every), "give its file")
                )
                raise CommandError(f"the sources register no operator {quote(op)}; {advice}")
        if not known:
            raise CommandError("the sources register no legacy operator")
        attempts = []
        for op in wanted or known:
            if op in defined and op in implemented:
                gradient = f"{op}_grad"
                own = [
                    defined[op],
                    *implemented[op],
                    defined.get(gradient, defined[op]),
                    *implemented.get(gradient, ()),
                ]
                attempts.append(_Attempt(op, list(dict.fromkeys(own))))
            else:
                self.outcomes += implemented[op].values() if op in implemented else [lone[op]]
        return attempts

    def migrate(self, attempt: _Attempt) -> Migration:
        while True:
            unit = Unit(self._tree, attempt.files, sorted(attempt.copied))
            extras = list(self._extras(attempt.op))
            migration = Migration(attempt.op, unit, self._paddle, extras, attempt.gradient_problems)
            lost = [name for name in migration.missing if re.match("phi::|funcs::", name)]
            if not (headers := migration.headers_to_copy(lost)):
                return migration
            attempt.copied |= headers

    def _extras(self, op: str) -> Iterator[Declared]:
        for entry in self._specs.compat if self._specs else ():
            for extra in entry.extra_attrs if entry.legacy_name == op else ():
                default = extra.default.text if extra.default else None
                yield Declared(
                    Role.ATTRIBUTE,
                    extra.name,
                    extra.type.cpp_value,
                    default,
                    frozenset({"AsExtra"}),
                )

    def can_retry(self, attempt: _Attempt, migration: Migration, error: CompilerError) -> bool:
        """After the compiler's error. If not, the error is the operator's problem."""
        blamed = [name for name in migration.borrowed if re.search(rf"\b{name}\b", error.context)]
        attempt.rounds += 1
        if attempt.rounds <= _MOST_COPYING_ROUNDS and (
            headers := migration.headers_to_copy(blamed)
        ):
            attempt.copied |= headers
            return True
        has_gradient = "backward.yaml" in migration.specs
        name = f"{attempt.op}{'_grad' * has_gradient}.cc.partial"
        place = re.findall(rf"(?m)(?:^|/){attempt.op}\.cc:(\d+)", f"{error}\n{error.context}")
        todo = Todo(
            str(self._out / name),
            int(place[0]) if place else 1,
            1,
            f"the compiler says: {error.reason}",
        )
        (attempt.gradient_problems if has_gradient else migration.forward.problems).append(todo)
        return has_gradient


def migrate_to_plugin(
    sources: Sequence[Source],
    ops: Sequence[str],
    specs: Specs | None,
    include: Path,
    out: OutFolder,
    tell: Callable[[str], None],
) -> list[Outcome]:
    """`include` holds the installed Paddle's headers. `tell` hears how a long run is going."""
    run = _Run(sources, specs, include, out.root)
    attempts = run.find(ops)
    total, done, start = len(attempts), 0, time.monotonic()
    if total > _BATCH:
        tell(
            f"{total} operators to migrate and compile, which takes several seconds each; --ops "
            f"picks fewer. They are written {_BATCH} at a time, and Ctrl-C keeps those"
        )
    with Checker() as checker:
        try:
            while done < total:
                batch = attempts[done : done + _BATCH]
                out.add(_settled(run, checker, batch))
                done += len(batch)
                if done < total:
                    minutes = math.ceil((time.monotonic() - start) / done * (total - done) / 60)
                    tell(f"{done} of {total} done; about {count_of(minutes, 'minute')} left")
        except KeyboardInterrupt:
            progress.show("")
            if done:
                rest = ",".join(attempt.op for attempt in attempts[done:])
                tell(f"stopped after {done} of {total}; to go on, run it with --ops {rest}")
            raise
    return run.outcomes


def _settled(run: _Run, checker: Checker, pending: Sequence[_Attempt]) -> dict[str, Pieces]:
    """Migrates and compiles each operator until it passes, or nothing is left to try."""
    done: dict[str, Migration] = {}
    failed_gradients: dict[str, str] = {}
    while pending:
        tried = {
            each: run.migrate(each) for each in progress.counted(pending, "migrating operators")
        }
        done |= {attempt.op: migration for attempt, migration in tried.items()}
        errors = checker.errors([m for m in tried.values() if not m.forward.problems])
        pending = [
            a for a, m in tried.items() if a.op in errors and run.can_retry(a, m, errors[a.op])
        ]
        for attempt in pending:
            if attempt.gradient_problems:
                failed_gradients.setdefault(attempt.op, done[attempt.op].text)
    pieces: dict[str, Pieces] = {}
    for op, migration in done.items():
        if not migration.forward.problems:
            failed = (
                {f"{op}_grad.cc.partial": failed_gradients[op]} if op in failed_gradients else {}
            )
            pieces[op] = {f"{op}.cc": migration.text, **migration.specs, **failed}
        elif migration.text:
            entries = "".join(f"# {name}\n{text}" for name, text in migration.specs.items())
            pieces[op] = {f"{op}.cc.partial": migration.text, f"{op}.yaml.partial": entries}
        else:
            pieces[op] = {}
        run.outcomes += _outcomes(migration)
    return pieces


def _outcomes(migration: Migration) -> Iterator[Outcome]:
    forward, gradient = migration.forward, migration.gradient
    yield from _rows(forward, forward.problems, migration)
    if gradient:
        waiting = [replace(gradient.place, reason=f"it waits for {forward.op}")]
        yield from _rows(gradient, waiting if forward.problems else gradient.problems, migration)


def _rows(part: Part, problems: Sequence[Todo], migration: Migration) -> Iterator[Outcome]:
    places: list[tuple[Todo, str | None]] = [
        (each.todo(""), each.kernel_class.name) for each in part.classes
    ]
    copied = [f"it has its own copy of what it needs from {name}" for name in migration.unit.copied]
    for place, name in places or [(part.place, None)]:
        yield Outcome(
            place.file,
            place.line,
            name,
            part.op,
            part.op,
            CPU.name,
            in_spec=True,
            status=Status.PARTIAL if problems else Status.MIGRATED,
            is_compiled=not problems,
            code=migration.text,
            todo=list(dict.fromkeys(problems)),
            notes=[*part.entry.notes, *copied] if part.entry and part is migration.forward else [],
        )
