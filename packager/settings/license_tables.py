"""Settings for licences."""

from packager.settings.values import Table, Texts


class BundledLicense(Table):
    spdx: str
    """The library's licence, as an SPDX expression."""
    files: Texts
    """Its licence texts."""


class Licenses(Table):
    files: Texts = ()
    """Patterns for licence files to ship besides LICENSE, NOTICE, DISCLAIMER and COPYING."""
    bundled: dict[str, BundledLicense] = {}
    """Licences of libraries that no package manager knows, by a pattern for the soname."""
    deny: Texts = ()
    """Sonames and SPDX ids, or patterns for them, that must not be bundled."""
    headers: Texts = ()
    """Patterns for source files that must carry a licence header; a leading `!` excludes."""
    extend_expression: bool = False
    """Add the licences of what is bundled to `License-Expression`."""
