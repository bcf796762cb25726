import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook
from upath import UPath

from churn.buckets import on_threads
from churn.campaign.scores import write_scores
from churn.campaign.targets import write_targets
from churn.hashing import draw, keys_of
from tests.churn.campaign.in_memory import ids_for, keys_for, listing_of, scored_of


def scores_of(scored, listing, folder, suppressed=None):
    path = UPath(folder) / f"month={scored.month}" / "scores.parquet"
    write_scores(scored, listing, suppressed or {}, "3", path, on_threads)
    return pq.read_table(path.path, partitioning=None).to_pandas().set_index("customer_id")


def targets_of(scored, listing, folder):
    write_targets(scored, listing, "2026-01-abc", UPath(folder), on_threads)
    book = CalamineWorkbook.from_path(folder / "targets.xlsx")
    sheet = book.get_sheet_by_index(0, load_merged_cells=False)
    return pd.read_csv(folder / "targets.csv", dtype={"customer_id": str}), sheet.to_python()


def test_every_customer_has_a_row_that_says_what_to_do(tmp_path):
    scored = scored_of([0.9, 0.8, 0.7, 0.1], gone=[True, False, False, False])
    suppressed = {"cooldown": keys_for(["c0", "c1"])}
    listing = listing_of(scored, suppressed, control_share=0)
    scores = scores_of(scored, listing, tmp_path, suppressed).sort_index()
    assert list(scores.action) == ["left", "suppressed", "target", "none"]
    assert list(scores.suppressed_reason.fillna("")) == ["", "cooldown", "", ""]
    assert list(scores.decile.fillna(0)) == [0, 1, 4, 7]
    assert list(scores.expected_profit) == pytest.approx([35, 25.5, 16, -41])
    assert (set(scores.reason_1), set(scores.model_version)) == ({"plan"}, {"3"})


@pytest.mark.parametrize("buckets", [1, 9])
def test_deciles_are_exact_among_the_active_with_ties_broken_by_the_draw(tmp_path, buckets):
    random = np.random.default_rng(0)
    risk, gone = random.choice([0.1, 0.2, 0.9], 7777), random.random(7777) < 0.2
    scored, ids = scored_of(risk, gone=gone, buckets=buckets), np.array(ids_for(7777))[~gone]
    ranked = ids[np.lexsort((draw(keys_of(pa.array(ids)), "tie"), -risk[~gone]))]
    deciles = scores_of(scored, listing_of(scored), tmp_path).decile[ranked]
    assert list(deciles) == list(1 + np.arange(len(ids)) * 10 // len(ids))


def test_all_months_read_together_as_plain_columns_whatever_is_blank(tmp_path):
    first, second = scored_of([0.1], gone=[True]), scored_of([0.9] * 3, month="2026-02", buckets=9)
    scores_of(first, listing_of(first), tmp_path)
    scores_of(second, listing_of(second), tmp_path, {"cooldown": keys_for(ids_for(3))})
    earlier, later = (pq.read_schema(path) for path in sorted(tmp_path.rglob("*.parquet")))
    assert earlier == later and "month" not in later.names
    scores = pd.read_parquet(tmp_path)
    assert list(scores.month) == ["2026-01", *["2026-02"] * 3]
    assert {str(scores[name].dtype) for name in ("action", "reason_3", "model_version")} == {"str"}


def test_a_frozen_list_outlives_a_corrected_file_and_a_new_model(tmp_path):
    frozen = listing_of(
        scored_of([0.9, 0.8, 0.1], ids=["kept", "dropped", "safe"]), control_share=0
    )
    corrected = scored_of([0.2, 0.95], ids=["kept", "safe"], gone=[True, False])
    scores = scores_of(corrected, frozen, tmp_path / "s", {"do_not_contact": keys_for(["kept"])})
    assert scores.action.to_dict() == {"kept": "target", "safe": "none"}
    assert scores.churn_probability.to_dict() == {"kept": 0.9, "safe": 0.95}
    assert scores.expected_profit["kept"] == pytest.approx(35)
    assert scores.suppressed_reason.isna().all()
    assert scores.decile.to_dict() == {"safe": 1, "kept": 6}
    targets, _ = targets_of(corrected, frozen, tmp_path)
    assert list(targets.customer_id) == ["kept", "dropped"]
    assert list(targets.why_1.fillna("")) == ["plan: Basic", ""]


def test_identical_rows_without_ids_keep_the_cap_and_equal_deciles(tmp_path):
    keys, gone = keys_of(pa.array(["a", "b"] * 300)), np.arange(600) % 3 == 0
    scored = scored_of([0.9] * 600, keys=keys, gone=gone, carry=("row",), row=ids_for(600))
    listing = listing_of(scored, max_contacts=250, control_share=0)
    scores = scores_of(scored, listing, tmp_path / "scores")
    assert scores.action.value_counts().to_dict() == {"target": 250, "left": 200, "none": 150}
    assert set(scores.decile.value_counts()) == {40}
    targets, _ = targets_of(scored, listing, tmp_path)
    assert list(targets.row) == list(targets.customer_id)
    assert set(targets.customer_id) == set(scores.index[scores.action == "target"])


def test_the_callers_get_the_targets_best_first_with_their_own_details(tmp_path):
    ids = [f"{number:04}" for number in range(300)]
    carried = {"name": [f"Jo {each}" for each in ids], "Contacted": ["no"] * 300}
    scored = scored_of(np.linspace(1, 0, 300), ids=ids, carry=tuple(carried), **carried)
    listing = listing_of(scored)
    targets, (header, *rows) = targets_of(scored, listing, tmp_path)
    assert listing.plan.controls > 0 and len(targets) == listing.plan.targets
    assert targets.expected_profit.is_monotonic_decreasing
    assert list(targets.name) == [f"Jo {each}" for each in targets.customer_id]
    assert [row[0] for row in rows] == list(targets.customer_id)
    assert (header[0], *header[-2:]) == ("customer_id", "Contacted (extract)", "list_id")


def test_an_empty_list_still_has_its_header(tmp_path):
    scored = scored_of([0.1])
    targets, rows = targets_of(scored, listing_of(scored), tmp_path)
    assert targets.empty and targets.columns[0] == "customer_id"
    assert [row[0] for row in rows] == ["customer_id"]
