"""Keeping credentials out of what is stored: in their place goes the name of a variable."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

_PASSWORD = re.compile(r"://[^/@]*:.*@|(pass|pwd|secret|token|key|sig|credential)\w*(=|%3d)", re.I)


def variable_for(setting: str, value: str) -> str | None:
    """The environment variable that is to hold this value, if it spells out a credential."""
    database = setting in ("source.url", "publish.url") and _PASSWORD.search(value)
    webhook = setting == "schedule.webhook" and "://" in value
    return f"CHURN_{setting.replace('.', '_').upper()}" if database or webhook else None


def by_environment(overrides: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The overrides with their credentials moved out, and the variables that then hold them."""
    kept, variables = [], {}
    for override in overrides:
        setting, _, value = override.partition("=")
        if name := variable_for(setting.strip(), value):
            override, variables[name] = f"{setting.strip()}=env:{name}", value
        kept.append(override)
    return kept, variables


def without_credentials(uri: str) -> str:
    parts = urlsplit(uri)
    return uri.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1).partition("?")[0]
