import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn.data.reading import ingest
from tests.churn.data.contract.company import checks, customers, month_after

FIRST = customers(400)
SECOND = month_after(FIRST, joiners=10)


def with_ids(frame, spell):
    return frame.assign(customer_id=[spell(int(each[1:])) for each in frame.customer_id])


def respelt(old, new, count):
    ids = with_ids(SECOND, old).customer_id.mask(
        SECOND.index < count, with_ids(SECOND, new).customer_id
    )
    return with_ids(FIRST, old), SECOND.assign(customer_id=ids)


SPELLINGS = [
    ("{:012}".format, str),
    (str, "{:012}".format),
    ("ab{}".format, "AB{}".format),
    ("AB {}".format, "AB{}".format),
]


@settings(max_examples=12)
@given(st.sampled_from(SPELLINGS), st.integers(1, 400), st.sampled_from(["flag", "absence"]))
def test_any_share_of_respelt_ids_is_refused_and_never_linked(compare, spelling, count, source):
    result = compare(*respelt(*spelling, count), source=source)
    (finding,) = result.findings
    number = int(SECOND.customer_id[0][1:])
    assert f"'{spelling[0](number)}' is now '{spelling[1](number)}'" in finding.found
    assert finding.title == "ids changed in 'customer_id'"
    assert not result.linked


def test_one_respelt_id_is_found_across_buckets(compare, monkeypatch):
    monkeypatch.setattr(ingest, "BUCKET_CELLS", 500)
    assert compare(*respelt(*SPELLINGS[0], 1)).findings[0].lines == (2,)


def test_a_trailing_decimal_zero_changes_nothing(compare):
    result = compare(*respelt(str, "{}.0".format, 200))
    assert result.linked and not result.findings


def test_ids_rounded_by_a_spreadsheet_are_refused(compare):
    result = compare(*respelt(lambda n: str(n * 10**10 + 7), lambda n: f"{n * 1e10:.5E}", 2))
    assert checks(result) == [("ids_changed", "customer_id")]
    assert f"'{int(SECOND.customer_id[0][1:]) * 10**10 + 7}' is now" in result.findings[0].found


@pytest.mark.parametrize("source", ["flag", "absence"])
def test_customers_whose_ids_differ_only_in_zeros_pass(compare, source):
    ids = [f"{number:0{width}}" for width in (1, 6) for number in range(7, 1407, 7)]
    first = FIRST.assign(customer_id=ids)
    second = month_after(first, joiners=0)
    newcomers = customers(100, 9).assign(customer_id=[f"{n:08}" for n in np.arange(7, 707, 7)])
    for frame in (second, second.merge(newcomers, how="outer")):
        result = compare(first, frame, source=source)
        assert result.linked and not result.findings
