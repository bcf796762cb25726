"""What a month's scores depend on, as named digests. A month is stale when one of them differs."""

from collections.abc import Collection, Mapping

from churn.data.outcomes.known import LONGEST_HISTORY
from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import Timeline
from churn.months import Month, shift
from churn.record import digest_of
from churn.services.history import features_digest
from churn.services.promotion import champion_for
from churn.settings import Settings
from churn.spelling import name_key
from churn.summary import ModelCard, ModelChoice

Fingerprint = dict[str, str]
CHAMPION = "the champion"
OLDER = "the older extract of "
"""One from before the training window. Deleting it neither seals a month nor makes it stale."""
_EXTRACT = "the extract of "


def fingerprint(whole: Timeline, settings: Settings) -> Fingerprint:
    """Only what could be known at the month's end, and the settings that affect the model."""
    timeline = whole.within(settings.training)
    schema, outcome = timeline.schema, timeline.outcome
    features = {name: schema.types[name] for name in schema.features}
    kept = sorted(map(name_key, settings.columns.keep))
    columns = [schema.id, schema.label, sorted(schema.churned), features, kept]
    columns += [schema.account] if schema.account else []
    # Effort is left out, so that a backfill done quickly stays as it was published.
    training = settings.training.model_copy(update={"effort": "standard"})
    parts = {"the model's settings": digest_of(columns, outcome, training)}
    oldest = shift(timeline.month, -LONGEST_HISTORY - training.history_months)
    for month, extract in whole.extracts.items():
        due = source_of(outcome).flags_leavers or shift(month, outcome.horizon) <= timeline.month
        if month in timeline.extracts or month >= oldest:
            parts[(_EXTRACT if month in timeline.extracts else OLDER) + month] = digest_of(
                features_digest(extract, schema),
                extract.profile.label_digest if due else None,
                timeline.conversions.get(month),
            )
    if arms := schema.treatment:
        files = {m: each.profile for m, each in timeline.extracts.items()}
        drawn = {m: each.columns[arms].digest for m, each in files.items()}
        labels = timeline.snapshot and files[timeline.month].label_digest
        parts["the campaign's arms"] = digest_of(drawn, schema.control, labels)
    if timeline.cancellations:
        parts["the cancellations"] = digest_of(timeline.cancellations.months)
    if timeline.bridged:
        gaps = {month: each.digest for month, each in timeline.bridged.items()}
        parts["the gaps between subscriptions"] = digest_of(gaps)
    if doubted := [
        suspect.month for suspect in timeline.suspect if suspect.month >= min(timeline.extracts)
    ]:
        parts["the doubted outcomes"] = digest_of(doubted)
    return parts | {f"the sent list of {month}": path.name for month, path in timeline.sent.items()}


def champion_fingerprint(
    choice: ModelChoice, champions: Mapping[Month, ModelCard], withdrawn: Collection[Month]
) -> Fingerprint:
    """A month that promoted no model of its own also depends on the champion before it."""
    if choice.promoted and choice.month not in withdrawn:
        return {}
    champion = champion_for(champions, choice.month, training=choice.challenger is not None)
    return {CHAMPION: champion.build if champion else "none"}


def months_read(parts: Mapping[str, str]) -> list[Month]:
    return [name.removeprefix(_EXTRACT) for name in parts if name.startswith(_EXTRACT)]
