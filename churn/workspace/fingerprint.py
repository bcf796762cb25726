"""What a month's scores depend on, as named digests. A month is stale when one of them differs."""

from collections.abc import Mapping

from churn.months import Month, shift
from churn.outcomes.timeline import Timeline
from churn.record import digest_of
from churn.settings import Settings
from churn.spelling import name_key
from churn.summary import ModelCard
from churn.workspace.intake import features_digest

Fingerprint = dict[str, str]
CHAMPION = "the champion"
_EXTRACT = "the extract of "


def fingerprint(timeline: Timeline, settings: Settings) -> Fingerprint:
    """Only what could be known at the month's end, and the settings that affect the model."""
    timeline = timeline.within(settings.training)
    schema, outcome = timeline.schema, timeline.outcome
    features = {name: schema.types[name] for name in schema.features}
    kept = sorted(map(name_key, settings.columns.keep))
    columns = [schema.id, schema.label, sorted(schema.churned), features, kept]
    columns += [schema.account] if schema.account else []
    parts = {"the model's settings": digest_of(columns, outcome, settings.training)}
    for month, extract in timeline.extracts.items():
        due = outcome.source == "flag" or shift(month, outcome.horizon) <= timeline.month
        parts[_EXTRACT + month] = digest_of(
            features_digest(extract, schema),
            extract.profile.label_digest if due else None,
            timeline.conversions.get(month),
        )
    if timeline.cancellations:
        parts["the cancellations"] = digest_of(timeline.cancellations.months)
    if doubted := [
        doubt.month for doubt in timeline.doubts if doubt.month >= min(timeline.extracts)
    ]:
        parts["the doubted outcomes"] = digest_of(doubted)
    return parts | {f"the sent list of {month}": path.name for month, path in timeline.sent.items()}


def standing(withdrawn: bool, promoted: bool, champion: ModelCard | None) -> Fingerprint:
    """A month that promoted no model of its own also depends on the champion before it."""
    if promoted and not withdrawn:
        return {}
    return {CHAMPION: champion.build if champion else "none"}


def months_read(parts: Mapping[str, str]) -> list[Month]:
    return [name.removeprefix(_EXTRACT) for name in parts if name.startswith(_EXTRACT)]
