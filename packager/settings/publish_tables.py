"""Settings for the places that wheels are published to."""

from packager.settings.values import Table


class Target(Table):
    url: str
    """`pypi`, `testpypi`, an upload URL, `s3://bucket/prefix` or a folder."""
    default: bool = False
    """Publish here when no `--to` is given."""
