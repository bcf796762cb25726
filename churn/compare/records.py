"""What a comparison found, in aggregate. Light to import."""

from churn.economics import Economics
from churn.record import Interval, Record

MONTHLY = "lightgbm_tuned"


class Gap(Record):
    """How much worse one method did than another on the same customers, with a 95% interval."""

    against: str
    worse_by: Interval
    more_than_noise: bool


class Result(Record):
    """One method, on the pooled held-out rows of all folds."""

    name: str
    about: str
    profit: float
    """Of contacting those for whom it should pay, at their risk and value."""
    decile_profit: float
    """At the best number of deciles, which is chosen in hindsight and needs no calibration."""
    log_loss: float
    brier: float
    auc: float
    top_decile_lift: float
    empc: float
    accuracy: float
    balanced_accuracy: float
    sensitivity: float
    specificity: float
    positive_predictive_value: float
    negative_predictive_value: float
    f1: float
    kappa: float
    mcc: float
    intervals: dict[str, Interval]
    """Of each of the above."""
    confusion: dict[str, float]
    threshold: float
    """The mean over the folds."""
    mcnemar_p: float
    """Of its predicted classes against those of the most profitable method."""
    profit_gap: Gap
    log_loss_gap: Gap
    """Each against the best method by that measure."""
    seconds: float
    """CPU time, over all folds."""
    sample: int | None
    """The rows that it learnt from in a fold, where that is not all of them."""


class Odds(Record):
    term: str
    against: str
    """The step in a number, or the category, that the ratio compares with."""
    ratio: Interval | None
    """None where the term all but decides the outcome, or other terms determine it."""
    p: float | None


class Regression(Record):
    """The logit by plain maximum likelihood."""

    rows: int
    coefficients: int
    null_deviance: float
    deviance: float
    aic: float
    bic: float
    r2: float
    r2_held_out: float
    r2_by_fold: tuple[float, ...]
    odds: tuple[Odds, ...] = ()


class Comparison(Record):
    file: str
    months: int
    """How many months the rows are from."""
    snapshot: bool
    """Whether the label is the file's own flag, and not what happened after the month."""
    rows: int
    sampled: bool
    churn_rate: float
    folds: int
    economics: Economics
    own_values: bool = False
    """Whether each customer has a value of their own. That of `economics` is then their mean."""
    currency: str | None = None
    excluded: dict[str, str]
    models: tuple[Result, ...]
    """The most profitable first."""
    against_monthly: dict[str, Gap]
    """Each other method's log loss against the monthly model's, if that ran."""
    failed: dict[str, str]
    skipped: dict[str, str]
    """What could not run without the extra `compare`, and how to get it."""
    logit: Regression | None
    warnings: tuple[str, ...]
    report: str = ""
    mlflow: dict[str, str] = {}
