"""Five published studies' figures, beside our reproductions and the monthly model."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest

from benchmarks.harness import PUBLIC_DATA, against, table
from benchmarks.logits import logit_figures
from benchmarks.network import on_a_split
from benchmarks.rivals import LAROSE, NEURAL, OTHERS, TELCO, contest_on, loss, reach, verdict_on
from churn.compare.contest import Contest
from churn.compare.learners import piped
from churn.compare.methods import METHODS, MODELS, OPTIONS, Method, logit
from churn.compare.records import MONTHLY, Gap
from churn.compare.results import gap, intervals, loss_gap
from churn.economics import Economics
from churn.evaluation.metrics import Confusion, auc, log_loss
from churn.formats import joined, number, percent
from churn.record import Interval
from churn.settings import Campaign

_SIX = Method("logit_on_six", "", piped(partial(SelectKBest, k=6), logit))
_FOREST = Method("default_forest", "", piped(partial(RandomForestClassifier, random_state=0)))
_ECONOMICS = Economics.assumed(Campaign())
_SPLITS = 200
_STUDY_E = {"auc": 0.896, "accuracy": 0.912, "sensitivity": 0.769, "specificity": 0.939}


def measure(quick: bool = False) -> str:
    if quick:
        return _study_e(contest_on(NEURAL, [METHODS[MONTHLY], METHODS["neural_network"]], 2), 3)
    telco = contest_on(TELCO, [*METHODS.values(), _SIX, _FOREST])
    larose, neural = contest_on(LAROSE, MODELS), contest_on(NEURAL, MODELS)
    others = [contest_on(name, MODELS, 5, **columns) for name, columns in OTHERS.items()]
    studies = _study_a(telco), _study_b(telco), _study_c(larose), _study_d(telco), _study_e(neural)
    return "\n\n".join([*studies, verdict_on([telco, larose, neural, *others])])


def _study_a(telco: Contest) -> str:
    figures = list(logit_figures(PUBLIC_DATA / TELCO))
    rows = [(each.name, each.published, each.shown, _yes(each.agrees)) for each in figures]
    left = telco.cases.left
    null = log_loss(left, np.full(len(left), left.mean()))
    return f"""## A. Logit models and deviance

Tilburg University's customer analytics tutorial fits ever larger logits to the 7,032 complete rows
of `{TELCO}`, to show overfitting. R² is the share of the deviance explained.

{table(("Figure", "Published", "Ours", "Agrees"), rows)}

{sum(each.agrees for each in figures)} of {len(figures)} figures agree to the digits given. \
The tutorial works out R² fold by fold. Some cells hold only stayers, so their coefficients run \
off to infinity, and a fold's R² turns on how many of its leavers fall into them. R 4.6's `glm`, \
run once with the tutorial's formula and seed, likewise gave two negative folds and a mean of \
0.07. Out of sample, on all rows, \
the monthly model's R² is {1 - loss(telco, MONTHLY) / null:.3f}."""


def _study_b(telco: Contest) -> str:
    own, names = telco.predictions, [MONTHLY, *(method.name for method in OPTIONS)]
    keys = {"log_loss": 4, "auc": 3, "accuracy": 3, "empc": 2}
    rows = [
        [f"`{name}`", *(number(found[key].estimate, digits) for key, digits in keys.items())]
        for name in names
        for found in [_measures(telco, name)]
    ]
    best = min((n for n in names if n.startswith("reduce")), key=partial(loss, telco))
    whole = _compared(loss_gap(telco.cases, own[best], own["encode_one_hot"]))
    search = _compared(loss_gap(telco.cases, own["search_tpe"], own["search_genetic"]))
    return f"""## B. Reductions and searches for LightGBM

A journal paper on Bayesian-tuned LightGBM tries five reductions, of which XGBoost's ten most
important features did best, and sets TPE against a genetic search. Here each is varied alone on
`{TELCO}`, beside study D's encoders.

{table(("Method", "Log loss", "AUC", "Accuracy", "EMPC"), rows)}

By log loss our best reduction is `{best}`. It is {whole} no reduction. At equal cost, TPE is \
{search} genetic search."""


def _study_c(larose: Contest) -> str:
    published = [("stack", "accuracy", 0.9612), ("stack_grouped", "accuracy", 0.9809)]
    beside, (_, reproduces) = _beside(larose, published, 0.2)
    cases, own = larose.cases, larose.predictions
    right = {name: (each.called == cases.left).astype(float) for name, each in own.items()}
    stack = max(("stack", "stack_grouped"), key=lambda name: right[name].mean())
    versus = gap(cases, right[stack] - right[MONTHLY], stack)
    groups = gap(cases, right["stack_grouped"] - right["stack"], "stack_grouped")
    accuracy = right[MONTHLY].mean()
    return f"""## C. A stack with equal-width groups

Xu, Ma and Kim (2021) feed XGBoost's output to a soft vote, and add each usage column's group to
`{LAROSE}`. They test on a fifth of the rows. Ours groups every number.

{beside}

**The published 98.09% {"reproduces" if reproduces else "does not reproduce"}.** \
Without the groups, our stack is {_compared(groups)} the one with them. The monthly model, given \
no column by hand, gets {percent(accuracy, 2)} \
({against("our aim is 97.5%", accuracy >= 0.975)}). On the same \
folds it is {_compared(versus)} the better stack: {100 * -versus.worse_by.estimate:+.2f} points \
(± {100 * reach(versus.worse_by):.2f})."""


def _study_d(telco: Contest) -> str:
    accuracies = {"knn": 0.79, "adaboost": 0.792, "xgboost": 0.788, _FOREST.name: 0.78}
    accuracies |= {"naive_bayes": 0.721, _SIX.name: 0.782}
    published = [
        *(("logit", "accuracy", 0.807), ("logit", "accuracy", 0.8096), ("logit", "auc", 0.847)),
        *((name, "accuracy", accuracy) for name, accuracy in accuracies.items()),
    ]
    beside, within = _beside(telco, published, 0.25)
    forest, leaky = (
        percent(_measures(telco, name)["accuracy"].estimate)
        for name in ("random_forest", "encode_leave_one_out")
    )
    return f"""## D. A survey of classifiers

Devgun tests many classifiers on a quarter of `{TELCO}`; 80.96% is the best of its logits. Our small
logit picks its six terms inside each fold. We take its forest to have scikit-learn's defaults.

{beside}

**Within the noise: {sum(within)} of {len(within)}.** The comparison's own `random_forest`, which \
keeps three rows a leaf, gets {forest}.

The survey's forests scored 100% with leave-one-out encoding, which leaks the label. Encoded so \
that it cannot, our fixed model gets {leaky}."""


def _study_e(neural: Contest, splits: int = _SPLITS) -> str:
    repeats = [on_a_split(neural.cases, seed) for seed in range(splits)]
    caught = _STUDY_E["sensitivity"]
    halves = [Confusion.of(left, output >= 0.5) for _, left, output in repeats]
    alike = [
        Confusion.of(left, output >= np.quantile(output[left], 1 - caught))
        for _, left, output in repeats
    ]
    found = {("auc", "any"): [auc(left, output) for _, left, output in repeats]}
    for cut, calls, metrics in (
        ("their sensitivity", alike, ("accuracy", "specificity")),
        ("one half", halves, ("accuracy", "sensitivity", "specificity")),
    ):
        found |= {(metric, cut): [getattr(each, metric) for each in calls] for metric in metrics}
    rows, missed = [], []
    for (metric, cut), ours in found.items():
        theirs, write = _STUDY_E[metric], _writer(metric)
        low, median, high = np.quantile(ours, [0.025, 0.5, 0.975])
        within = low <= theirs <= high
        missed += [] if within else [f"{metric} at {cut}"]
        pmap = f"{write(low)} to {write(high)}", _yes(within)
        rows.append((metric, cut, write(theirs), write(median), *pmap))
    folded = [_measures(neural, name) for name in ("neural_network", MONTHLY)]
    beside = [
        (metric, *map(_writer(metric), (theirs, *(own[metric].estimate for own in folded))))
        for metric, theirs in _STUDY_E.items()
    ]
    verdict = f"Outside the noise: {joined(missed)}" if missed else "All are within the noise"
    return f"""## E. A small neural network

Neural Designer's example grows one hidden layer on `{NEURAL}`, with standardised
inputs, logistic units, a class-weighted error and a quasi-Newton optimiser. The rest follows the
defaults of its library, OpenNN: a weighted squared error, a penalty of 0.01 on the weights' norm,
and three starts. So small a network varies with the rows that it learns from, so its noise is
measured by repeating all of this on {splits} random splits: 60% to learn from, 20% to choose the
network, and 20% to test. Our median network has \
{np.median([each.units for each in repeats]):g} units, and theirs 2.

We do not know the threshold behind their rates, so two are shown. The first is set on each split's
test rows to catch their {percent(caught)} of the leavers. It asks whether their rates lie on our
ROC curve, and is no test of the sensitivity itself.

{table(("Figure", "Threshold", "Published", "Our median", "95% of splits", "Within it"), rows)}

**{verdict}.**

Under ten-fold validation, where the comparison's `neural_network` minimises a class-weighted log
loss because it is judged on its probabilities:

{table(("Figure", "Published", "`neural_network`", "Monthly model"), beside)}"""


def _beside(
    contest: Contest, published: Sequence[tuple[str, str, float]], tested: float
) -> tuple[str, list[bool]]:
    """A table, and which figures are within noise. The study tested that share of the rows."""
    found = {name: _measures(contest, name) for name in {MONTHLY, *(p[0] for p in published)}}
    rows, within = [], []
    for name, metric, theirs in published:
        ours, write = found[name][metric], _writer(metric)
        noise = reach(ours) / math.sqrt(tested)
        within.append(abs(ours.estimate - theirs) <= noise)
        given = write(theirs) if metric == "auc" else f"{100 * theirs:g}%"
        cells = given, write(ours.estimate), f"± {write(noise)}", _yes(within[-1])
        rows.append((f"`{name}`: {metric}", *cells, write(found[MONTHLY][metric].estimate)))
    header = "Figure", "Published", "Ours", "Noise of their split", "Within it", "Monthly model"
    return table(header, rows), within


def _writer(metric: str) -> Callable[[float], str]:
    return partial(number, digits=3) if metric == "auc" else percent


def _measures(contest: Contest, name: str) -> dict[str, Interval]:
    own = contest.predictions[name]
    return intervals(contest.cases.heldout(own.risk), own.called, _ECONOMICS)


def _compared(found: Gap) -> str:
    if not found.more_than_noise:
        return "within noise of"
    return "worse than" if found.worse_by.estimate > 0 else "better than"


def _yes(truth: bool) -> str:
    return "yes" if truth else "**no**"
