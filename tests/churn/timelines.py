"""Small timelines, read from real files."""

from upath import UPath

from churn.data.outcomes.timeline import Timeline
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import ID, schema_of
from churn.settings import Columns, Outcome, Reading


def timeline(folder, files, source="flag", horizon=1, kinds=None, month=None, **fields):
    """`files` holds each month's CSV text, with the columns `id`, `gone` and those of `kinds`."""
    columns = Columns(id="id", label="gone", churned="yes", kinds=kinds or {})
    schema, extracts = schema_of(columns, Reading()), {}
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
        extracts[name] = ingest(UPath(folder / f"{name}.csv"), schema, UPath(folder / name))[""]
    fields.setdefault("linked", frozenset(list(files)[1:]))
    outcome = Outcome(source=source, horizon=horizon)
    return Timeline(month or max(files), schema, outcome, extracts, **fields)


def by_id(timeline, month, values):
    return dict(
        zip(timeline.extracts[month].read([ID])[ID].to_pylist(), values.tolist(), strict=True)
    )
