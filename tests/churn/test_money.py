import pytest

from churn.money import in_currency, money, price, titled


@pytest.mark.parametrize(
    ("currency", "written"),
    [
        (None, ["−1,235", "0.5", "50", "Profit"]),
        ("$", ["−$1,235", "$0.50", "$50", "Profit, $"]),
        ("EUR", ["−EUR 1,235", "EUR 0.50", "EUR 50", "Profit, EUR"]),
    ],
)
def test_a_symbol_touches_its_amount_and_a_code_stands_apart(currency, written):
    with in_currency(currency):
        assert [money(-1234.6), price(0.5), price(50), titled("Profit")] == written
    assert money(7) == "7"
