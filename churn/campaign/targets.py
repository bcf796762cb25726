"""The month's list, for the callers."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import Bucket, ParallelMap
from churn.campaign.listed import Rows, in_list_order
from churn.campaign.planning import Listing
from churn.campaign.scored_customers import ScoredCustomers
from churn.campaign.sheets import write_csv, write_workbook
from churn.data.reading.lists import LIST_ID
from churn.files import replacing
from churn.scoring.risks import REASONS
from churn.spelling import name_key


def write_targets(
    scored: ScoredCustomers, listing: Listing, list_id: str, folder: UPath, pmap: ParallelMap
) -> None:
    """`targets.csv` and `targets.xlsx`. A target who is no longer in the extract has no details."""
    targets = listing.table.filter(pc.equal(listing.table["action"], "target"))
    found = in_list_order(partial(_details, scored), scored, targets, pmap)
    offers = [] if listing.plan.terms.uniform else ["offer", "incentive", "save_rate"]
    table = targets.select(
        ["customer_id", *offers, "churn_probability", "expected_profit", "value", "action"]
    )
    for index, (name, column) in enumerate(zip(found.column_names, found.columns, strict=True)):
        # A carried column is renamed if it clashes with the list's own, or with `contacted`.
        taken = {name_key(each) for each in (*table.column_names, "contacted", LIST_ID)}
        own = index < len(REASONS) or name_key(name) not in taken
        table = table.append_column(name if own else f"{name} (extract)", column)
    table = table.append_column("contacted", pa.nulls(len(table), pa.string()))
    table = table.append_column(LIST_ID, pa.repeat(list_id, len(table)))
    with replacing(folder / "targets.csv") as draft:
        write_csv(table, draft)
    with replacing(folder / "targets.xlsx") as draft:
        # What callers fill in comes first, as the reasons are wider than a screen.
        shown = dict.fromkeys(["customer_id", "contacted", *table.column_names])
        write_workbook(table.select([*shown]).drop_columns(["action", *REASONS]), draft)


def _details(scored: ScoredCustomers, bucket: Bucket, rows: Rows) -> pa.Table:
    """The reasons and details of those rows, as plain text."""
    reasons, details = scored.risks(bucket).select(REASONS).take(rows), scored.details(bucket, rows)
    columns = [column.cast(pa.string()) for column in (*reasons.columns, *details.columns)]
    return pa.table(columns, names=[*REASONS, *details.column_names])
