"""A made-up company's month, with every part that a report needs."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from churn.campaign.records import Accuracy, CurvePoint, Effect, LedgerEntry, Plan, Terms
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.insights import MonthSample, find_insights
from churn.evaluation.metrics import evaluate
from churn.evaluation.promotion import judge
from churn.model.recipe import Recipe, Trial
from churn.record import Interval
from churn.settings import Campaign, Outcome
from churn.summary import Challenger, DataCard, MlflowRun, ModelCard, Summary

MARKUP = "<img src=x onerror=alert(1)> & $a^$"
SIZE = 6000
RECIPE = Recipe(
    trials=tuple(
        Trial(number=number, parameters={}, trees=100, log_loss=loss)
        for number, loss in enumerate([0.412, 0.409, 0.421, 0.407, 0.415, 0.408, 0.406, 0.41])
    ),
    chosen=(3, 5, 6),
)


def around(estimate, half):
    return Interval(estimate=estimate, low=estimate - half, high=estimate + half)


def customers(seed):
    """Columns, each one's share of the log-odds, and the risk."""
    random = np.random.default_rng(seed)
    values = pd.DataFrame(
        {
            "Contract": pd.Categorical(random.choice(["Monthly", "One year", MARKUP], SIZE)),
            "Tenure": random.integers(0, 72, SIZE).astype(float),
            "Calls to support": random.poisson(0.7, SIZE).astype(float),
            "<b>Price</b> $x^$ 价格": random.gamma(6, 11, SIZE).round(2),
        }
    )
    parts = pd.DataFrame(
        {
            "Contract": np.where(values["Contract"] == "Monthly", 1.1, -0.6),
            "Tenure": (36 - values["Tenure"]) / 28,
            "Calls to support": 0.6 * (values["Calls to support"] - 0.7),
            values.columns[3]: (values.iloc[:, 3] - 66) / 90,
        }
    )
    return values, parts, expit(parts.sum(axis=1).to_numpy() - 1.8)


def plan_of(risk, value, terms):
    """The plan of contacting everyone who pays."""
    economics = terms.economics(value.mean())
    order = np.argsort(-economics.expected_profit(risk, value))
    risk, value = risk[order], value[order]
    worth = economics.expected_profit(risk, value)
    size = int((worth > 0).sum())
    by_risk = worth[np.argsort(-risk)[:size]].sum()
    stay = size - (1 - economics.save_rate) * risk[:size].sum()
    return Plan(
        terms=terms,
        targets=size,
        controls=size // 9,
        expected_profit=worth[:size].sum(),
        profit_range=around(worth[:size].sum(), 0.6 * worth[:size].sum()),
        expected_cost=size * economics.contact_cost + stay * economics.incentive,
        highest_cost=size * (economics.contact_cost + economics.incentive),
        expected_saves=economics.save_rate * risk[:size].sum(),
        profit_by_risk=by_risk,
        mean_value=economics.value,
        break_even=economics.break_even,
        limited_by=None,
        suppressed={"cooldown": 310},
        curve=tuple(
            CurvePoint(contacts=n, leavers=risk[:n].sum(), value_at_risk=risk[:n] @ value[:n])
            for n in sorted({0, size, *range(0, SIZE + 1, 60)})
        ),
        advice=() if size else ("No contact pays at this save rate.",),
    )


EFFECT = Effect(
    targets=900,
    controls=100,
    reached=0.8,
    target_churn=0.42,
    control_churn=0.5,
    difference=around(0.08, 0.1),
    save_rate=around(0.2, 0.22),
    profit=around(18_400, 21_000),
    conclusive=False,
    controls_needed=340,
)
ACCURACY = Accuracy(
    customers=SIZE,
    predicted_churn=0.204,
    actual_churn=0.211,
    top_decile_predicted=0.62,
    top_decile_actual=0.6,
    auc=0.81,
    log_loss=0.41,
)
LEDGER = (
    LedgerEntry(month="2025-09", targets=700, promised_profit=None, sent=False),
    *(
        LedgerEntry(
            month=month,
            targets=900,
            promised_profit=promise,
            sent=True,
            accuracy=ACCURACY,
            effect=EFFECT,
        )
        for month, promise in (("2025-10", 12_000), ("2025-11", 21_500))
    ),
    LedgerEntry(month="2025-12", targets=950, promised_profit=23_000, sent=True),
)
LEARNT = Terms(
    settings=Campaign(incentive=35, contact_cost=2, save_rate=0.15),
    save_rate=around(0.163456789, 0.08),
    evidence=EFFECT,
    evidence_weight=0.27,
    value_column="Lifetime value",
)
DEFAULT = Terms(settings=Campaign(), save_rate=around(0.1, 0.09))


def prospects(terms=LEARNT):
    """This month's risks and values."""
    values, _, risk = customers(1)
    return risk, 8 * values.iloc[:, 3].to_numpy() if terms.value_column else np.full(SIZE, 500.0)


@cache
def month(kind="out_of_time", signal=True, learnt=True):
    """The arguments of `render`."""
    terms = LEARNT if learnt else DEFAULT
    past, _, past_risk = customers(0)
    values, parts, risk = customers(1)
    left = np.random.default_rng(2).random(SIZE) < (past_risk if signal else 0.2)
    value = 8 * past.iloc[:, 3].to_numpy() if terms.value_column else None
    heldout = LabelledScores(
        past_risk, left, np.ones(SIZE), np.arange(SIZE, dtype=np.uint64), value
    )
    plan = (
        plan_of(*prospects(terms), terms)
        if signal
        else plan_of(risk / 100, np.full(SIZE, 500.0), terms)
    )
    before = MonthSample(past.assign(Tenure=past["Tenure"] * 0.6), past_risk) if learnt else None
    insights = find_insights(MonthSample(values, risk), before, parts, past, heldout, "Contract")
    verdict = judge(heldout, 0.2, past_risk**1.2, past_risk**0.9, plan.economics)
    summary = Summary(
        month="2026-01",
        customers=SIZE + 900,
        active=SIZE + 500,
        outcome=Outcome(),
        data=DataCard(file="2026-01.csv", digest="ab", notes=("11 cells were no numbers.",)),
        evaluation=evaluate(heldout, kind, ["2025-12"], plan.economics),
        model=ModelCard(
            name="churn",
            build="ab",
            version="5" if verdict.promoted else "4",
            month="2026-01" if verdict.promoted else "2025-12",
            columns=tuple(values),
            excluded={"Exit reason": "It is filled in only for leavers."},
        ),
        challenger=Challenger(build="ab", verdict=verdict, promoted=verdict.promoted),
        campaign=plan,
        sent=False,
        ledger=LEDGER if learnt else (),
        mlflow=MlflowRun(tracking_uri="sqlite://", run_id="ab"),
        seconds={},
        cluster_workers=0,
        warnings=(),
        fingerprint={},
        scoring="ab",
        proposal="ab",
    )
    return summary, heldout, insights, RECIPE
