import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from upath import UPath

from churn.buckets import on_threads
from churn.campaign.effect import arms_of
from churn.campaign.sent import all_contacted, identify, record
from churn.campaign.targets import write_targets
from churn.data.outcomes.contacts import inverse_propensity_weights
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import ID, LINE
from churn.errors import Refusal
from churn.hashing import keys_of
from churn.settings import Campaign
from tests.churn.campaign.in_memory import ids_for, keys_for, listing_of, scored_of
from tests.churn.timelines import timeline

IDS = ids_for(100)


def file_of(ids, contacted=None):
    table = pa.table({ID: pa.array(ids, pa.string()), LINE: np.arange(len(ids)) + 2})
    return table.append_column("contacted", pa.array(contacted, pa.bool_())) if contacted else table


@pytest.fixture
def recorded(tmp_path):
    def recorded(listed, given, ids):
        rows = "id,gone\n" + "".join(f"{each},no\n" for each in ids)
        customers = CustomerIndex(timeline(tmp_path, {"2026-01": rows}).extract)
        return record(listed, given, identify(given, customers), "calls.csv")

    return recorded


@pytest.fixture(scope="module")
def listed():
    return listing_of(scored_of([0.9] * 60 + [0.1] * 40), control_share=0.25).table


def ids_with(listed, action):
    return [row["customer_id"] for row in listed.to_pylist() if row["action"] == action]


def test_with_no_file_every_target_and_no_control_was_contacted(listed):
    sent = all_contacted(listed)
    assert sent["contacted"].to_pylist() == [a == "target" for a in listed["action"].to_pylist()]


def test_groups_stay_as_drawn_and_other_contacts_are_extras(listed, recorded):
    targets, controls = ids_with(listed, "target"), ids_with(listed, "control")
    ids = [*targets[:3], controls[0], "C90", "c90", "c91"]
    given = file_of(ids, [True, False, None, True, True, True, False])
    sent = recorded(listed, given, IDS)
    contacts = {row["customer_id"]: row["action"] for row in sent.to_pylist() if row["contacted"]}
    assert contacts == {targets[0]: "target", controls[0]: "control", "c90": "extra"}
    assert sent[:60].drop_columns("contacted") == listed and len(sent) == 61
    asked = pa.array([targets[0], targets[9], controls[0], controls[1], "c90", "c91"])
    assert list(inverse_propensity_weights(keys_of(asked), sent)) == [0, 0, 0, 4, 0, 1]
    sums = arms_of(sent, np.ones(61, np.int8), Campaign())
    assert sums.targets.net + sums.controls.net == -60 * 500 - 2 * 0.5


def test_an_empty_list_can_be_recorded(recorded):
    listed = listing_of(scored_of([0.1])).table
    for sent in (all_contacted(listed), recorded(listed, file_of([]), ["c0"])):
        assert list(inverse_propensity_weights(keys_for(["c0"]), sent)) == [1]


def test_the_published_list_is_a_valid_record_although_its_ids_are_escaped(tmp_path, recorded):
    ids = ["+447700", "'+447700", "-12", "=x", "'quoted", "007", "7"]
    scored = scored_of([0.9] * len(ids), ids=ids)
    listing = listing_of(scored, control_share=0)
    write_targets(scored, listing, "a", UPath(tmp_path), on_threads)
    written = pd.read_csv(tmp_path / "targets.csv", dtype=str).customer_id
    sent = recorded(listing.table, file_of(list(written)), ids)
    assert sent["contacted"].to_pylist() == [True] * len(ids)


@pytest.mark.parametrize(
    ("given", "check", "lines"),
    [
        (file_of(["007", "nobody"]), "unknown_ids", (3,)),
        (file_of(["7", "12"]), "ambiguous_ids", (2,)),
        (file_of(["007", "0012", "007"], [True, True, False]), "conflicting_rows", (2, 4)),
        (file_of(["007", "0012"], [False, None]), "blank_answers", (3,)),
    ],
)
def test_a_file_that_would_mislead_is_refused_by_line(given, check, lines, recorded):
    ids = ["007", "0012", "7"]
    listed = listing_of(scored_of([0.9, 0.9, 0.1], ids=ids), control_share=0).table
    with pytest.raises(Refusal, match=r"calls\.csv") as refusal:
        recorded(listed, given, ids)
    assert [(each.check, each.lines) for each in refusal.value.findings] == [(check, lines)]
