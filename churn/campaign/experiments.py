"""A campaign that was run without the product, in the form of a sent list."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import ParallelMap, sample
from churn.campaign.bins import codes_of
from churn.campaign.evidence import MOST_ROWS, OUTCOME, binnings_of, columns_of
from churn.campaign.list_columns import EXPERIMENT, chance_of
from churn.campaign.randomisation import why_not_random
from churn.campaign.sent import identify
from churn.data.outcomes.sources import labels
from churn.data.outcomes.timeline import Timeline
from churn.data.outcomes.treatment import arms_in_column
from churn.data.reading.accounts import PERSON, person_keys
from churn.data.reading.limits import EXAMPLES, refusal
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import LEFT, LINE
from churn.formats import plural
from churn.hashing import KEY, fold_of
from churn.months import Month
from churn.settings import CONTROL, Campaign
from churn.spelling import name_key

_UNKNOWN = ("churn_probability", "value", "incentive", "contact_cost")


def offers_meant(arms: Collection[str], campaign: Campaign) -> dict[str, str]:
    """Each arm under the name that it has in the settings. A lone arm is the only offer."""
    known = {name_key(name): name for name in (*(campaign.offers or [campaign.offer]), CONTROL)}
    for arm in sorted(arms):
        known.setdefault(name_key(arm), arm)
    if not campaign.offers and len(given := {*map(name_key, arms)} - {CONTROL}) == 1:
        known[given.pop()] = campaign.offer
    return {arm: known[name_key(arm)] for arm in arms}


def identified(given: pa.Table, customers: CustomerIndex, file: str) -> pa.Table:
    """`read_contacts`'s rows as `as_drawn` takes them, one for each customer."""
    if "offer" not in given.column_names:
        remedy = f"Give each customer's offer in it, and '{CONTROL}' for those who were held out."
        raise refusal("offer_missing", "a column 'offer'", "none", remedy, file=file)
    found, offers = identify(given, customers), given["offer"].fill_null("").to_pylist()
    spellings = {each: name_key(each) for each in {*offers}}
    arms = np.array([spellings[each] for each in offers], str)

    def refuse(check: str, rows: np.ndarray, expected: str, fault: str, remedy: str) -> None:
        if rows.any():
            lines = tuple(given[LINE].filter(rows)[:EXAMPLES].to_pylist())
            fault = f"{plural(rows.sum(), 'row')} {fault}"
            raise refusal(check, expected, fault, remedy, lines, file=file)

    remedy = "Check the month, and write the ids as its extract has them."
    refuse("unknown_ids", found.counts != 1, "ids from that month", "with another id", remedy)
    remedy = f"Write '{CONTROL}' for those who were held out."
    refuse("blank_offers", arms == "", "an offer in every row", "with none", remedy)
    _, first, same = np.unique(found.pairs[KEY], return_index=True, return_inverse=True)
    remedy = "Keep one row for each customer."
    refuse("conflicting_rows", arms != arms[first][same], "one offer each", "with a second", remedy)
    if (held_out := arms == CONTROL).all() or not held_out.any():
        remedy = f"Give both, with the offer '{CONTROL}' for those who were held out."
        expected = "customers who got an offer, and some who were held out"
        raise refusal("one_arm", expected, "only one of the two", remedy, file=file)
    columns = {name: found.pairs[name] for name in (KEY, PERSON)}
    columns |= {"customer_id": found.pairs["spelling"], "offer": given["offer"]}
    if "contacted" in given.column_names:
        columns["contacted"] = given["contacted"].fill_null(False)
    return pa.table(columns).take(first)


def as_drawn(table: pa.Table, campaign: Campaign) -> pa.Table:
    """`table` has `KEY`, `PERSON`, each one's arm in `offer`, and perhaps `contacted`.

    Each arm's chance is taken to be its share. Risks and amounts are left blank.
    """
    coded = table["offer"].combine_chunks().dictionary_encode()
    meant = offers_meant(coded.dictionary.to_pylist(), campaign)
    arms = pa.array(meant.values(), pa.string()).take(coded.indices)
    target = pc.not_equal(arms, CONTROL)
    shares = {each["values"]: each["counts"] / len(arms) for each in arms.value_counts().tolist()}
    constants = {chance_of(arm): share for arm, share in sorted(({CONTROL: 0.0} | shares).items())}
    constants |= {"control_share": constants[chance_of(CONTROL)], EXPERIMENT: True}
    columns = {"contacted": target} | {name: table[name] for name in table.column_names}
    columns |= {"offer": arms, "action": pc.if_else(target, "target", "control")}
    columns |= {name: pa.nulls(len(arms), pa.float64()) for name in _UNKNOWN}
    return pa.table(columns | {name: pa.repeat(x, len(arms)) for name, x in constants.items()})


def in_treatment_column(timeline: Timeline, month: Month, campaign: Campaign) -> pa.Table:
    """Those who took part, with the file's label as their `OUTCOME`."""
    schema, extract = timeline.schema, timeline.extracts[month]
    names = [name for name in (LEFT, schema.treatment, schema.account) if name]
    table = extract.read(names, sample(10 * MOST_ROWS, extract.profile.columns[names[1]].filled))
    columns = {
        KEY: table[KEY],
        PERSON: person_keys(table, schema.account),
        "offer": arms_in_column(timeline, table[schema.treatment]),
        OUTCOME: labels(table),
    }
    return as_drawn(pa.table(columns).filter(columns["offer"].is_valid()), campaign)


def check_randomised(
    timeline: Timeline, month: Month, drawn: pa.Table, features: Sequence[str], pmap: ParallelMap
) -> str | None:
    """Why it was not, if it was not."""
    some = drawn.filter(drawn[KEY].to_numpy() <= sample(MOST_ROWS, len(drawn)).last).sort_by(KEY)
    columns = columns_of(timeline, month, some[KEY].to_numpy(), features, pmap)
    binnings = binnings_of(timeline, columns, {name: name for name in features})
    codes = {each.column: codes_of(each, columns[each.column]) for each in binnings}
    return why_not_random(np.asarray(some["offer"]), codes, fold_of(some[PERSON].to_numpy()))
