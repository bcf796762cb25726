"""Telling the product's own files from any others that land in its folders."""

import re
import uuid

from upath import UPath

from churn.files import children

MONTH = r"\d{4}-\d\d"
MONTH_RECORD = MONTH + r"\.json"
BUILD = MONTH + r"-[0-9a-f]{8}"
DIGEST = r"[0-9a-f]{20}"
LOG_ENTRY = r"\d{6}\.[A-Za-z]+\.json"
JOINED = "joined"
"""In a parsed extract's folder, holds its copies that have columns from raw tables."""


def named(folder: UPath, pattern: str) -> list[UPath]:
    """A note or a sync tool's conflicted copy is passed over: it is neither read nor deleted."""
    return [path for path in children(folder) if re.fullmatch(pattern, path.name)]


def new_build(month: str) -> str:
    return f"{month}-{uuid.uuid4().hex[:8]}"
