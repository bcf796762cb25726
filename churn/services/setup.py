"""Finding a workspace's columns and source of outcomes in its first extracts."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

from upath import UPath

from churn.data.outcomes.sources import source_of
from churn.data.reading.protected import SPECIAL, named_attribute, why_left_out
from churn.data.reading.schema import Schema, schema_of
from churn.errors import NoExtract, Refusal, UsageError
from churn.files import load_if_there, save, write_text
from churn.months import Month, month_in, ordinal
from churn.record import Record
from churn.services.table_setup import RawTables, derives_extracts, examine
from churn.settings import Columns, Outcome, Settings
from churn.spelling import name_key
from churn.store.catalog import data_files
from churn.store.config import config_text, overridden
from churn.store.workspace import Workspace

_FOUND = {"id", "account", "label", "churned", "month", "kinds", "protected"}


class Found(Record):
    """What the first accepted extract showed. It stands wherever the settings are silent."""

    columns: Columns
    reasons: dict[str, str]
    rows: int
    labelled: int
    leavers: int
    sensitive: tuple[str, ...]
    attributes: dict[str, str] = {}


_NOTHING = Found(columns=Columns(), reasons={}, rows=0, labelled=0, leavers=0, sensitive=())
"""The columns of derived extracts follow from the tables' settings."""


@dataclass(frozen=True)
class Setup:
    workspace: Workspace
    """With the settings that were found filled in."""
    found: Found
    fresh: bool
    """Whether they were found just now, and are not yet stored."""
    tables: RawTables | None = None

    @property
    def schema(self) -> Schema:
        settings = self.workspace.settings
        columns = settings.columns
        if self.found is _NOTHING and columns.protected is None:  # Or ignoring would end the audit.
            named = tuple(filter(named_attribute, columns.ignore))
            columns = columns.model_copy(update={"protected": named})
        schema = schema_of(columns, settings.reading, self.found.reasons, settings.campaign.columns)
        return schema.model_copy(update={"exact_ids": self.workspace.exact_ids})

    @property
    def barred(self) -> dict[str, str]:
        """The columns that training will leave out as protected, with the reason."""
        kept = set(map(name_key, self.workspace.settings.columns.keep))
        special = {n: each for n, each in self.found.attributes.items() if each in SPECIAL}
        return {n: why_left_out(each) for n, each in special.items() if name_key(n) not in kept}

    def write_config(self) -> None:
        sensitive = "Protected: you may not want to use it. To leave it out, add it to ignore."
        remarks = self.found.reasons | dict.fromkeys(self.found.sensitive, sensitive) | self.barred
        write_text(self.workspace.config, config_text(self.workspace.settings, remarks))

    def store(self) -> None:
        workspace, path = self.workspace, self.workspace.found_columns
        if self.tables:
            self.tables.store_findings(workspace)
        if not workspace.config.exists():
            self.write_config()
        elif overridden(workspace.overrides, "columns") & _FOUND:
            return  # They last for this command alone, and so must what was found under them.
        if self.fresh and not path.exists():
            save(path, self.found)


def set_up(workspace: Workspace, files: Sequence[UPath] = ()) -> Setup:
    """Completes the settings from `files`, oldest first, or from `incoming/`. Writes nothing."""
    if derives_extracts(workspace, files):
        workspace, tables = examine(workspace, files, derives=True)
        return Setup(workspace, _NOTHING, fresh=False, tables=tables)
    setup = _set_up_extracts(workspace, files)
    if not (workspace.settings.tables or data_files(workspace.tables)):
        return setup
    workspace, tables = examine(setup.workspace, (), derives=False)
    return replace(setup, workspace=workspace, tables=tables)


def _set_up_extracts(workspace: Workspace, files: Sequence[UPath]) -> Setup:
    settings = workspace.settings
    found = load_if_there(workspace.found_columns, Found)
    fresh = found is None or _names_another_label(settings.columns, found.columns)
    if found is None or fresh:
        incoming = sorted(
            data_files(workspace.incoming), key=lambda path: month_in(path.name) or "9"
        )
        if not (files or incoming):
            raise NoExtract(
                f"There is no extract in {workspace.incoming}. Give one: `churn run FILE`."
            )
        found, settings = _find(workspace, files or incoming, incoming if files else [])
    columns = _overlaid(found.columns, settings)
    completed = replace(workspace, settings=settings.model_copy(update={"columns": columns}))
    return Setup(completed, found, fresh)


def _names_another_label(given: Columns, found: Columns) -> bool:
    return bool(given.label) and name_key(given.label or "") != name_key(found.label or "")


def _overlaid(found: Columns, settings: Settings) -> Columns:
    from churn.data.reading.labels import canonical

    given = settings.columns
    spelt = {name_key(name): name for name in (*found.kinds, found.id or "", found.label or "")}

    def spelling(name: str) -> str:
        return spelt.get(name_key(name), name)

    label = given.label or found.label
    labelled = source_of(settings.outcome).has_label
    return given.model_copy(
        update={
            "id": found.id if given.id is None else spelling(given.id),
            "account": found.account if given.account is None else spelling(given.account),
            "label": spelling(label) if label and labelled else None,
            "churned": tuple(map(canonical, given.churned)) or found.churned,
            "month": given.month or found.month,
            "protected": found.protected if given.protected is None else given.protected,
            "kinds": found.kinds | {spelling(name): kind for name, kind in given.kinds.items()},
        }
    )


def _find(
    workspace: Workspace, files: Sequence[UPath], others: Sequence[UPath]
) -> tuple[Found, Settings]:
    from churn.data.contract.future_labels import named_for_the_future
    from churn.data.reading.discovery import discover

    settings = workspace.settings
    open_question = (
        not workspace.config.exists() and "source" not in settings.outcome.model_fields_set
    )
    if open_question and data_files(workspace.cancellations):
        settings = _with_outcome(settings, source="cancellations")
        open_question = False
    for position, file in enumerate(files):
        try:
            discovery = discover(file, settings, source_of(settings.outcome).has_label)
            break
        except Refusal:
            if position == len(files) - 1:
                raise
    found = Found(**{field: getattr(discovery, field) for field in Found.model_fields})
    if open_question:
        settings = _propose_source(settings, found, [*files[position:], *others])
    source, has_label = settings.outcome.source, source_of(settings.outcome).has_label
    if has_label and not found.columns.label:
        candidates = ", ".join(f"'{name}'" for name in discovery.label_candidates)
        raise UsageError(
            f"No column of {file.name} says who has left"
            + (f" by its name. It could be {candidates}" if candidates else "")
            + ". Name it with --label. If leavers just drop out of later extracts, pass "
            "--set outcome.source=absence."
        )
    label = found.columns.label or ""
    if "source" not in settings.outcome.model_fields_set and named_for_the_future(label):
        raise UsageError(
            f"Does '{label}' say who will leave, or who has left? If it says who will leave, pass "
            "--set outcome.source=future_flag --set outcome.horizon=MONTHS, with the months that "
            "it looks ahead: this file is then learnt from, and the first list comes with an "
            "extract that many months newer, whose labels may be blank. If it says who has "
            "already left, pass --set outcome.source=flag."
        )
    if not has_label and not found.columns.id:
        raise UsageError(f"outcome.source = '{source}' needs an id column. Name it with --id.")
    return found, settings


def _propose_source(settings: Settings, found: Found, files: Sequence[UPath]) -> Settings:
    """No label over many months is `absence`. A label left blank in the newest is `future_flag`."""
    from churn.data.reading.ingest import ingest

    schema = schema_of(found.columns, settings.reading, found.reasons)
    dated = {month: file for file in files if (month := month_in(file.name))}
    if not schema.month and len(dated) < 2:
        return settings
    if not schema.label:
        return _with_outcome(settings, source="absence") if schema.id else settings
    only_label = schema.model_copy(update={"types": {}, "features": ()}) if schema.id else schema
    blank: list[Month] = []
    for month, file in (
        sorted(dated.items(), reverse=True) if not schema.month else [("", files[0])]
    ):
        try:
            with tempfile.TemporaryDirectory() as folder:
                extracts = ingest(file, only_label, UPath(folder))
        except Refusal:
            continue
        for part, extract in sorted(extracts.items(), reverse=True):
            if extract.profile.labels and blank:
                horizon = ordinal(blank[0]) - ordinal(part or month)
                return _with_outcome(settings, source="future_flag", horizon=horizon)
            if extract.profile.labels or schema.label in extract.profile.missing:
                return settings
            blank.append(part or month)
    return settings


def _with_outcome(settings: Settings, **proposed: object) -> Settings:
    outcome = Outcome.model_validate(proposed | settings.outcome.model_dump(exclude_unset=True))
    return settings.model_copy(update={"outcome": outcome})
