"""Backtests of a company small enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest

from churn.errors import UsageError
from churn.months import MonthRange
from churn.report.backtest import page
from churn.services.backtest import backtest_locally
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.store.workspace import Workspace

SIZE, MONTHS = 1_500, [f"2026-0{n}" for n in range(1, 7)]
SETTINGS = ["outcome.source=absence", "columns.id=id", "columns.value=worth"]
SETTINGS += ["campaign.save_rate=0.5", "campaign.control_share=0", "campaign.cooldown_months=1"]


def write(folder, months=MONTHS, telling=lambda month: "calls"):
    """Half of those with many calls leave, and nobody else. Gives each month's truth."""
    random, people, truth = np.random.default_rng(0), np.arange(SIZE), {}
    (folder / "incoming").mkdir(parents=True)
    for number, month in enumerate(months, 1):
        high = {name: random.random(SIZE) < 0.2 for name in ("calls", "<b>faults")}
        table = pd.DataFrame({"id": [f"c{n}" for n in people], "worth": 600 + people % 5 * 100})
        table = table.assign(**{name: 5 * each for name, each in high.items()})
        table.to_csv(folder / "incoming" / f"{month}.csv", index=False)
        left = high[telling(month)] & (random.random(SIZE) < 0.5)
        truth[month] = table.assign(left=left).set_index("id")
        people = np.where(left, people + 10_000 * number, people)
    return truth


def profit(rows):
    return np.where(rows["left"], 0.5 * (rows["worth"] - 50), -50) - 0.5


def opened(folder, *more):
    return Workspace.open(folder, [*SETTINGS, *more])


def backtest(folder, first=None, last=None, more=()):
    return backtest_locally(opened(folder, *more), MonthRange(first, last))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtest")
    truth = write(folder)
    return folder, truth, backtest(folder)


def test_each_month_earns_what_its_list_would_have_with_cooldowns_and_own_values(plain):
    _, truth, result = plain
    assert [each.month for each in result.months] == MONTHS[1:-1]
    assert list(result.skipped) == MONTHS[:1]
    resting = []
    for each in result.months:
        everyone = truth[each.month]
        listed = everyone[(everyone["calls"] > 0) & ~everyone.index.isin(resting)]
        assert (each.targets, each.rule.targets) == (len(listed), len(listed))
        assert each.earned == pytest.approx(profit(listed).sum())
        assert (each.rule.column, each.rule.riskiest) == ("calls", "5")
        assert each.rule.earned == pytest.approx(each.earned)
        assert each.random == pytest.approx(len(listed) * profit(everyone).mean())
        assert each.promised == pytest.approx(each.earned, rel=0.3)
        assert each.margin == 0
        resting = listed.index
    assert result.total.earned == pytest.approx(sum(each.earned for each in result.months))


def test_it_changes_no_month(plain):
    folder = plain[0]
    assert {each.state for each in current(opened(folder)).months} == {"pending"}
    assert not {"reports", "scores", "builds", "log"} & {path.name for path in folder.rglob("*")}


def test_the_rule_and_the_model_know_nothing_of_the_month_that_judges_them(tmp_path):
    write(tmp_path, MONTHS[:4], lambda month: "calls" if month < "2026-03" else "<b>faults")
    (month,) = backtest(tmp_path, "2026-03").months
    assert month.rule.column == "calls"
    assert max(month.earned, month.rule.earned) < month.promised / 4


def test_published_risks_are_reused_and_controls_stand_in_for_real_contacts(tmp_path):
    truth, sent = write(tmp_path, MONTHS[:4]), "2026-03"
    real = opened(tmp_path, "campaign.control_share=0.3")
    run_locally(real, month=sent)
    record_sent(real, sent, None)
    # The real offer keeps everyone whom it reaches.
    reached = pd.read_csv(tmp_path / "reports" / sent / "targets.csv")["customer_id"]
    saved = truth[sent].loc[reached].query("left").drop(columns="left")
    after = pd.concat([truth["2026-04"].drop(columns="left"), saved])
    after.to_csv(tmp_path / "incoming" / "2026-04.csv")
    (month,) = backtest(tmp_path, sent).months
    assert month.published
    assert 0 < month.margin < 0.4 * month.earned
    listed = truth[sent].query("calls > 0")
    controls = profit(listed.drop(reached))
    assert month.earned == pytest.approx(len(listed) * controls.mean(), rel=0.03)
    assert abs(month.earned - profit(listed).sum()) < 1.5 * month.margin  # Three standard errors.


def test_a_real_campaign_with_no_controls_hides_what_would_have_been_earned(tmp_path):
    write(tmp_path, MONTHS[:4])
    run_locally(opened(tmp_path), month="2026-03")
    record_sent(opened(tmp_path), "2026-03", None)
    result = backtest(tmp_path)
    assert [each.earned is None for each in result.months] == [False, True]
    assert result.total.promised == result.months[0].promised
    assert "The totals leave out March 2026" in page(result).html


def test_the_page_shows_a_column_s_name_as_text(tmp_path):
    write(tmp_path, MONTHS[:3], lambda month: "<b>faults")
    html = page(backtest(tmp_path)).html
    assert "&lt;b&gt;faults" in html
    assert "<b>faults" not in html


@pytest.mark.parametrize(
    ("months", "first", "message"),
    [
        (0, None, "has no extract"),
        (1, None, "No month can be tested"),
        (2, None, "No month can be tested"),
        (3, "2027-01", "The data covers 2026-01 to 2026-03"),
    ],
)
def test_too_little_history_is_explained(tmp_path, months, first, message):
    write(tmp_path, MONTHS[:months])
    with pytest.raises(UsageError, match=message):
        backtest(tmp_path, first)


def test_a_snapshot_is_explained(tmp_path):
    table = write(tmp_path, MONTHS[:1])[MONTHS[0]]
    table.rename(columns={"left": "churned"}).to_csv(tmp_path / "incoming" / "2026-01.csv")
    with pytest.raises(UsageError, match="this is a snapshot"):
        backtest(tmp_path, more=["outcome.source=flag"])


def test_each_target_earns_on_the_terms_of_the_offer_that_pays_best(tmp_path):
    truth = write(tmp_path, MONTHS[:3])["2026-02"]
    offers = ["offers.gift.incentive=10% of worth", "offers.letter.save_rate=0.01"]
    result = backtest(tmp_path, more=[*offers, "campaign.explore_share=0"])
    listed = truth.query("calls > 0")
    earned = np.where(listed["left"], 0.5 * 0.9, -0.1) * listed["worth"] - 0.5
    assert result.total.earned == pytest.approx(earned.sum())
    assert "plus 10% of worth for each who stays" in page(result).html
