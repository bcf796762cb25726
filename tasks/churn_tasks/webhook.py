"""Where a run's news goes, and in what shape."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from upath import UPath

from churn.files import read_if_there
from churn.settings import Settings
from churn.store.object_storage import open_store
from churn_tasks.secrets import revealed

_CONFIG = "churn.toml"


class Webhook(NamedTuple):
    address: str | None
    """The setting's value, which may only name where the URL is kept."""
    name: str
    """Of the workspace that posts."""

    @classmethod
    def of(cls, settings: Settings) -> "Webhook":
        return cls(settings.schedule.webhook, settings.tracking.name)

    @classmethod
    def despite_errors(cls, folder: str | None, overrides: Sequence[str]) -> "Webhook":
        """For a workspace that may not open: from whichever of its settings can still be read."""
        local = Path(folder or os.environ.get("CHURN_WORKSPACE") or ".").expanduser()
        local = local.parent if local.name == _CONFIG else local
        given = {key.strip(): value for key, _, value in (o.partition("=") for o in overrides)}
        stored: dict[str, str] = {}
        with suppress(Exception):  # It may be the store that failed, and --set name the webhook.
            config = UPath(local / _CONFIG)
            if not config.exists() and (url := given.get("storage.url")):
                config = (open_store(url) if "://" in url else UPath(local / url)) / _CONFIG
            stored = _readable_lines((read_if_there(config) or b"").decode("utf-8-sig", "replace"))
        found = {key: value for key, value in (stored | given).items() if value.lower() != "none"}
        name = found.get("tracking.name", Settings().tracking.name)
        return cls(found.get("schedule.webhook"), name)

    def post(self, fields: dict[str, Any]) -> None:
        if self.address:
            url = revealed("schedule.webhook", self.address)
            httpx.post(url, json=self.body(url, fields), timeout=10).raise_for_status()

    def body(self, url: str, fields: dict[str, Any]) -> dict[str, Any]:
        text = {"text": f"{self.name}: {fields['text']}"}
        if httpx.URL(url).host == "chat.googleapis.com":  # It answers 400 to a field it lacks.
            return text
        return fields | {"name": self.name} | text


def _readable_lines(toml: str) -> dict[str, str]:
    """Each `section.key` whose own line is valid TOML, whatever the other lines hold."""
    found: dict[str, str] = {}
    header = ""
    for line in toml.splitlines():
        if line.lstrip().startswith("["):
            header = line
            continue
        with suppress(tomllib.TOMLDecodeError):
            for section, table in tomllib.loads(f"{header}\n{line}").items():
                if isinstance(table, dict):
                    found |= {f"{section}.{key}": str(value) for key, value in table.items()}
    return found
