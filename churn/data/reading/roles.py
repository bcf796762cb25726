"""Which columns are the id, the account, the month and the label, and which value means "left"."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from churn.data.reading import names
from churn.data.reading.kinds import Column
from churn.data.reading.labels import canonical, names_an_outcome
from churn.errors import UsageError
from churn.spelling import name_key

_UNIQUE = 0.95
"""The share of different values in an id, which leaves room for some repeated rows."""


def _quoted(values: Iterable[str]) -> str:
    return ", ".join(f"'{value}'" for value in sorted(values, key=name_key))


def _best(
    columns: Sequence[Column], tests: Iterable[Callable[[Column], bool]], role: str
) -> Column | None:
    """Tries the tests in order, and returns the column that passes. If several do, it asks."""
    for test in tests:
        found = [column for column in columns if test(column)]
        if len(found) > 1:
            raise UsageError(
                f"Several columns could be the {role}: {_quoted(each.name for each in found)}. "
                f"Choose one with --{role}."
            )
        if found:
            return found[0]
    return None


def _fewest_values(columns: Sequence[Column], preferring: str) -> Column | None:
    """The column with the fewest distinct values. One whose name fits `preferring` goes first."""
    return min(
        columns,
        key=lambda each: (not each.named(preferring), len(each.values), name_key(each.name)),
        default=None,
    )


def find_id(columns: Sequence[Column]) -> Column | None:
    def unique(column: Column) -> bool:
        return column.distinct_share >= _UNIQUE and column.filled >= _UNIQUE * len(column.cells)

    def by_name(column: Column) -> bool:
        return column.named(names.CUSTOMER_ID) and column.share(r"^\D+ \D+$") < 0.5

    def some_id(column: Column) -> bool:
        return column.named(names.SOME_ID) and not column.named(names.ROW_COUNTER)

    def code(column: Column) -> bool:
        coded = column.filled > 20 and column.share(r"^\S*\d\S*$") > 0.8
        plain = not (column.is_numbers or column.is_dates or column.is_emails or column.is_phones)
        return coded and plain

    def monthly(column: Column) -> bool:
        return len(column.values) > 2 and bool(find_month(columns, column))

    def subscription(column: Column) -> bool:
        """Whether it names a subscription, of which some customers have several."""
        if not column.named(names.SUBSCRIPTION_ID) or not (unique(column) or monthly(column)):
            return False
        account = find_account(columns, column)
        return account is not None and len(account.values) < len(column.values)

    tests: list[Callable[[Column], bool]] = [
        subscription,
        lambda each: by_name(each) and unique(each),
        # A repeated id is still the id: the file holds several months, or conflicts to refuse.
        lambda each: (
            by_name(each) and (each.distinct_share > 0.5 or bool(find_month(columns, each)))
        ),
        lambda each: some_id(each) and unique(each) and not each.is_counter,
        lambda each: unique(each) and code(each),
        lambda each: some_id(each) and unique(each),
        lambda each: name_key(each.name) == "id" and len(each.values) > 2,
        lambda each: unique(each) and each.is_phones,
        lambda each: unique(each) and each.is_emails,
        lambda each: by_name(each) and len(each.values) > 50 and each.distinct_share > 0.02,
        lambda each: some_id(each) and monthly(each),
        lambda each: unique(each) and each.is_serial and not each.is_counter,
    ]
    if found := _best(columns, tests, "id"):
        return found
    if likely := [
        each.name
        for each in columns
        if not each.named(names.ROW_COUNTER)
        if (each.could_be_code or code(each)) and (unique(each) or monthly(each))
    ]:
        raise UsageError(
            f"It is not clear which column is the id. It could be {_quoted(likely)}. "
            "Name it with --id, or pass --id '' if there is none."
        )
    return None


def find_account(columns: Sequence[Column], ids: Column) -> Column | None:
    """The column that names the customer, where the id names something that a customer has."""
    if ids.named(names.PERSON_ID):
        return None

    def holds_accounts(column: Column) -> bool:
        """Accounts are many. A `client` column with a few values, such as iOS, is a category."""
        count = len(column.values)
        shared = count < len(ids.values) or ids.named(names.SUBSCRIPTION_ID)
        return shared and count > np.clip(len(ids.values) / 25, 5, 200)

    # Beside an `account_id`, a `user_id` may be the employee who looks after it.
    name = names.PERSON_ID if ids.named(names.ACCOUNT_ID) else names.ACCOUNT_ID
    found = [
        each for each in columns if each is not ids and each.named(name) and holds_accounts(each)
    ]
    return _fewest_values(found, preferring=names.PERSON_ID)


def find_month(columns: Sequence[Column], ids: Column) -> Column | None:
    """A column of dates, one to a month, that tells apart the rows of ids that repeat."""
    if ids.distinct_share >= _UNIQUE:
        return None

    def separates(column: Column) -> bool:
        pairs = len(np.unique(ids.codes.astype(np.int64) << 32 | column.codes.astype(np.uint32)))
        return pairs >= 0.99 * len(ids.codes) and pairs > len(ids.values)

    found = [
        each
        for each in columns
        if each.filled == len(each.cells) and each.is_dates and separates(each)
        if each.named(names.MONTH) or each.months == len(each.values)
    ]
    return _fewest_values(found, preferring=names.MONTH)


def could_be_label(name: str) -> bool:
    return names.suggests(name, names.ABOUT_LEAVING) or names.suggests(name, names.SOME_OUTCOME)


def canonical_labels(values: Iterable[str]) -> set[str]:
    return set(map(canonical, values)) - {""}


def find_label(columns: Sequence[Column], values: Mapping[str, Iterable[str]]) -> Column | None:
    """`values` holds, by `name_key`, the values of each column that `could_be_label`."""

    def seen(column: Column) -> list[str]:
        return list(values.get(name_key(column.name), ()))

    def yes_or_no(column: Column) -> bool:
        return canonical_labels(seen(column)) <= {"yes", "no"}

    def in_words(column: Column) -> bool:
        left = (names_an_outcome(each) and canonical(each) == "yes" for each in seen(column))
        return len(column.values) < 10 and any(left)

    def by_name(column: Column) -> bool:
        few = len(column.values) < 10 and not column.is_numbers
        return column.named(names.LABEL) and (few or len(canonical_labels(seen(column))) <= 2)

    def about_churn(column: Column) -> bool:
        return column.named(names.ABOUT_CHURN) and not column.named(names.NOT_A_LABEL)

    tests: list[Callable[[Column], bool]] = [
        lambda each: by_name(each) and about_churn(each),
        lambda each: by_name(each) or in_words(each) or (about_churn(each) and yes_or_no(each)),
        lambda each: (
            not each.named("status") and each.named(names.SOME_OUTCOME) and yes_or_no(each)
        ),
    ]
    return _best([each for each in columns if could_be_label(each.name)], tests, "label")


def find_churned(label: str, values: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    found = canonical_labels(values)
    shown = _quoted({canonical(each): each for each in sorted(values) if canonical(each)}.values())
    if len(found) > 10:
        raise UsageError(
            f"Column '{label}' has too many different values to say who has left. "
            "Choose another with --label."
        )
    if given:
        if len(found) > 1 and not found & canonical_labels(given):
            raise UsageError(
                f"Column '{label}' never holds {_quoted(given)}. Its values are {shown}: "
                "choose with --churned."
            )
        return tuple(sorted(canonical_labels(given)))
    # Under any other name, a yes may as well mean that the customer has stayed.
    well_known = names.suggests(label, names.MEANS_LEFT)
    in_words = found and all(names_an_outcome(each) for each in values if canonical(each))
    if found <= {"yes", "no"} and (in_words or well_known):
        return ("yes",)
    raise UsageError(
        f"It is not clear which values of '{label}' mean that a customer has left: {shown}. "
        "Say so with --churned."
    )
