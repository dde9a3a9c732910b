"""The `nightly-version` template."""

import re
from datetime import UTC, datetime

from packaging.version import InvalidVersion, Version

from packager.errors import suggestion

DEFAULT_NIGHTLY = "{version}.dev{date}{time}"

_FIELDS = ("version", "date", "time")
_FIELD = re.compile(r"\{([^{}]*)\}")


def fill_nightly(template: str, version: str, moment: datetime) -> str:
    values = {"version": version, "date": f"{moment:%Y%m%d}", "time": f"{moment:%H%M%S}"}
    return _FIELD.sub(lambda field: values[field[1]], template)


def check_nightly(template: str) -> str:
    used = _FIELD.findall(template)
    for field in used:
        if field not in _FIELDS:
            raise ValueError(
                f"'{{{field}}}' is not one of {{version}}, {{date}} and {{time}}."
                + suggestion(field, _FIELDS)
            )
    if "date" not in used:
        raise ValueError("needs {date}, or every night would give the same version")
    sample = fill_nightly(template, "1.2.0", datetime(2030, 11, 22, 13, 14, 15, tzinfo=UTC))
    try:
        Version(sample)
    except InvalidVersion:
        raise ValueError(
            f"would give '{sample}', which is not a version; "
            'write one such as "{version}b{date}"'
        ) from None
    return template
