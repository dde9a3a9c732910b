"""Settings for the store that several machines share."""

from pydantic import field_validator

from packager.settings.values import Table


class Cache(Table):
    url: str = ""
    """The shared store of compiled libraries and wheels: `s3://bucket/prefix`, or a folder."""
    read_only: bool = False
    """Take from the shared store and add nothing to it, as a pull request should."""

    @field_validator("url")
    @classmethod
    def _known_kind(cls, value: str) -> str:
        scheme, is_url, rest = value.partition("://")
        if is_url and (scheme not in {"s3", "file"} or not rest.strip("/")):
            raise ValueError(
                "must be s3://bucket/prefix or a folder; AWS_ENDPOINT_URL names another server"
            )
        return value
