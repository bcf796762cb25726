import pandas as pd
import pytest
from upath import UPath

from churn.data.contract.future_labels import named_for_the_future
from churn.errors import UsageError
from churn.services.setup import set_up
from churn.simulation.company import Company, write_months
from churn.store.workspace import Workspace
from tests.churn.data.contract.company import checks, customers, month_after

FIRST = customers()
SECOND = month_after(FIRST)


def test_names_about_the_future_are_told_from_others():
    future = ["will_churn", "Churn Next Month", "churn_in_30d", "leavesWithin90Days"]
    past = ["Churn", "Exited", "churned_last_month", "lapses", "churn_label", "is_cancelled"]
    assert list(filter(named_for_the_future, future + past)) == future


def test_a_first_file_with_such_a_name_is_asked_about_until_the_source_is_set(tmp_path):
    file = UPath(tmp_path / "customers.csv")
    FIRST.rename(columns={"churn": "will_churn"}).to_csv(file.path, index=False)
    with pytest.raises(UsageError, match=r"outcome\.source=future_flag"):
        set_up(Workspace.open(tmp_path / "new"), [file])
    for source in ("flag", "future_flag"):
        setup = set_up(Workspace.open(tmp_path / "new", [f"outcome.source={source}"]), [file])
        assert setup.workspace.settings.outcome.source == source


def test_flagged_customers_who_go_on_as_customers_are_refused(compare, tmp_path):
    files = write_months(Company(2_000, source="future_flag", horizon=3), 5, tmp_path)
    (finding,) = compare(*files[:2]).findings
    assert finding.check == "label_about_future" and "outcome.source" in finding.remedy


def test_leavers_who_linger_in_the_file_are_not_taken_for_customers(compare):
    leavers = FIRST[FIRST.churn == "yes"][:40]
    lingering = leavers.assign(tenure=leavers.tenure + 1, minutes=leavers.minutes / 2)
    assert not compare(FIRST, pd.concat([SECOND, lingering])).findings


def test_flagged_customers_who_are_back_are_refused_until_that_is_accepted(compare):
    second = month_after(FIRST.assign(churn="no"))
    results = compare(FIRST, second, month_after(second.assign(churn="no"), 2), every=True)
    assert list(map(checks, results)) == [[], [("label_about_future", "churn")], []]


def test_blank_labels_under_such_a_name_are_refused(compare):
    assert not compare(FIRST, SECOND.assign(churn=None)).findings
    frames = (
        each.rename(columns={"churn": "will_churn"}) for each in (FIRST, SECOND.assign(churn=None))
    )
    assert checks(compare(*frames)) == [("label_about_future", "will_churn")]
