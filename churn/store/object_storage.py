"""Opening the object store that `storage.url` names."""

import re

from upath import UPath

from churn.errors import UsageError, needs_extra

KEYS = (
    "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, unless the store is Amazon's, AWS_ENDPOINT_URL"
)


def open_store(url: str) -> UPath:
    # The URL is not quoted, as a wrong one may hold a password.
    if not re.fullmatch(r"s3://[\w.-]+(/[^*?\[@#]*)?", url):
        raise UsageError(
            "storage.url must be s3://bucket/prefix, with none of * ? [ @ # in it. Keys and the "
            f"store's address go in the environment: {KEYS}."
        )
    with needs_extra("cluster", "storage.url"):
        import s3fs  # noqa: F401
    # Other machines write too, so no listing may be remembered.
    root = UPath(url.rstrip("/"), use_listings_cache=False)
    bucket, prefix, _ = root.fs.split_path(root.path)
    try:
        # To any other question, a missing bucket answers like an empty workspace.
        root.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix and f"{prefix}/", MaxKeys=1)
    except FileNotFoundError:
        raise UsageError(
            f"There is no bucket '{bucket}'. Create it, or mend storage.url."
        ) from None
    return root
