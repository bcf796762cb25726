"""Which of a month's columns are protected, and which of those a model must not read."""

from churn.buckets import sample
from churn.data.features.panel import in_groups
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.protected import SPECIAL, attribute_of, named_attribute, why_left_out
from churn.settings import Columns
from churn.spelling import name_key

_SAMPLE = 5_000


def barred(timeline: Timeline, columns: Columns) -> dict[str, str]:
    """The features that hold ethnicity, health and the like, and are not kept, with the reason.

    They stay in the schema, so that months which were built with them keep their digests.
    """
    kept, features = set(map(name_key, columns.keep)), timeline.schema.features
    return {
        name: why_left_out(attribute)
        for name, attribute in _attributes(timeline).items()
        if attribute in SPECIAL and name in features and name_key(name) not in kept
    }


def audited(timeline: Timeline, columns: Columns) -> dict[str, str | None]:
    """Those in `columns.protected`, or else all that are recognised, with what they hold."""
    found, profile = _attributes(timeline), timeline.extract.profile
    named = found if columns.protected is None else columns.protected
    keys = set(map(name_key, named))
    return {
        name: found.get(name)
        for name in timeline.schema.types
        if name_key(name) in keys and profile.columns[name].filled
    }


def _attributes(timeline: Timeline) -> dict[str, str]:
    types, extract = timeline.schema.types, timeline.extract
    found: dict[str, str | None] = {}
    names = [n for n, kind in types.items() if kind in ("category", "text") or named_attribute(n)]
    for some in in_groups(names):
        table = extract.read(some, sample(_SAMPLE, extract.profile.rows))
        found |= {name: attribute_of(name, table[name]) for name in some}
    return {name: attribute for name, attribute in found.items() if attribute}
