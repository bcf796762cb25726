import pytest

from churn.evaluation.records import Verdict
from churn.services.promotion import champion_for, champions, choose_model, is_trusted
from churn.summary import Challenger, ModelCard, ModelChoice


def card(month):
    return ModelCard(name="churn", version=month, month=month, columns=(), excluded={}, build=month)


def challenger(month, promoted=False, useless=False, withdrawn=False):
    verdict = Verdict(promoted=promoted, sentence="", worse_than_base_rate=useless)
    return Challenger(build=month, verdict=verdict, promoted=promoted, withdrawn=withdrawn)


JANUARY, MARCH = card("2025-01"), card("2025-03")


@pytest.mark.parametrize(
    ("new", "fallback", "comparable", "scorer", "trusted"),
    [
        ({"promoted": True}, JANUARY, True, MARCH, True),
        ({}, JANUARY, True, JANUARY, True),
        ({}, JANUARY, False, MARCH, True),
        ({"useless": True}, JANUARY, False, JANUARY, True),
        ({"withdrawn": True}, JANUARY, False, JANUARY, True),
        ({}, None, False, MARCH, True),
        ({"useless": True}, None, False, MARCH, False),
        ({"withdrawn": True}, None, False, MARCH, False),
    ],
)
def test_who_scores_and_whether_a_list_is_drawn(new, fallback, comparable, scorer, trusted):
    choice = choose_model(MARCH, challenger("2025-03", **new), fallback, comparable)
    assert (choice.model, is_trusted(choice, found_signal=True)) == (scorer, trusted)
    assert not is_trusted(choice, found_signal=False)
    assert ModelChoice.model_validate_json(choice.model_dump_json()) == choice


def test_the_champion_is_the_newest_earlier_model_that_was_promoted_and_not_withdrawn():
    months = [
        ModelChoice(month="2025-01", model=JANUARY),  # Scored again by its own model.
        ModelChoice(month="2025-02", model=card("2025-02"), challenger=challenger("2025-02")),
        ModelChoice(month="2025-03", model=MARCH, challenger=challenger("2025-03", promoted=True)),
        ModelChoice(month="2025-04", model=MARCH),
    ]
    assert champions(months, withdrawn={"2025-03"}) == {"2025-01": JANUARY}
    models = champions(months, withdrawn=())
    assert champion_for(models, "2025-03", training=True) == JANUARY
    assert champion_for(models, "2025-03", training=False) == MARCH
    assert champion_for(models, "2025-01", training=True) is None
