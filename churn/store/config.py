"""Reading and writing `churn.toml`, and the overrides given with `--set`."""

import difflib
import logging
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from churn.errors import UsageError
from churn.settings import Offer, Section, Settings, Table
from churn.store.credentials import variable_for

logger = logging.getLogger("churn")

_HEADER = """Settings of this workspace. A line that starts with # shows a default or an example.
Any of them can be changed for one command with --set SECTION.KEY=VALUE."""


def parse_settings(text: str, overrides: Sequence[str] = ()) -> Settings:
    """The settings in a `churn.toml`, with each `SECTION.KEY=VALUE` laid over them."""
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"churn.toml is not valid TOML: {error}. Mend that line.") from None
    for override in overrides:
        key, equals, value = override.partition("=")
        *tables, name = key.strip().split(".", 3 if key.strip().startswith("tables.") else 2)
        if not equals or not tables:
            raise UsageError(f"--set takes SECTION.KEY=VALUE.{_nearest(key)}")
        table = values
        for part in tables:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise UsageError(f"'{key}' is not a setting.{_nearest(key)}")
        # "none" is also a column's kind, and may be what a label says of those who have left.
        unsets = value.lower() == "none" and len(tables) == 1 and name not in ("churned", "control")
        table[name] = None if unsets else value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError("\n".join(map(_explain, error.errors()))) from None


def overridden(overrides: Sequence[str], section: str) -> set[str]:
    """The keys of that section which the overrides set."""
    settings = (each.partition("=")[0].strip().split(".") for each in overrides)
    return {parts[1] for parts in settings if parts[0] == section}


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        if isinstance(error["input"], dict) and error["input"]:
            key += f".{next(iter(error['input']))}"
        return f"'{key}' is not a setting.{_nearest(key)}"
    problem = error["msg"].removeprefix("Value error, ")
    if isinstance(error["input"], dict):
        return f"The settings{f' in [{key}]' if key else ''} are wrong: {problem}."
    return f"The setting {key} cannot be {error['input']!r}: {problem[0].lower()}{problem[1:]}."


def _nearest(key: str) -> str:
    known = [f"{name}.{field}" for name, section in _sections(Settings()) for field, _ in section]
    if key.startswith("tables."):
        known = [f"tables.{key.split('.')[1]}.{field}" for field in Table.model_fields]
    elif key.startswith("offers."):
        known = [f"offers.{key.split('.')[1]}.{field}" for field in Offer.model_fields]
    same_name = [each for each in known if each.split(".")[-1] == key.split(".")[-1]]
    nearest = difflib.get_close_matches(key, same_name or known, n=1, cutoff=0)
    return f" Did you mean '{nearest[0]}'?"


def _sections(settings: Settings) -> list[tuple[str, Section]]:
    return [(name, section) for name, section in settings if isinstance(section, Section)]


def config_text(settings: Settings, remarks: Mapping[str, str]) -> str:
    """A commented `churn.toml`, with no credential. `remarks` go beside those columns."""
    import tomlkit

    document = tomlkit.document()
    for line in _HEADER.splitlines():
        document.add(tomlkit.comment(line))
    for name, section in _sections(settings):
        table = tomlkit.table()
        for key, field in type(section).model_fields.items():
            if key == "offers":  # They have tables of their own.
                continue
            value = _storable(f"{name}.{key}", getattr(section, key))
            table.add(tomlkit.comment(field.description or ""))
            if value == {} and key != "kinds":
                table.add(tomlkit.comment(f'{key} = {{ "..." = "..." }}'))
            elif isinstance(value, dict):
                table.add(key, tomlkit.table())
                for column, kind in value.items():
                    item = tomlkit.item(kind)
                    remark = " ".join(remarks.get(column, "").split())
                    table[key].add(column, item.comment(remark) if remark else item)
            elif value != field.default or (name, key) in (
                ("outcome", "source"),
                ("outcome", "horizon"),
            ):
                table.add(key, value)
            else:
                shown = "..." if value is None else tomlkit.item(value).as_string()
                table.add(tomlkit.comment(f"{key} = {shown}"))
        document.add(name, table)
    text = tomlkit.dumps(document)
    for name, offer in settings.campaign.offers.items():
        text = with_settings(text, ["offers", name], offer, offer.model_dump(exclude_none=True))
    return with_tables(text, settings.tables)


def with_tables(text: str, tables: Mapping[str, Table]) -> str:
    """A `churn.toml` with those tables' settings, where it has none of its own."""
    for name, table in tables.items():
        values = table.model_dump(exclude_defaults=True)
        if table.examined and table.kind != "none":
            values["filled_later"] = table.filled_later
        text = with_settings(text, ["tables", name], table, values)
    return text


def with_settings(text: str, path: Sequence[str], section: Section, keys: Iterable[str]) -> str:
    """A `churn.toml` with those keys of a section, where it has none of its own."""
    import tomlkit

    document = tomlkit.parse(text)
    table: Any = document
    for part in path:
        table = table.setdefault(part, tomlkit.table(is_super_table=part != path[-1]))
    for key in keys:
        value = getattr(section, key)
        if isinstance(value, dict) and key in table:
            table[key].update({k: v for k, v in value.items() if k not in table[key]})
        elif key not in table:
            table[key] = value
            if not isinstance(table, tomlkit.items.InlineTable):
                table.item(key).comment(type(section).model_fields[key].description)
    return tomlkit.dumps(document)


def _storable(setting: str, value: Any) -> Any:
    if not (variable := variable_for(setting, str(value))):
        return value
    logger.warning(
        "%s holds a credential, so churn.toml names the variable %s in its place. Export that for "
        "later commands.",
        setting,
        variable,
    )
    return f"env:{variable}"
