from dataclasses import replace

import pyarrow as pa
import pytest
from upath import UPath

from churn.buckets import EVERYONE
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.sources import has_left, knows, outcomes
from churn.hashing import keys_of
from churn.parquet import save_table
from churn.store.cancellations import cancellations
from churn.store.catalog import Catalog
from churn.store.workspace import Workspace
from tests.churn.timelines import by_id, timeline


def month(**labels):
    return "id,gone\n" + "".join(f"{name},{label}\n" for name, label in labels.items())


def found(line, when="2026-01"):
    return by_id(line, when, outcomes(line, when, EVERYONE)[1])


def gone(line, when):
    return {
        name for name, left in by_id(line, when, has_left(line, when, EVERYONE)).items() if left
    }


FLAGS = {
    "2026-01": month(a="no", b="no", c="no", d="no", e="yes", f="no", g="no"),
    "2026-02": month(a="no", b="yes", c="no", e="", f="yes", g="no"),
    "2026-03": month(a="no", c="yes", e="", f="no", g=""),
}


def test_a_flag_within_the_horizon_is_leaving_and_dropping_out_is_unknown(tmp_path):
    line = timeline(tmp_path, FLAGS, horizon=2)
    assert found(line) == {"a": 0, "b": 1, "c": 1, "d": -1, "e": -1, "f": 1, "g": -1}
    assert set(found(line, "2026-02").values()) == {-1}


def test_the_flagged_have_left_until_a_later_file_says_otherwise(tmp_path):
    assert gone(timeline(tmp_path, FLAGS), "2026-03") == {"c", "e"}


def test_a_gap_or_new_ids_within_the_horizon_make_outcomes_unknown(tmp_path):
    line = timeline(tmp_path, FLAGS, horizon=2)
    gap = replace(line, extracts={m: each for m, each in line.extracts.items() if m != "2026-02"})
    assert knows(line, "2026-01") and not knows(gap, "2026-01")
    assert not knows(replace(line, linked=frozenset({"2026-02"})), "2026-01")


def test_a_future_flag_counts_only_once_its_horizon_has_passed(tmp_path):
    line = timeline(tmp_path, FLAGS, "future_flag", horizon=2)
    assert found(line) == {"a": 0, "b": 0, "c": 0, "d": 0, "e": 1, "f": 0, "g": 0}
    assert not knows(line, "2026-02")
    assert gone(line, "2026-03") == set()


def test_absence_is_judged_in_the_file_at_the_horizon(tmp_path):
    files = {
        "2026-01": month(a="", b="", c=""),
        "2026-02": month(a="", c=""),
        "2026-03": month(a="", b=""),
    }
    assert found(timeline(tmp_path, files, "absence", horizon=2)) == {"a": 0, "b": 0, "c": 1}


def test_cancellations_are_unknown_past_the_month_that_they_are_complete_through(tmp_path):
    files = dict.fromkeys(FLAGS, month(a="", b="", c="", d=""))
    line = timeline(tmp_path, files, "cancellations")
    (tmp_path / "cancellations").mkdir()
    rows = "id,date\nb,2026-01-31\nC,2026-02-01\nd,2026-03-15\nc,2026-03-20\n"
    (tmp_path / "cancellations" / "2026-02.csv").write_text(rows)
    workspace = Workspace.open(tmp_path, ["outcome.source=cancellations"])
    line = replace(
        line, cancellations=cancellations(Catalog(workspace, line.schema), line.extracts)
    )
    assert found(line) == {"a": 0, "b": -1, "c": 1, "d": 0}
    assert not knows(line, "2026-02")
    assert gone(line, "2026-02") == {"b", "c"}


def test_controls_stand_in_for_targets_in_every_month_that_the_offer_touches(tmp_path):
    keys = keys_of(pa.array(["a", "b", "c"]))
    sent = {"action": ["target", "control"], "contacted": [True, False], "control_share": [0.2] * 2}
    save_table(UPath(tmp_path / "sent"), pa.table({"#key": keys[:2]} | sent))
    line = timeline(tmp_path, FLAGS, horizon=2, sent={"2026-03": UPath(tmp_path / "sent")})
    weights = [ip_weights(line, f"2026-0{number}", keys)[0].tolist() for number in range(1, 6)]
    assert weights == [[1, 1, 1], [0, 5, 1], [0, 5, 1], [0, 5, 1], [1, 1, 1]]


@pytest.mark.parametrize("source", ["flag", "absence"])
def test_contacts_off_a_later_list_leave_an_earlier_months_churn_as_it_was(tmp_path, source):
    # Of 100, 20 leave in February and 20 in March. Half of February's 80 are contacted, in vain.
    def extract(gone):
        rows = {f"c{n}": "yes" if n < gone else "no" for n in range(100)}
        return month(**{c: x for c, x in rows.items() if source == "flag" or x == "no"})

    extras = keys_of(pa.array([f"c{n}" for n in range(20, 100, 2)]))
    sent = {"action": ["extra"] * 40, "contacted": [True] * 40, "control_share": [0.1] * 40}
    save_table(UPath(tmp_path / "sent"), pa.table({"#key": extras} | sent))
    files = {"2026-01": extract(0), "2026-02": extract(20), "2026-03": extract(40)}
    line = timeline(tmp_path, files, source, horizon=2, sent={"2026-02": UPath(tmp_path / "sent")})
    keys, left = outcomes(line, "2026-01", EVERYONE)
    for weights in ip_weights(line, "2026-01", keys):
        assert (weights.sum(), weights @ left, (weights == 0).sum()) == (100, 40, 40)


def test_a_month_with_no_label_cannot_tell_who_was_still_there(tmp_path):
    files = FLAGS | {"2026-02": month(a="", b="", c="")}
    assert not knows(timeline(tmp_path, files), "2026-02")
