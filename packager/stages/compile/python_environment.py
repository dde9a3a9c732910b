"""The virtual environment that a build runs in, with its requirements installed."""

from collections.abc import Sequence
from pathlib import Path

from packager.platforms import host_arch
from packager.provision.requirements import Pin, for_other_arch, make_environment
from packager.stages.compile.bytecode import bytecode_folder, keep_bytecode, restore_bytecode
from packager.stages.compile.kept_environments import install_or_clone
from packager.stages.compile.linked_packages import Linking, installed_packages, prepare_linking
from packager.stages.compile.requirements import backend_pins, install, target_pins
from packager.stages.context import Context
from packager.stages.values import InstalledPackage


class PythonEnvironment:
    def __init__(self, context: Context, log: Path, declared: Sequence[str] | None = None) -> None:
        self._context, self._log = context, log
        self.root = context.workspace.backend_environment
        self.python = make_environment(context.toolchain.python(context.python), self.root, log)
        (self.site,) = self.root.glob("lib/python*/site-packages")
        self._identity = context.toolchain.python_identity(context.python).partition("+")[0]
        pins = backend_pins(context, declared)
        install_or_clone(
            self.site, self._identity, pins, lambda: install(context.job, pins, self.python, log)
        )
        is_cross = context.job.platform.arch != host_arch() and context.settings.links_to
        # The build imports this machine's copy of a linked package, and links to the target's.
        self._linked_site = self.root / "target-packages" if is_cross else self.site
        self._complete(pins)

    def extend(self, declared: Sequence[str]) -> None:
        """`declared` holds the earlier requirements too."""
        pins = backend_pins(self._context, declared)
        install(self._context.job, pins, self.python, self._log)
        self._complete(pins)

    def _complete(self, pins: Sequence[Pin]) -> None:
        job = self._context.job
        self._bytecode = bytecode_folder(self._identity, pins)
        restore_bytecode(self._bytecode, self.site)
        if self._linked_site != self.site:
            options = ["--target", str(self._linked_site), *for_other_arch(job.platform.arch)]
            install(job, target_pins(self._context, pins), self.python, self._log, options)

    def keep_bytecode(self) -> None:
        """After a build, which has imported what the next one will."""
        keep_bytecode(self.site, self._bytecode)

    def packages(self) -> tuple[InstalledPackage, ...]:
        return installed_packages(self.site, self._linked_site)

    def linking(self) -> Linking:
        if not self._context.settings.links_to:
            return Linking()
        return prepare_linking(self._context.job, self._linked_site, self.root / "link-names")
