"""A workspace's intake, without the flows around it."""

import numpy as np
import pytest

from churn.buckets import EVERYONE
from churn.data.outcomes.known import gaps
from churn.data.outcomes.sources import has_left, knows
from churn.errors import Refusal
from churn.services import admission
from churn.services import history as intake
from churn.services.setup import set_up
from churn.store.catalog import Catalog
from churn.store.workspace import Workspace
from tests.churn.data.contract.company import checks, customers, month_after

FIRST = customers()
SECOND = month_after(FIRST)
THIRD = month_after(SECOND, 2)


@pytest.fixture
def admit(tmp_path):
    """Puts a month's frame in incoming/, opens the workspace afresh, and gives the timeline."""

    def run(number, frame, accept=False):
        month = f"2026-{number:02}"
        (tmp_path / "incoming").mkdir(exist_ok=True)
        frame.to_csv(tmp_path / "incoming" / f"{month}.csv", index=False)
        setup = set_up(Workspace.open(tmp_path, run.overrides))
        setup.store()
        catalog = Catalog(setup.workspace, setup.schema)
        reviews = intake.reviews(catalog, f"2026-{number - 1:02}")
        assert all(each.settled for each in reviews.values())
        submission = admission.Submission(
            catalog, month, intake.accepted_extracts(reviews), accept=accept
        )
        checked, timeline = admission.with_timeline(admission.check(submission, ()))
        admission.admit(checked)
        return timeline

    run.overrides = []
    return run


@pytest.mark.parametrize(
    "names",
    [
        {"churn": "gone"},
        {"price": "fee", "minutes": "usage", "tenure": "age", "plan": "tier", "autopay": "auto"},
        {"customer_id": "ref", "churn": "has_cancelled", "region": "area"},
    ],
)
def test_a_rename_is_asked_about_once_and_the_column_is_carried_over(admit, tmp_path, names):
    first = admit(1, FIRST)
    config = (tmp_path / "churn.toml").read_text()
    with pytest.raises(Refusal) as refused:
        admit(2, SECOND.rename(columns=names))
    assert sorted(checks(refused.value)) == [("column_renamed", name) for name in sorted(names)]
    assert all(f"'{names[each.column]}'" in each.found for each in refused.value.findings)
    admit(2, SECOND.rename(columns=names), accept=True)
    timeline = admit(3, THIRD.rename(columns=names))
    assert timeline.extracts["2026-01"] == first.extract and timeline.schema == first.schema
    assert timeline.linked == {"2026-02", "2026-03"} and not timeline.extract.profile.missing
    assert has_left(timeline, "2026-03", EVERYONE).sum() == (THIRD.churn == "yes").sum()
    assert np.sum(timeline.extract.read(["price"])["price"]) == pytest.approx(THIRD.price.sum())
    assert (tmp_path / "churn.toml").read_text() == config


def test_without_ids_a_rename_shows_in_the_distribution(admit):
    admit(1, FIRST.drop(columns="customer_id"))
    other = customers(seed=5).drop(columns="customer_id")
    with pytest.raises(Refusal) as refused:
        admit(2, other.rename(columns={"minutes": "usage", "plan": "tier", "churn": "gone"}))
    assert {column for _, column in checks(refused.value)} == {"minutes", "plan", "churn"}


def test_an_unrelated_new_column_is_no_rename(admit):
    admit(1, FIRST)
    random = np.random.default_rng(0)
    other = SECOND.drop(columns=["autopay", "price", "churn"]).assign(
        paperless=random.integers(0, 2, len(SECOND)), visits=random.poisson(9, len(SECOND))
    )
    assert admit(2, other).extract.profile.new == ("paperless", "visits")


@pytest.mark.parametrize("values", [{"yes": "no", "no": "yes"}, {"yes": "X", "no": "A"}])
def test_a_label_with_a_new_name_and_new_values_cannot_be_accepted(admit, values):
    admit(1, FIRST)
    with pytest.raises(Refusal) as refused:
        admit(2, SECOND.assign(state=SECOND.churn.map(values)).drop(columns="churn"), accept=True)
    assert checks(refused.value) == [("label_gone", "churn")]


def test_absences_from_an_incomplete_extract_are_unknown_once_the_customers_are_back(admit):
    admit.overrides = ["outcome.source=absence"]
    frames = [FIRST, SECOND.sample(frac=0.96, random_state=0), THIRD]
    _, second, third = (admit(n, f.drop(columns="churn")) for n, f in enumerate(frames, 1))
    assert knows(second, "2026-01") and knows(third, "2026-02") and not knows(third, "2026-01")
    assert "2026-02.csv" in gaps(third)[0]


@pytest.mark.parametrize("source", ["flag", "absence", "cancellations"])
def test_no_outcome_is_known_across_accepted_respelt_ids(admit, tmp_path, source):
    admit.overrides = [f"outcome.source={source}"]
    (tmp_path / "cancellations").mkdir()
    for month, frame in (("2026-02", SECOND), ("2026-03", THIRD)):
        leavers = frame.query("churn == 'yes'")[["customer_id"]].assign(date=f"{month}-15")
        leavers.to_csv(tmp_path / "cancellations" / f"{month}.csv", index=False)
    admit(1, FIRST)
    few = FIRST.customer_id[:10]
    for number, frame in ((2, SECOND), (3, THIRD)):
        ids = frame.customer_id.mask(frame.customer_id.isin(few), frame.customer_id.str.lower())
        timeline = admit(number, frame.assign(customer_id=ids), accept=number == 2)
    assert not knows(timeline, "2026-01") and knows(timeline, "2026-02")
