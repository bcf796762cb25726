"""Object stores that answer otherwise than SeaweedFS, which stands behind each of them."""

import time
import uuid
from contextlib import contextmanager

import pytest
from upath import UPath

from churn.errors import Unavailable, UsageError
from churn.store.lease import Lease, LeaseLost
from tests.servers import forwarded, seaweedfs, stand_in

CONDITIONS = ("If-Match", "If-None-Match")


@pytest.fixture(scope="module")
def store():
    with seaweedfs() as server:
        yield server


def error(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()


@contextmanager
def lease_file(store, answer):
    """`answer(request)` stands in for the store's, unless it is None."""
    with stand_in(lambda request: answer(request) or forwarded(request, store.url)) as front:
        client = store.client | {"endpoint_url": front.url}
        yield UPath(f"s3://churn/{uuid.uuid4().hex}/lease.json", **client)


def test_a_store_that_matches_only_bare_etags_serves_one_holder_at_a_time(store):
    def bare_only(request):
        return '"' in request.headers.get("If-Match", "") and error(412, "PreconditionFailed")

    with lease_file(store, bare_only) as path:
        first, second = Lease(path, "first", 600), Lease(path, "second", 600)
        assert first.take() is None
        with first.kept():
            assert second.take() == "first"
        assert second.take() is None
        first._renewed = second._renewed = 0
        second.confirm()
        with pytest.raises(LeaseLost):
            first.confirm()


@pytest.mark.parametrize("ignored", [CONDITIONS, CONDITIONS[:1], CONDITIONS[1:]])
def test_a_store_that_ignores_a_condition_is_refused(store, ignored):
    def careless(request):
        if any(name in request.headers for name in ignored):  # They are signed, so write anew.
            direct = UPath(f"s3:/{request.path}", **store.client)
            direct.write_bytes(request.body)
            return 200, {}, b""
        return None

    with lease_file(store, careless) as path:
        with pytest.raises(UsageError, match="ignores conditional writes"):
            Lease(path, "a run", 600).take()
        assert not path.exists()


@pytest.mark.parametrize(
    ("header", "answer"),
    [
        ("If-Match", error(412, "PreconditionFailed")),
        ("If-None-Match", error(412, "PreconditionFailed")),
        ("If-None-Match", error(501, "NotImplemented")),
    ],
)
def test_a_store_that_takes_no_conditional_write_is_refused(store, header, answer, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with (
        lease_file(store, lambda request: header in request.headers and answer) as path,
        pytest.raises(UsageError, match="conditional writes"),
    ):
        Lease(path, "a run", 600).take()


def test_a_store_that_stops_taking_renewals_ends_the_run(store):
    answers = [None]
    with lease_file(store, lambda request: request.method == "PUT" and answers[-1]) as path:
        lease = Lease(path, "a run", 600)
        lease.take()
        answers.append(error(412, "PreconditionFailed"))
        lease._renewed = 0
        with pytest.raises(Unavailable, match="renew"):
            lease.confirm()


@pytest.mark.parametrize("method", ["GET", "PUT"])
@pytest.mark.parametrize(
    ("answer", "status"), [(error(403, "AccessDenied"), 2), (error(500, "InternalError"), 1)]
)
def test_a_stores_error_is_named(store, churn, months, method, answer, status, monkeypatch):
    import s3fs

    def failing(request):
        fails = request.method == method and "max-keys=1&" not in f"{request.path}&"
        return answer if fails else forwarded(request, store.url)

    with stand_in(failing) as front:
        once = {"AWS_ENDPOINT_URL": front.url, "AWS_MAX_ATTEMPTS": "1"}
        for name, value in (store.env | once).items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        url = f"storage.url=s3://churn/{uuid.uuid4().hex}"
        message = churn("init", months["2025-01"], "--set", url, status=status)["error"]
    s3fs.S3FileSystem.clear_instance_cache()
    assert message.startswith("The object store") and f"status {answer[0]}" in message
