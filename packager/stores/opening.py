"""From an address to its store."""

from pathlib import Path
from urllib.parse import urlsplit

from packager.stores.folder import FolderStore
from packager.stores.s3 import S3Store
from packager.stores.s3_connection import S3Options
from packager.stores.store import Store


def open_store(url: str, base: Path, options: S3Options | None = None) -> Store:
    """`url` is `s3://bucket/prefix`, a `file://` address, or a folder relative to `base`."""
    if url.startswith("s3://"):
        return S3Store(url, options)
    if url.startswith("file://"):
        from urllib.request import url2pathname

        url = url2pathname(urlsplit(url).path)
    return FolderStore((base / Path(url).expanduser()).resolve())
