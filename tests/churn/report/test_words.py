import re
import subprocess
import sys

import pytest

from churn.formats import figure, number
from churn.record import Interval
from churn.report.promises import defaults_in_force, last_promise, save_rate_evidence, verdict
from churn.report.words import decision, description
from tests.churn.report.company import EFFECT, LEARNT, LEDGER, month


def said(summary):
    return " ".join(decision(summary))


def test_the_decision_gives_the_size_profit_and_highest_cost():
    summary = month()[0]
    plan = summary.campaign
    assert decision(summary)[0] == (
        f"January 2026: Contact {plan.targets:,} customers, "
        f"for an expected profit of {plan.expected_profit:,.0f}."
    )
    assert f"at most {37 * plan.targets:,}" in said(summary)


def test_a_list_that_loses_money_says_so():
    summary = month()[0]
    plan = summary.campaign.model_copy(update={"expected_profit": -1200})
    assert "expected loss of 1,200" in said(summary.model_copy(update={"campaign": plan}))


@pytest.mark.parametrize("write", [said, description])
def test_a_useless_model_is_announced_with_the_one_that_scored(write):
    text = write(month(signal=False)[0])
    assert "Contact nobody" in text
    assert "the model has found nothing" in text
    assert "was not promoted" in text
    assert "Version 4, from December 2025, scored" in text
    assert "No contact pays" in text


def test_a_rollback_is_announced_once_and_other_warnings_follow():
    summary = month()[0]
    withdrawn = summary.challenger.model_copy(update={"promoted": False, "withdrawn": True})
    summary = summary.model_copy(update={"challenger": withdrawn})
    warnings = (summary.promotion_warning, "An extract was refused.")
    text = said(summary.model_copy(update={"warnings": warnings}))
    assert text.count("rolled back") == 1
    assert text.endswith("An extract was refused.")


def test_defaults_are_pointed_out_only_while_in_force():
    assert "still the defaults" in said(month(learnt=False)[0])
    assert "default" not in said(month()[0])


def test_the_default_margin_is_pointed_out_where_values_rest_on_it():
    terms = LEARNT.model_copy(update={"value_column": None, "revenue_column": "Fee"})
    assert defaults_in_force(terms) == ["campaign.margin"]


def test_a_sent_list_is_not_proposed_again():
    text = said(month()[0].model_copy(update={"sent": True}))
    assert "was sent" in text
    assert "Contact" not in text


def test_a_list_never_recorded_is_pointed_out():
    summary = month()[0]
    assert "`churn sent 2025-09`" in said(summary)
    assert "never recorded" not in said(summary.model_copy(update={"ledger": LEDGER[1:]}))


def test_while_a_result_is_unknown_the_newest_known_one_is_given():
    waiting, known, *_ = last_promise(LEDGER)
    assert "December 2025 promised 23,000. Its outcomes are not known yet" in waiting
    assert "November 2025 promised 21,500 and earned about 18,400 (95% range −2,600 to" in known


def test_several_campaigns_are_added_up_and_a_small_month_says_what_size_would_do():
    _, known, together, _ = last_promise(LEDGER)
    assert known.endswith("too small to tell what the offer does: about 340 controls would do.")
    assert together == "Together, 2 campaigns promised 33,500 and earned about 36,800."


def test_the_value_kept_is_that_of_the_customers_saved():
    summary = month(learnt=False)[0]
    kept = re.search(r"who are worth ([\d,]+)", said(summary))[1].replace(",", "")
    assert int(kept) == pytest.approx(500 * summary.campaign.expected_saves, abs=1)


def test_the_blend_and_a_small_control_group_are_explained():
    text = " ".join(save_rate_evidence(LEARNT))
    assert "save rate of 20.0% among the 80% reached" in text
    assert "about 340 controls would do" in text
    assert "(weight 27%) with the setting of 15.0%, and so uses 16.3%" in text


def test_no_save_rate_is_given_where_no_control_has_left():
    terms = LEARNT.model_copy(update={"evidence": EFFECT.model_copy(update={"save_rate": None})})
    assert "no save rate can be worked out" in save_rate_evidence(terms)[0]


def test_the_description_keeps_users_text_as_text_and_fits_a_tag():
    hostile = "<script>\n# ![x](y) *z* `<b>`"
    text = description(month()[0].model_copy(update={"warnings": (hostile,) * 500}))
    assert r"- &lt;script&gt; \# !\[x\](y) \*z\* \`&lt;b&gt;\`" in text
    assert "<" not in text
    assert len(text) < 8000


def test_the_words_import_no_heavy_library():
    heavy = "{'numpy', 'pandas', 'matplotlib', 'scipy'}"
    code = f"import sys, churn.report.words; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_numbers_have_separators_and_no_negative_zero():
    assert [number(each) for each in (-1234.4, -0.2, 5025.5)] == ["−1,234", "0", "5,026"]
    assert [figure(each) for each in (0.5, 500.0, 0.01234, 100.001)] == [
        "0.5",
        "500",
        "0.0123",
        "100",
    ]


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (50, 150, "It paid, in line with its promise."),
        (120, 200, "It paid, and beat its promise."),
        (10, 90, "It paid, and fell short of its promise."),
        (-50, 90, "It fell short of its promise."),
        (-90, -10, "It lost money, and fell short of its promise."),
        (-50, 150, "It is too uncertain to say whether it paid."),
    ],
)
def test_a_promise_of_100_is_judged_by_its_results_whole_range(low, high, said):
    assert verdict(100, Interval(estimate=(low + high) / 2, low=low, high=high)).endswith(said)
