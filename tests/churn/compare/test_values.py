import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.compare.cases import cases_of
from churn.compare.results import rank
from churn.services.catalogs import catalog_to_read
from churn.services.comparing import economics_of, outcomes_in, valuer_of
from churn.services.local import run_locally
from churn.services.setup import set_up
from churn.simulation.company import Company, write_months
from churn.store.workspace import Workspace
from tests.churn.compare.test_results import ECONOMICS, guesses


def timeline_in(folder, file, *settings):
    setup = set_up(Workspace.open(folder, settings), [UPath(file)])
    catalog = catalog_to_read(setup, UPath(folder / "parsed"), UPath(file), keep_parsed=False)
    return outcomes_in(catalog, UPath(file), file.stem)[0], catalog.workspace.settings


def cases_in(folder, file, *settings):
    timeline, settings = timeline_in(folder, file, *settings)
    return cases_of(timeline, settings, valuer=valuer_of(timeline, settings))


def test_an_incentive_that_is_a_share_of_a_column_counts_at_its_mean(tmp_path):
    (file,) = write_months(Company(800), 1, tmp_path / "incoming")
    offer = "offers.discount.incentive=10% of monthly_revenue", "offers.discount.save_rate=0.4"
    timeline, settings = timeline_in(tmp_path, file, *offer)
    found = economics_of(timeline, settings)
    assert found.incentive == pytest.approx(pd.read_csv(file).monthly_revenue.mean() / 10, abs=0.01)
    assert found.save_rate == 0.4


def test_each_row_is_picked_and_paid_at_its_own_value(tmp_path):
    file = write_months(Company(800), 4, tmp_path / "incoming")[-1]
    cases = cases_in(tmp_path, file, "columns.value=usage_hours")
    value = cases.matrix()[:, [each.name for each in cases.inputs].index("usage_hours")]
    assert cases.months == 3 and np.allclose(cases.value, value)
    terms = ECONOMICS.model_copy(update={"incentive": 5, "save_rate": 0.5, "contact_cost": 1})
    good, bad = guesses(cases, "good", 2), guesses(cases, "bad", 0)
    best, worst = rank(cases, [good, bad], terms)
    picked = good.risk * 0.5 * (value - 5) - (1 - good.risk) * 5 > 1
    assert best.profit == pytest.approx(np.where(cases.left, 0.5 * (value - 5) - 1, -6) @ picked)
    assert worst.profit_gap.worse_by.estimate == pytest.approx(best.profit - worst.profit)


@pytest.mark.parametrize("months", [1, 5])
def test_leavers_are_worth_what_the_decile_table_says(tmp_path, months):
    file = write_months(Company(3000), months, tmp_path / "incoming")[-1]
    setting = "columns.monthly_revenue=monthly_revenue"
    cases = cases_in(tmp_path, file, setting)
    run_locally(Workspace.open(tmp_path, [setting]))
    deciles = pd.read_csv(tmp_path / "reports" / file.stem / "deciles.csv")
    in_the_report = np.average(deciles.churner_value, weights=deciles.churners)
    assert cases.value[cases.left].mean() == pytest.approx(in_the_report, rel=0.15)
