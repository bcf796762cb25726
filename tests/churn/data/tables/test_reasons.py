import pytest

from churn.data.features.panel import Panel
from churn.scoring.words import Others, value_words
from tests.churn.data.tables.made_up import Raw, orders, written


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("usual days between orders", "too few so far to tell"),
        ("usual gaps since the last order", "too few so far to tell"),
        ("orders in the coming season last year", "none, as the first came later"),
    ],
)
def test_a_derived_column_says_why_it_is_blank(tmp_path, column, words):
    file = written(tmp_path / "in", orders=orders()) / "orders.csv"
    extract = Raw(file, tmp_path / "work").arrow("2024-01")
    panel = Panel("2024-01", extract.filter(extract[column].is_null()))
    assert set(value_words(panel, column, Others({})).tolist()) == {words}
