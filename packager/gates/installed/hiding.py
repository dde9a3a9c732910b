"""Keeps the source copy, the build folders and the toolchains out of an installed wheel's sight."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packager.findings import Finding, not_run
from packager.folders import own_file
from packager.gates.installed.builder_folders import Named, named_folders, toolchains_folder
from packager.machines import views
from packager.machines.environment import Environment
from packager.machines.probe import Outcome
from packager.machines.views import Covering, MovingAside, View
from packager.once import once
from packager.settings.places import Places

if TYPE_CHECKING:
    from packager.gates.installed.installed_wheel import InstalledWheel

Attempt = Callable[[Environment, Places | None], list[Outcome]]

_NAMES_SOURCE = re.compile(r"\{source\}")
_NAMES_BUILT = re.compile(r"\{(build|install|prefix)\}")
_MOST_SHOWN = 5


class Hiding:
    def __init__(self, installed: "InstalledWheel", scratch: Path, cleanup: ExitStack) -> None:
        self._installed, self._scratch, self._cleanup = installed, scratch, cleanup
        request = installed.request
        self._places, self._jobs = request.places, request.jobs and request.jobs.resolve()
        self._copy = self._job_folder(request.places.source.resolve()) if request.places else None
        """The source copy, with its repository. Only a build has one."""

    def run(
        self, environment: Environment, attempt: Attempt, words: Sequence[str] = ()
    ) -> list[Outcome]:
        """`words` are a command's own, which may name places."""
        if not (self._jobs or self._named):
            return attempt(environment, self._places)
        built = any(map(_NAMES_BUILT.search, words))
        view = self._covering(environment, built) if self._covers else self._moving(built)
        outcomes = attempt(replace(environment, view=view), self._relocated)
        troubled = [e for e in outcomes if e.trouble and "did not finish" not in e.trouble]
        named = [each for each in self._named if not self._is_needed(each.path, environment)]
        said = "\n".join(
            line for each in troubled for line in each.evidence if not line.startswith("Log: ")
        )
        if not troubled or not (named or built or self._is_mentioned(said, environment)):
            return outcomes
        in_sight = View() if self._covers else MovingAside(self._installed.request.folders_lock)
        again = attempt(replace(environment, view=in_sight), self._places)
        works = {each.step for each in again if not each.trouble}
        if not named and (built or any(map(_NAMES_SOURCE.search, words))):
            return again  # The test's own files name the folders, and the wheel's do not.
        if not words:  # What it looked for may be gone, as when the wheel comes from the cache.
            works |= {each.step for each in troubled if self._missed_a_file(each, environment)}
        lines = [f"{each.member} names {each.path}" for each in named[:_MOST_SHOWN]]
        return [
            replace(
                each, needs_builder=True, evidence=[*each.evidence, *lines], absent="", raised=""
            )
            if each.trouble and each.step in works
            else each
            for each in outcomes
        ]

    def unhidden(self) -> Iterator[Finding]:
        """What the wheel names, and could still see."""
        if not self._named or self._covers:
            return
        moved, environment = [folder for folder, _ in self._moves], self._installed.environment
        left = [
            each
            for each in self._named
            if not any(map(each.path.is_relative_to, moved))
            if not self._is_needed(each.path, environment)
        ]
        cure = "Run `packager smoke WHEEL` on another machine, or where user namespaces work."
        for member, path in {each.member: each.path for each in left}.items():
            fact = f"it names {path}, which cannot be put out of its sight here"
            yield not_run(fact, member=member, cure=cure, since="0.2.0")

    def in_place(self) -> AbstractContextManager[object]:
        """For packager's own use of the folders."""
        moves = self._jobs and not self._covers
        return self._installed.request.folders_lock if moves else nullcontext()

    @property
    def _covers(self) -> bool:
        return self._installed.machine.keeps_to_a_namespace and views.can_cover()

    @once
    def _named(self) -> list[Named]:
        installed = self._installed
        if not (self._jobs or installed.facts):
            return []
        found = named_folders(installed.environment.installed_paths(installed.members))
        # An installer writes the environment's own path into scripts.
        return [each for each in found if not each.path.is_relative_to(self._scratch)]

    def _is_mentioned(self, said: str, environment: Environment) -> bool:
        for shown in (self._scratch, *self._prefixes(environment)):
            said = said.replace(str(shown), "")
        return any(str(folder) in said for folder in (self._jobs, toolchains_folder()) if folder)

    def _missed_a_file(self, outcome: Outcome, environment: Environment) -> bool:
        said = (line for line in outcome.evidence if "No such file or directory" in line)
        return self._is_mentioned("\n".join(said), environment)

    def _job_folder(self, path: Path) -> Path | None:
        """The one of a job's folders, such as its `build`, that holds a path."""
        return next((p for p in (path, *path.parents) if p.parent.parent == self._jobs), None)

    def _aside(self, folder: Path) -> Path:
        return self._scratch / "aside" / folder.parent.name / folder.name

    @property
    def _relocated(self) -> Places | None:
        if not (self._places and self._copy):
            return self._places
        inner = self._places.source.resolve().relative_to(self._copy)
        return replace(self._places, source=self._aside(self._copy) / inner)

    def _prefixes(self, environment: Environment) -> list[Path]:
        """Those that run the wheel, and lie among the toolchains."""
        top, machine = toolchains_folder().resolve(), environment.machine
        files = [environment.interpreter, *map(Path, machine.emulator[:1]), *machine.folders]
        files += environment.folders
        inside = [path for path in map(Path.resolve, files) if path.is_relative_to(top)]
        return sorted({top / path.relative_to(top).parts[0] for path in inside})

    def _is_needed(self, path: Path, environment: Environment) -> bool:
        return any(map(path.is_relative_to, self._prefixes(environment)))

    def _covering(self, environment: Environment, built: bool) -> View:
        """What was built may need all the rest, so a test that names it loses only the source."""
        wanted = {self._jobs, toolchains_folder().resolve(), *(e.below for e in self._named)}
        covered = sorted(p for p in ({self._copy} if built else wanted) if p and p.is_dir())
        needed = [self._scratch, own_file("guests").resolve(), *self._prefixes(environment)]
        needed += [self._places.source.resolve()] if self._places and not self._copy else []
        shown = [(each, each) for each in needed if any(map(each.is_relative_to, covered))]
        moved = [(self._copy, self._aside(self._copy))] if self._copy else []
        return Covering(covered, [*shown, *moved])

    def _moving(self, built: bool) -> View:
        moves = [each for each in self._moves if not built or each[0] == self._copy]
        return MovingAside(self._installed.request.folders_lock, moves)

    @once
    def _moves(self) -> list[tuple[Path, Path]]:
        """Only this project's own folders, and of no job that another packager is at work in."""
        paths = [each.path for each in self._named]
        if self._places and self._copy:
            paths += [self._copy, self._places.build.resolve(), self._places.install.resolve()]
        in_use = [self._scratch, self._installed.wheel.resolve(), self._installed.request.logs]
        folders = {
            folder
            for folder in filter(None, map(self._job_folder, paths))
            if folder.is_dir() and not any(path.is_relative_to(folder) for path in in_use)
        }
        held = set(filter(self._hold, {folder.parent for folder in folders}))
        return [(each, self._aside(each)) for each in sorted(folders) if each.parent in held]

    def _hold(self, job: Path) -> bool:
        from filelock import FileLock, Timeout

        if self._copy:
            return job == self._copy.parent
        lock = FileLock(job.with_name(f"{job.name}.lock"), timeout=0, thread_local=False)
        try:
            self._cleanup.enter_context(lock)
        except Timeout:
            return False
        return True
