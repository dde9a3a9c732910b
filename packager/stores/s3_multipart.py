"""Create-only multipart upload. boto3's own `upload_file` cannot send the condition."""

import base64
import dataclasses
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from zlib_ng import zlib_ng

from packager import events
from packager.stores.s3_connection import THREADS, Connection, content_md5
from packager.stores.store import HashedFile, StoreError

PART_SIZE = 16 << 20

_MAX_PARTS = 10_000


def upload_in_parts(
    connection: Connection, key: str, file: HashedFile, attributes: Mapping[str, object]
) -> None:
    """Memory is bounded by one part for each thread."""
    algorithm = {"ChecksumAlgorithm": "CRC32"} if connection.takes_crc32 else {}
    started = connection.call("create_multipart_upload", Key=key, **attributes, **algorithm)
    upload = {"Key": key, "UploadId": started["UploadId"]}
    try:
        parts = _send_parts(connection, upload, file)
        file.check_unchanged()
        connection.call(
            "complete_multipart_upload", **upload, MultipartUpload={"Parts": parts}, IfNoneMatch="*"
        )
    except BaseException:
        with suppress(StoreError):
            connection.call("abort_multipart_upload", **upload)
        raise


def abort_uploads(connection: Connection, key: str) -> None:
    """Best effort: the right to list uploads is not one that publishing demands."""
    with suppress(StoreError):
        for upload in connection.call("list_multipart_uploads", Prefix=key).get("Uploads", ()):
            if upload["Key"] == key:
                with suppress(StoreError):
                    connection.call("abort_multipart_upload", Key=key, UploadId=upload["UploadId"])


def _send_parts(
    connection: Connection, upload: Mapping[str, str], file: HashedFile
) -> list[dict[str, object]]:
    part_size = max(PART_SIZE, -(-file.size // _MAX_PARTS))
    progress = events.Progress(f"Uploading {file.path.name}", 0, file.size)

    def send(number: int, offset: int) -> dict[str, object]:
        with file.path.open("rb") as stream:
            stream.seek(offset)
            body = stream.read(part_size)
        crc32 = {"ChecksumCRC32": _crc32(body)} if connection.takes_crc32 else {}
        checksum = crc32 or {"ContentMD5": content_md5(body)}
        reply = connection.call("upload_part", **upload, PartNumber=number, Body=body, **checksum)
        return {"PartNumber": number, "ETag": reply["ETag"], **crc32}

    pool = ThreadPoolExecutor(THREADS)
    try:
        events.emit(progress)
        offsets = enumerate(range(0, file.size, part_size), start=1)
        futures = [pool.submit(send, number, offset) for number, offset in offsets]
        for count, future in enumerate(as_completed(futures), start=1):
            future.result()
            events.emit(dataclasses.replace(progress, done=count * part_size))
        return [future.result() for future in futures]
    finally:
        # A part that lands after the abort would be kept, so those in flight are awaited.
        pool.shutdown(cancel_futures=True)


def _crc32(content: bytes) -> str:
    return base64.b64encode(zlib_ng.crc32(content).to_bytes(4, "big")).decode()
