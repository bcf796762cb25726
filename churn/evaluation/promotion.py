"""Whether a new model may become champion."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from churn.arrays import Floats
from churn.economics import Economics
from churn.evaluation.deciles import above_break_even
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import log_loss, losses
from churn.evaluation.records import ModelResult, Verdict
from churn.hashing import draw
from churn.model.calibration import intercept_for

NEW, CHAMPION = "New model", "Current champion"
BASE_RATE, UNTUNED = "Same risk for everyone", "Untuned model"

RESAMPLES = 1000
# People are resampled in hashed blocks: as valid as one by one, and as quick at any size.
BLOCKS = 1000
ROUNDING = 1e-7


def judge(
    heldout: LabelledScores,
    base_rate: float,
    untuned: Floats,
    champion: Floats | None,
    economics: Economics,
) -> Verdict:
    """Promotes unless the new model is shown to be worse than the base rate or than `untuned`.

    `untuned` and `champion` are probabilities for the same rows. Losing to `untuned` does not count
    where the champion, which would then score, is shown to be worse still.
    """
    models = {
        NEW: heldout.probability,
        BASE_RATE: np.full(len(heldout), base_rate),
        UNTUNED: untuned,
    } | ({} if champion is None else {CHAMPION: champion})
    for name, probability in models.items():
        if len(probability) != len(heldout) or not ((probability >= 0) & (probability <= 1)).all():
            raise ValueError(f"{name}: every held-out row needs a probability from 0 to 1.")
    if not len(heldout) or not np.isfinite(heldout.ip_weight).all():
        raise ValueError("A verdict needs held-out rows, each with a finite weight.")

    by_model = {name: _result(name, each, heldout, economics) for name, each in models.items()}
    lost_to = [
        name for name in (BASE_RATE, UNTUNED) if _shown_worse(heldout, models[NEW], models[name])
    ]
    replaces = champion is not None and _shown_worse(heldout, champion, models[NEW])
    promoted = not lost_to or (lost_to == [UNTUNED] and replaces)
    return Verdict(
        promoted=promoted,
        sentence=_sentence(by_model, lost_to, promoted),
        worse_than_base_rate=BASE_RATE in lost_to,
        standings=tuple(by_model.values()),
        customers=round(heldout.ip_weight.sum()),
    )


def _result(
    name: str, probability: Floats, rows: LabelledScores, economics: Economics
) -> ModelResult:
    return ModelResult(
        name=name,
        log_loss=log_loss(rows.left, probability, rows.ip_weight),
        profit=above_break_even(replace(rows, probability=probability), economics).earned,
    )


def _shown_worse(rows: LabelledScores, own: Floats, rival: Floats) -> bool:
    """Whether the whole 95% interval of a paired bootstrap of log loss favours the rival.

    Both are moved to the rows' own level of churn, or an odd month would decide by luck.
    """

    def levelled_losses(risk: Floats) -> Floats:
        log_odds = logit(risk.astype(np.float64).clip(1e-9, 1 - 1e-9))
        level = intercept_for(log_odds, rows.left, rows.ip_weight)
        return losses(rows.left, expit(log_odds + level))

    excess = levelled_losses(own) - levelled_losses(rival) - ROUNDING
    block = (draw(rows.keys, "bootstrap") * BLOCKS).astype(np.intp)
    sums = np.bincount(block, excess * rows.ip_weight)[np.bincount(block) > 0]
    resampled = np.random.default_rng(0).choice(sums, (RESAMPLES, len(sums))).sum(axis=1)
    return bool(np.quantile(resampled, 0.025) > 0)


def _sentence(by_model: dict[str, ModelResult], lost_to: list[str], promoted: bool) -> str:
    loss = {name: result.log_loss for name, result in by_model.items()}
    rivals = {BASE_RATE: "giving everyone the same risk", UNTUNED: "an untuned model"}
    named = {name: f"{words} ({loss[name]:.4f})" for name, words in rivals.items()}
    subject = f"on unseen customers its predictions (log loss {loss[NEW]:.4f}) were"
    if lost_to and promoted:
        return (
            f"The new model was promoted: {subject} worse than {named[UNTUNED]}, but clearly "
            f"better than the champion's ({loss[CHAMPION]:.4f})."
        )
    if lost_to:
        winners = " and ".join(named[name] for name in lost_to)
        return f"The new model was not promoted: {subject} clearly worse than {winners}."
    beaten = [named[name] for name in rivals if loss[NEW] < loss[name] - 1e-4]
    matched = [each for each in named.values() if each not in beaten]
    results = [f"better than {' and '.join(beaten)}"] if beaten else []
    results += [f"not clearly worse than {' or '.join(matched)}"] if matched else []
    return f"The new model was promoted: {subject} {', and '.join(results)}."
