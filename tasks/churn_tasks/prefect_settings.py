"""Prefect's settings, where only its internals will do. No other module touches those.

pyproject.toml pins Prefect to the minor version with which this is tested.
"""

from typing import Any

from prefect.context import SettingsContext, get_settings_context, refresh_global_settings_context


def read_again() -> None:
    """Prefect reads the environment once, as it is imported."""
    refresh_global_settings_context()


class _Unparsed(SettingsContext):
    def serialize(self, include_secrets: bool = True) -> dict[str, Any]:
        return {"profile": self.profile, "settings": self.settings}


def for_dask() -> SettingsContext:
    """The current ones, sent as they are. To spell them out and parse them is most of a task."""
    return _Unparsed(**dict(get_settings_context()))


def packed() -> dict[str, Any]:
    return get_settings_context().serialize()


def unpacked(settings: dict[str, Any]) -> SettingsContext:
    return SettingsContext(**settings)
