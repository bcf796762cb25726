"""Which model scores a month, and whether to act on it. No file is read."""

from collections.abc import Collection, Iterable, Mapping

from churn.months import Month
from churn.summary import Challenger, ModelCard, ModelChoice


def champions(
    published: Iterable[ModelChoice], withdrawn: Collection[Month]
) -> dict[Month, ModelCard]:
    """The models that were promoted and not withdrawn, by the month that trained them."""
    return {
        each.month: each.model
        for each in published
        # With no challenger, the month was scored again by the champion that it had trained.
        if each.model.month == each.month and (each.promoted or not each.challenger)
        if each.month not in withdrawn
    }


def champion_for(
    models: Mapping[Month, ModelCard], month: Month, training: bool
) -> ModelCard | None:
    """The newest that the month may use: an earlier one or, if it does not train, its own."""
    usable = [each for each in models if each < month or (each == month and not training)]
    return models[max(usable)] if usable else None


def choose_model(
    new: ModelCard, challenger: Challenger, fallback: ModelCard | None, comparable: bool
) -> ModelChoice:
    """The new model scores, unless it was not promoted and the champion can take its place.

    `fallback` is the champion, if it fits today's columns. It is not `comparable` if only one of
    the two is a snapshot's model, whose risks are over an unknown period. It is then a last resort.
    """
    if fallback and not challenger.promoted and (comparable or _useless(challenger)):
        return ModelChoice(month=new.month, model=fallback, challenger=challenger)
    return ModelChoice(month=new.month, model=new, challenger=challenger)


def is_trusted(choice: ModelChoice, found_signal: bool) -> bool:
    """Whether a list may be drawn from the scores."""
    own = choice.challenger
    return found_signal and not (own and own.build == choice.model.build and _useless(own))


def _useless(challenger: Challenger) -> bool:
    return challenger.withdrawn or challenger.verdict.worse_than_base_rate
