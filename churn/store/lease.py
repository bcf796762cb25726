"""The lock of an object store: a lease that is taken and renewed by conditional writes."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

from botocore.exceptions import BotoCoreError
from upath import UPath

from churn.errors import ChurnError, Unavailable, UsageError
from churn.files import read
from churn.record import Record

_OUTRUN = (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)
_RENEWALS = 6
"""In the length of one lease, so that several in a row may fail."""
_ATTEMPTS = 10


class LeaseLost(ChurnError):
    """Another process has taken the workspace, so this one must change nothing more."""


class UnfitStore(UsageError):
    """A store on which two runs could both hold the workspace, or none."""

    def __str__(self) -> str:
        return (
            f"The object store {self.args[0]} conditional writes (If-Match, If-None-Match), which "
            "keep two runs from changing the workspace at once. Upgrade the store, or give "
            "storage.url another store or a shared folder."
        )


class Claim(Record):
    holder: str
    token: str
    seconds: float
    """How long after it was written the claim stands. Zero gives the lease up."""
    nonce: str
    """Gives each write an ETag of its own."""


class _Seen(NamedTuple):
    claim: Claim
    etag: str
    expired: bool


class Lease:
    def __init__(self, path: UPath, holder: str, seconds: float) -> None:
        self._path, self._holder, self._seconds = path, holder, seconds
        self._token, self._renewed = uuid.uuid4().hex, 0.0
        self._renewing = threading.Lock()
        self._quoted = True
        """Whether If-Match gets an ETag in quotes, as HTTP has it. Some stores match it bare."""

    def take(self) -> str | None:
        """Takes the lease if it is free or has run out, and otherwise says who holds it."""
        if rival := self._claim():
            return rival
        try:
            if rival := self._claim():  # Again, as the first write may have had no ETag.
                return rival
            self._check_conditions()
        except UnfitStore:
            self._path.fs.rm_file(self._path.path)  # Or the next run would wait, only to fail too.
            raise
        return None

    def confirm(self) -> None:
        """Returns only if most of the lease is still to run."""
        with self._renewing:
            for _ in range(_ATTEMPTS):
                # The wall clock, unlike the monotonic one, goes on while a machine sleeps.
                if 0 <= time.time() - self._renewed < self._seconds / _RENEWALS:
                    return
                self._write(self._own().etag, self._seconds)
        raise Unavailable(
            "The object store refuses to renew the workspace's lease, or is too slow to. Run "
            "again. If the store is slow, raise storage.lease_seconds."
        )

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renews a lease that was taken, and gives it up at the end."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(self._seconds / _RENEWALS / 2):
                with suppress(OSError, BotoCoreError, ChurnError):  # The next write will say so.
                    self.confirm()

        heart = threading.Thread(target=beat, name="lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            ended.set()
            heart.join()
            with suppress(OSError, BotoCoreError, ChurnError):  # It then runs out by itself.
                self._write(self._own().etag, 0)

    def _claim(self) -> str | None:
        refused = None
        for attempt in range(_ATTEMPTS):
            seen = self._look()
            if seen and not seen.expired and seen.claim.token != self._token:
                return seen.claim.holder
            if seen and seen.etag == refused:  # No rival came between, so it was the spelling.
                self._quoted = not self._quoted
            if self._write(seen.etag if seen else None, self._seconds):
                return None
            refused = seen.etag if seen else None
            time.sleep(attempt / 20)
        raise UnfitStore("refuses")

    def _check_conditions(self) -> None:
        """Both writes must fail. They are of our own claim, so they do no harm if they land."""
        if any(self._write(etag, self._seconds) for etag in (None, f'"{uuid.uuid4().hex}"')):
            raise UnfitStore("ignores")

    def _own(self) -> _Seen:
        seen = self._look()
        if seen and seen.claim.token == self._token:
            return seen
        raise LeaseLost(
            "This command was cut off from the object store for longer than storage.lease_seconds, "
            f"and the workspace went to {seen.claim.holder if seen else 'nobody'}. It has stopped "
            "without changing anything more. Run it again."
        )

    def _look(self) -> _Seen | None:
        """The claim may be newer than the ETag. A write on that ETag then fails, as it should."""
        bucket, key, _ = self._path.fs.split_path(self._path.path)
        try:
            head = self._path.fs.call_s3("head_object", Bucket=bucket, Key=key)
            claim = Claim.model_validate_json(read(self._path))
        except FileNotFoundError:
            return None
        # Both times are the store's, so no two machines need agree. They are in whole seconds.
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
        age = (now - head["LastModified"]).total_seconds()
        return _Seen(claim, head["ETag"], not claim.seconds or age > claim.seconds + 1)

    def _write(self, etag: str | None, seconds: float) -> bool:
        """False unless the lease has that ETag or, with none, is not there."""
        started, nonce = time.time(), uuid.uuid4().hex
        claim = Claim(holder=self._holder, token=self._token, seconds=seconds, nonce=nonce)
        condition = {"IfNoneMatch": "*"}
        if etag:
            condition = {"IfMatch": etag if self._quoted else etag.strip('"')}
        try:
            self._path.fs.pipe_file(self._path.path, claim.model_dump_json().encode(), **condition)
        except OSError as error:
            answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if answer.get("HTTPStatusCode") in _OUTRUN:
                return False
            if answer.get("HTTPStatusCode") == HTTPStatus.NOT_IMPLEMENTED:
                raise UnfitStore("does not have") from None
            raise
        self._renewed = started
        return True
