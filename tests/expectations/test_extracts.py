import json
from dataclasses import replace

import pandas as pd
import pytest
from great_expectations import ExpectationSuite, get_context

from churn.buckets import on_threads
from churn.errors import UsageError
from churn_expectations.extracts import check_extract, learn_suite, relax
from tests.churn.data.contract.company import Intake, customers, month_after

FIRST = customers(600)
FIRST = FIRST.assign(
    joined=pd.date_range("2020-01-01", periods=600).strftime("%Y-%m-%d"),
    renewal=pd.Series(["2026-03-01", None, "2027-01-31"] * 200),
    refund=pd.Series([5.5, 7.25, 9.75]),
    reason=FIRST.region.where(FIRST.churn == "yes"),
)
SECOND = month_after(FIRST)
LABEL_IS = {"type": "comparison", "column": {"name": "churn"}, "operator": "=="}


@pytest.fixture(scope="module")
def intake(tmp_path_factory):
    return Intake(tmp_path_factory.mktemp("extracts"))


@pytest.fixture(scope="module")
def first(intake):
    return intake(FIRST)


@pytest.fixture(scope="module")
def suite(first, intake):
    return learn_suite(first, intake.schema)


@pytest.fixture
def check(suite, first, intake):
    """The findings on a frame, with any expectation added."""

    def run(frame=None, kind=None, **arguments):
        document = json.loads(suite)
        if kind:
            document["expectations"].append({"type": f"expect_{kind}", "kwargs": arguments})
        extract = first if frame is None else intake(frame)
        return check_extract(json.dumps(document), extract, intake.schema, on_threads)

    return run


def test_the_suite_is_a_real_one_and_holds_no_id(suite):
    get_context(mode="ephemeral")
    document = json.loads(suite)
    assert len(ExpectationSuite(**document).expectations) == len(document["expectations"]) > 15
    assert not any(each in suite for each in FIRST.customer_id)


def test_the_order_of_rows_and_columns_does_not_change_the_suite(suite, intake):
    assert learn_suite(intake(FIRST.iloc[::-1, ::-1]), intake.schema) == suite


@pytest.mark.parametrize(
    "frame",
    [
        SECOND.assign(plan="Family", price=SECOND.price * 1.3, app_logins=1, refund=None),
        SECOND.drop(columns=["churn", "reason"]),
        SECOND.assign(churn=None, reason=None),
    ],
    ids=["new plan, price and column", "no label", "blank label"],
)
def test_ordinary_life_passes_in_silence(check, frame, capfd):
    assert check(frame) == ()
    assert capfd.readouterr() == ("", "")


def test_no_rows_is_the_only_finding_on_an_empty_extract(suite, first, intake):
    empty = replace(first, profile=first.profile.model_copy(update={"rows": 0}))
    assert [each.check for each in check_extract(suite, empty, intake.schema, on_threads)] == [
        "no_rows"
    ]


def test_a_gone_column_names_its_likely_new_name(check):
    (finding,) = check(SECOND.rename(columns={"tenure": "Tenure Months"}).assign(zone=1))
    assert (finding.check, finding.column, finding.acceptable) == ("column_gone", "tenure", True)
    assert "'Tenure Months'" in finding.remedy


def test_a_column_that_is_empty_or_nearly_is_refused(check):
    findings = check(SECOND.assign(plan=None, price=SECOND.price.head(3)))
    assert [(each.check, each.column) for each in findings] == [
        ("column_empty", "plan"),
        ("column_empty", "price"),
    ]


def test_an_unseen_label_is_refused_with_its_lines(check):
    (finding,) = check(SECOND.assign(churn=SECOND.churn.mask(SECOND.index.isin([3, 40]), "paused")))
    assert (finding.check, finding.column, finding.lines) == ("label_unseen", "churn", (5, 42))
    assert "'paused'" in finding.found
    assert "stayed" in finding.remedy


def test_yes_and_no_are_allowed_whatever_the_first_extract_held(first, intake):
    blank = learn_suite(intake(FIRST.assign(churn=None)), intake.schema)
    assert check_extract(blank, first, intake.schema, on_threads) == ()


def test_accepting_relaxes_only_what_was_found(suite, intake):
    changed = SECOND.drop(columns="tenure").assign(plan=None, churn=["paused", *SECOND.churn[1:]])
    extract, schema = intake(changed), intake.schema
    findings = check_extract(suite, extract, schema, on_threads)
    relaxed = relax(suite, findings, extract, schema)
    assert len(findings) == 3
    assert check_extract(relaxed, extract, schema, on_threads) == ()
    worse = check_extract(relaxed, intake(changed.drop(columns="price")), schema, on_threads)
    assert [each.column for each in worse] == ["price"]


def test_an_ignored_column_is_passed_over(suite, tmp_path):
    ignoring = Intake(tmp_path, ignore="tenure")
    ignoring(FIRST)
    extract = ignoring(SECOND.drop(columns="tenure"))
    assert check_extract(suite, extract, ignoring.schema, on_threads) == ()


def test_buckets_change_no_finding(suite, intake, monkeypatch):
    document = json.loads(suite)
    document["expectations"] += [
        {"type": f"expect_column_{kind}", "kwargs": {"column": "price", **arguments}}
        for kind, arguments in [
            ("values_to_be_between", {"max_value": 100, "mostly": 0.95}),
            ("values_to_be_between", {"max_value": 100, "mostly": 0.88}),
            ("values_to_be_unique", {}),
            ("median_to_be_between", {"max_value": 20}),
        ]
    ]
    whole = intake(FIRST)
    monkeypatch.setattr("churn.data.reading.ingest.BUCKET_CELLS", 1000)
    parted = intake(FIRST)
    one, several = (
        check_extract(json.dumps(document), each, intake.schema, on_threads)
        for each in (whole, parted)
    )
    assert parted.profile.buckets > whole.profile.buckets
    assert len(one) == 3 + ((FIRST.price <= 100).mean() < 0.88)
    assert one == several


def test_an_added_expectation_is_enforced_with_lines(check):
    (finding,) = check(None, "column_values_to_be_between", column="PRICE", max_value=100)
    dear = FIRST.index[FIRST.price > 100]
    assert finding.lines == tuple(dear[:5] + 2)
    assert finding.found.startswith(f"{len(dear)} of 600")
    assert not finding.acceptable


@pytest.mark.parametrize(
    ("kind", "arguments", "passes", "fails"),
    [
        ("table_row_count_to_equal", {}, {"value": 600}, {"value": 300}),
        ("table_column_count_to_equal", {}, {"value": 12}, {"value": 11}),
        ("table_columns_to_match_set", {}, {"column_set": [*FIRST]}, {"column_set": ["plan"]}),
        ("column_to_exist", {}, {"column": "churn"}, {"column": "colour"}),
        ("column_max_to_be_between", {"column": "tenure"}, {"max_value": 71}, {"max_value": 70}),
        ("column_values_to_be_unique", {}, {"column": "joined"}, {"column": "tenure"}),
        ("column_values_to_be_increasing", {}, {"column": "joined"}, {"column": "price"}),
        (
            "column_values_to_be_of_type",
            {"type_": "float"},
            {"column": "price"},
            {"column": "plan"},
        ),
        (
            "column_values_to_match_regex",
            {"column": "customer_id"},
            {"regex": "^C"},
            {"regex": "X"},
        ),
        (
            "column_value_lengths_to_be_between",
            {"column": "plan"},
            {"max_value": 5},
            {"max_value": 4},
        ),
        (
            "column_values_to_be_between",
            {"column": "joined"},
            {"min_value": "2020-01-01"},
            {"min_value": "2020-01-02"},
        ),
        (
            "column_max_to_be_between",
            {"column": "renewal"},
            {"max_value": "2027-01-31"},
            {"max_value": "2027-01-30"},
        ),
        (
            "column_pair_values_a_to_be_greater_than_b",
            {"ignore_row_if": "either_value_is_missing"},
            {"column_A": "renewal", "column_B": "joined"},
            {"column_A": "joined", "column_B": "renewal"},
        ),
        (
            "column_distinct_values_to_equal_set",
            {"column": "plan"},
            {"value_set": ["Basic", "Plus", "Max"]},
            {"value_set": ["Basic", "Plus"]},
        ),
        (
            "column_pair_values_a_to_be_greater_than_b",
            {"column_A": "price"},
            {"column_B": "autopay"},
            {"column_B": "tenure"},
        ),
        (
            "column_values_to_not_be_null",
            {"column": "reason"},
            {"row_condition": {**LABEL_IS, "parameter": "yes"}},
            {"row_condition": {**LABEL_IS, "parameter": "no"}},
        ),
    ],
)
def test_expectations_of_every_family_are_enforced(check, kind, arguments, passes, fails):
    assert check(None, kind, **arguments, **passes) == ()
    (finding,) = check(None, kind, **arguments, **fails)
    assert finding.check == f"expect_{kind}"
    assert not any(each in str(finding) for each in FIRST.customer_id)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("column_values_to_be_nice", {"column": "plan"}),
        ("column_values_to_be_between", {"column": "price", "maximum": 3}),
        ("column_values_to_be_between", {"column": "plan", "min_value": 3}),
        ("column_values_to_match_regex", {"column": "plan", "regex": "("}),
        ("column_mean_to_be_between", {"column": "plan", "min_value": 3}),
        ("column_values_to_not_be_null", {"column": "colour"}),
        ("table_row_count_to_be_between", {"min_value": "many"}),
        ("table_row_count_to_equal_other_table", {"other_table_name": "customers"}),
    ],
)
def test_an_expectation_that_cannot_be_checked_is_an_error(check, kind, arguments):
    with pytest.raises(UsageError, match=r"expectations/extract\.json"):
        check(None, kind, **arguments)


@pytest.mark.parametrize("text", ["", "[]", '{"name": "extract"}', '{"expectations": [1]}'])
def test_a_suite_that_does_not_parse_is_an_error(first, intake, text):
    with pytest.raises(UsageError, match=r"expectations/extract\.json"):
        check_extract(text, first, intake.schema, on_threads)
