"""Amending what is recorded about the months, once rows have been taken out of their inputs."""

import json
import re
from collections.abc import Mapping
from typing import Any

from churn.files import read, write_text
from churn.store.holdings import holdings_in
from churn.store.workspace import Workspace

_RECORDS = re.compile(
    r"state/(intake|log|summaries)/[^/]+\.json|state/builds/[^/]+/scoring\.json"
    r"|state/derived\.json|reports/[^/]+/summary\.json"
)


def replace_digests(workspace: Workspace, new: Mapping[str, str]) -> None:
    """As text, so that a record of an earlier release stays as it was in all else."""
    for folder in (workspace.state, workspace.root / "reports"):
        for each in holdings_in(workspace.root, folder):
            if _RECORDS.fullmatch(each.name):
                text = read(each.path).decode(errors="replace")
                amended = re.sub(r'(?<=")[0-9a-f]{16,64}(?=")', lambda m: new.get(m[0], m[0]), text)
                if amended != text:
                    write_text(each.path, amended)
    workspace.logged.clear()


def results(workspace: Workspace) -> dict[str, Any]:
    """The measured results that are stored, by the names of their files."""
    files = holdings_in(workspace.root, workspace.state / "ledger")
    ours = [each for each in files if each.name.endswith(".json") and not each.half_written]
    return {each.name: json.loads(read(each.path)) for each in ours}


def keep_results(workspace: Workspace, before: Mapping[str, Any]) -> None:
    """Puts those results back, under the causes that they have now."""
    for name, now in results(workspace).items():
        if name in before and (kept := _under_causes(before[name], now)) != now:
            write_text(workspace.root / name, json.dumps(kept, indent=1))


def _under_causes(then: Any, now: Any) -> Any:
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return then
    return {
        name: now[name]
        if name.endswith("cause") and name in now
        else _under_causes(v, now.get(name))
        for name, v in then.items()
    }
