"""The workspace's format, and the numbered steps that bring an older one up to it.

A step may be killed and repeated. It reads stored JSON as it was then, not through today's records.
"""

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from upath import UPath

from churn.errors import Damaged
from churn.files import copy, read_if_there, remove, save
from churn.store.layout import BUILD, DIGEST, MONTH, MONTH_RECORD, named


class Identity(BaseModel):
    """What `state/format.json` holds."""

    format: int
    id: str
    """Tells this workspace's runs from others' on a shared MLflow server."""
    exact_ids: bool = False
    """Whether keys are hashed from ids as typed, `.0` included, as in format 1."""


def migrate(root: UPath, identity: Identity) -> Identity:
    """The format is recorded after each step. The caller holds the lock."""
    for number in range(identity.format + 1, FORMAT + 1):
        identity = MIGRATIONS[number](root, identity).model_copy(update={"format": number})
        save(root / "state" / "format.json", identity)
    return identity


def has_exact_ids(root: UPath, identity: Identity) -> bool:
    """Format 1 hashed a trailing `.0`, so a workspace that holds such ids goes on doing so."""
    if identity.format > 1:
        return identity.exact_ids
    from churn.ids import without_decimal
    from churn.parquet import load_table

    for name in _extracts_in_use(root):
        folder = root / "state" / "extracts" / name
        for part in (folder, *named(folder, MONTH)):
            for bucket in named(part, r"bucket-\d+\.parquet"):
                ids = load_table(bucket, ["#id"])["#id"].cast("string")
                if not without_decimal(ids).equals(ids):
                    return True
    return False


def _to_format_2(root: UPath, identity: Identity) -> Identity:
    """Records how ids are hashed, and gives each summary a spare copy.

    What format 1 parsed and never accepted is dropped, so that today's reader reads it.
    """
    used = _extracts_in_use(root)
    for folder in named(root / "state" / "extracts", DIGEST):
        if folder.name not in used:
            remove(folder / "index.json")
    for folder in named(root / "reports", MONTH):
        if (folder / "summary.json").exists():
            copy(folder / "summary.json", root / "state" / "summaries" / f"{folder.name}.json")
    return identity.model_copy(update={"exact_ids": has_exact_ids(root, identity)})


def _extracts_in_use(root: UPath) -> set[str]:
    state = root / "state"
    accepted = [_json(path).get("passed") for path in named(state / "intake", MONTH_RECORD)]
    scorings = [_json(build / "scoring.json") for build in named(state / "builds", BUILD)]
    parsed = [each["parsed"] for each in accepted if each]
    parsed += [each for scoring in scorings for each in scoring.get("extracts", {}).values()]
    return {each["folder"] for each in parsed}


def _json(path: UPath) -> dict[str, Any]:
    data = read_if_there(path)
    try:
        return {} if data is None else dict(json.loads(data))
    except (ValueError, TypeError):
        raise Damaged(path) from None


MIGRATIONS: dict[int, Callable[[UPath, Identity], Identity]] = {2: _to_format_2}
"""Each step, by the format that it leads to."""
FORMAT = max(MIGRATIONS)
