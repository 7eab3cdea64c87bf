"""A bucket on S3. Arrow reads and lists it.

Writes and moves go through boto3, since Arrow cannot give up an upload or copy more than 5 GiB.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, cast

import boto3
import pyarrow.fs as arrow
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from pipeline.storage.base import Access, ArrowStore, Move, StoreError

BYTES_IN_A_PART = 2**28
MOST_PARTS = 10_000
COPIES_AT_ONCE = 8
MOST_BYTES_IN_MEMORY = 2**26


class Bucket(ArrowStore):
    def __init__(self, name: str) -> None:
        endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL") or None
        if endpoint and "://" not in endpoint:
            endpoint = f"https://{endpoint}"
        self.name = name
        with _explaining(name):
            self._client = _connect(endpoint)
            self.system = arrow.S3FileSystem(endpoint_override=endpoint, region=self._region())

    def stamp(self, path: str) -> str:
        """The time has only seconds, but the ETag and the version follow every write."""
        with self.reader(path) as file:
            headers = file.metadata()
        names = ("Content-Length", "Last-Modified", "ETag", "VersionId")
        return " ".join(headers[name].decode() for name in names if name in headers)

    def draft_of(self, address: str) -> str:
        return address  # an upload is atomic

    @contextlib.contextmanager
    def writer(self, path: str) -> Iterator[BinaryIO]:
        with tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as file:
            yield cast(BinaryIO, file)
            file.seek(0)
            with _explaining(path):
                self._client.upload_fileobj(file, **self._object(path))

    def move(self, path: str, target: str) -> None:
        with self._copying(path, target) as finish:
            finish()

    def staging(
        self, path: str, target: str, rename: Move
    ) -> contextlib.AbstractContextManager[Move]:
        self._abandon_uploads(target)
        return self._copying(path, target)

    def access(self, path: str) -> list[Access]:
        return []  # a bucket's policy cannot be told in modes

    def restrict(self, path: str, limits: Collection[Access]) -> None:
        """Who may read an object is up to the bucket's policy."""

    @contextlib.contextmanager
    def _copying(self, path: str, target: str) -> Iterator[Move]:
        """Have the server copy each file into an upload, which shows only once it is completed."""
        unfinished: list[dict[str, Any]] = []

        def finish() -> None:
            with _explaining(target):
                while unfinished:
                    self._client.complete_multipart_upload(**unfinished[0])
                    del unfinished[0]
            self.remove(path)

        try:
            with _explaining(target), ThreadPoolExecutor(COPIES_AT_ONCE) as threads:
                for file in self._files(path):
                    upload = self._object(target + file.path.removeprefix(path))
                    upload["UploadId"] = self._client.create_multipart_upload(**upload)["UploadId"]
                    unfinished.append(upload)
                    upload["MultipartUpload"] = {"Parts": self._copy_parts(file, upload, threads)}
            yield finish
        finally:
            for upload in unfinished:
                self._abandon(upload)

    def _files(self, path: str) -> list[arrow.FileInfo]:
        """Return this file, or the files of this folder with the mark of success last."""
        if (info := self.info(path)).is_file:
            return [info]
        entries = self.system.get_file_info(arrow.FileSelector(path, recursive=True))
        files = (entry for entry in entries if entry.is_file)
        return sorted(files, key=lambda file: file.base_name == "_SUCCESS")

    def _copy_parts(
        self, file: arrow.FileInfo, upload: dict[str, Any], threads: ThreadPoolExecutor
    ) -> list[dict[str, Any]]:
        length = max(BYTES_IN_A_PART, file.size // MOST_PARTS + 1)

        def copy(start: int) -> dict[str, Any]:
            number, last = start // length + 1, min(start + length, file.size) - 1
            if not file.size:  # there is nothing to copy, but an upload needs a part
                sent = self._client.upload_part(**upload, PartNumber=number, Body=b"")
                return {"PartNumber": number, "ETag": sent["ETag"]}
            # S3 takes no range of a small file.
            span = {"CopySourceRange": f"bytes={start}-{last}"} if file.size > length else {}
            copied = self._client.upload_part_copy(
                **upload, **span, PartNumber=number, CopySource=self._object(file.path)
            )
            return {"PartNumber": number, "ETag": copied["CopyPartResult"]["ETag"]}

        return list(threads.map(copy, range(0, max(file.size, 1), length)))

    def _abandon_uploads(self, target: str) -> None:
        """Remove what a killed run has staged, since it takes up room that no listing shows."""
        key = self._object(target)["Key"]
        with contextlib.suppress(BotoCoreError, ClientError):  # a policy need not allow this
            listed = self._client.list_multipart_uploads(Bucket=self.name, Prefix=key)
            for upload in listed.get("Uploads", []):
                if f"{upload['Key']}/".startswith(f"{key}/"):
                    self._abandon(upload)

    def _abandon(self, upload: dict[str, Any]) -> None:
        with contextlib.suppress(BotoCoreError, ClientError):  # the next run tries again
            self._client.abort_multipart_upload(
                Bucket=self.name, Key=upload["Key"], UploadId=upload["UploadId"]
            )

    def _region(self) -> str:
        """Ask for the bucket's region, since Arrow follows no redirect. A refusal names it too."""
        try:
            answer = self._client.head_bucket(Bucket=self.name)
        except ClientError as error:
            answer = error.response
        headers = answer["ResponseMetadata"]["HTTPHeaders"]
        return str(headers.get("x-amz-bucket-region") or self._client.meta.region_name)

    def _object(self, path: str) -> dict[str, Any]:
        bucket, _, key = path.partition("/")
        return {"Bucket": bucket, "Key": key}


def _connect(endpoint: str | None) -> Any:
    session = boto3.Session(region_name=os.getenv("AWS_REGION") or None)
    config = Config(
        ignore_configured_endpoint_urls=True,  # as Arrow does, so that both reach one server
        request_checksum_calculation="when_required",  # for servers other than Amazon's
        retries={"mode": "standard"},
        signature_version=None if session.get_credentials() else UNSIGNED,  # for a public bucket
    )
    return session.client("s3", endpoint_url=endpoint, config=config)


@contextlib.contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"s3://{path}: {error}") from None
