"""From the ids that were given to the people who are to be erased. It never guesses."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Mask
from churn.campaign.optouts import intact
from churn.data.reading.erased import Erased, account_keys, opt_out_keys
from churn.data.reading.lists import ACCOUNT
from churn.data.reading.schema import ID
from churn.errors import UsageError
from churn.formats import joined
from churn.hashing import Keys, keys_of
from churn.ids import id_keys, loose, loose_keys, without_decimal
from churn.record import Record
from churn.services.id_columns import KEYS, PARENT, IdColumns
from churn.store.holdings import Holding, swept_copy
from churn.store.rewriting.rules import Rule

_SIDE_FILES = ("opt_outs", "cancellations")
_MOST_ROWS = 20
"""An account with more is erased only if it is named itself: it may be a firm or a placeholder."""
_SHOWN = 5


class Subjects(Record):
    """The people who are erased."""

    ids: frozenset[str] = frozenset()
    """Of all their rows, with and without `.0` where the files have both."""
    accounts: frozenset[str] = frozenset()
    parents: frozenset[str] = frozenset()
    """Their orders and subscriptions, as in `PARENT`."""
    respelt: frozenset[str] = frozenset()
    """Other spellings that opt-outs and cancellations have, and that can mean nobody else."""
    opt_outs: frozenset[str] = frozenset()
    """The opt-outs among all these, which must go on blocking whomever they could mean."""
    similar: frozenset[str] = frozenset()
    """Other customers' ids that differ only in zeros, case or punctuation. They stay."""

    def __bool__(self) -> bool:
        return bool(self.ids or self.accounts or self.parents)

    @property
    def texts(self) -> frozenset[str]:
        return self.ids | self.accounts | self.respelt | {*plain(self.ids)}

    @property
    def keys(self) -> Keys:
        """All under which the product stores them."""
        ids = _array(self.ids)
        found = [keys_of(ids), id_keys(ids), account_keys(_array(self.accounts))]
        return np.setdiff1d(np.concatenate(found), np.zeros(1, np.uint64))

    def remembered_in(self, erased: Erased) -> Erased:
        others = id_keys(_array(self.parents)), opt_out_keys(_array(self.opt_outs))
        return erased.adding(np.concatenate([self.keys, *others]))

    def rows_in(self, holding: Holding) -> Callable[[pa.Table], Mask]:
        """Which rows are theirs, from the columns that `IdColumns` selects."""
        side = holding.role in _SIDE_FILES
        ids, keys = _array(plain(self.ids | (self.respelt if side else frozenset()))), self.keys

        def theirs(rows: pa.Table) -> Mask:
            found = np.zeros(len(rows), bool)
            for name in rows.column_names:
                if name == ID:
                    found |= np.asarray(pc.is_in(without_decimal(rows[name]), ids))
                elif name == ACCOUNT:
                    found |= np.isin(account_keys(rows[name]), keys)
                elif name == PARENT:
                    found |= np.asarray(pc.is_in(rows[name], _array(self.parents)))
                elif name.startswith(KEYS):
                    found |= np.isin(rows[name].to_numpy(), keys)
            return found

        return theirs


@dataclass(frozen=True)
class Survey:
    """Looks ids up in a workspace's files."""

    files: Sequence[Holding]
    columns: IdColumns

    def rows(self, wanted: Callable[[str, pa.ChunkedArray], Mask]) -> pd.DataFrame:
        """The distinct rows that have a `wanted` cell in `ID`, `ACCOUNT` or `PARENT`."""
        empty = pa.schema(dict.fromkeys((ID, ACCOUNT, PARENT, "role"), pa.string())).empty_table()
        found = [empty]
        for holding in self.files:

            def note(rows: pa.Table, role: str = holding.role) -> Mask:
                names = [name for name in (ID, ACCOUNT, PARENT) if name in rows.column_names]
                if names:
                    hits = rows.filter(np.any([wanted(name, rows[name]) for name in names], axis=0))
                    hits = hits.group_by(names).aggregate([])
                    found.append(hits.append_column("role", pa.array([role] * len(hits), "string")))
                return np.zeros(len(rows), bool)

            rule = Rule(self.columns.select(holding), note, self.columns.schema.reading)
            with swept_copy(holding, rule):
                pass
        table = pa.concat_tables(found, promote_options="default")
        columns = {
            "spelling": table[ID],
            "id": without_decimal(table[ID]),
            "account": without_decimal(table[ACCOUNT]),
            "parent": table[PARENT],
            "role": table["role"],
        }
        texts = {name: cells.fill_null("") for name, cells in columns.items()}
        rows: pd.DataFrame = pa.table(texts | {"person": account_keys(table[ACCOUNT])}).to_pandas()
        return rows.assign(side=rows["role"].isin(_SIDE_FILES)).drop_duplicates()

    def like(self, texts: Collection[str]) -> pd.DataFrame:
        """The rows whose id or account is one of them, in any spelling."""
        keys = loose_keys(_array(texts))
        return self.rows(
            lambda _, cells: np.isin(loose_keys(cells), keys) & np.asarray(cells.is_valid())
        )


def identify(
    survey: Survey, ids: set[str], accounts: set[str], erased: Erased, elsewhere: set[str]
) -> tuple[Subjects, set[str]]:
    """Also gives the ids that are nobody's. A text may be among both `ids` and `accounts`.

    `elsewhere` are ids that are known to be customers', although no file may have them.
    """
    ids, accounts = plain(ids), plain(accounts)
    seen = survey.like(ids | accounts)
    customers, sides = seen[~seen["side"]], seen[seen["side"]]
    own = ids & {*customers["id"], *plain(elsewhere)} | _among(ids, erased.has_ids)
    people = accounts & {*customers["account"][customers["person"] != 0]}
    people |= _among(accounts, erased.has_accounts)
    _check_unambiguous(own & people, customers, survey.columns)
    unknown = (ids | accounts) - own - people
    _check_spelling(unknown, customers)
    listed = unknown & {*sides["id"], *sides["account"]}
    found = _completed(survey, own | (listed & ids), people | (listed - ids), seen)
    return found, unknown - listed


def returned(survey: Survey, erased: Erased) -> Subjects:
    """The erased customers whom files have brought back."""
    tests = {ID: erased.has_ids, ACCOUNT: erased.has_accounts, PARENT: erased.has_ids}
    seen = survey.rows(lambda name, cells: tests[name](cells))
    people = _among({*seen["account"]}, erased.has_accounts)
    theirs = seen[seen["account"].isin(people) & ~seen["side"]]
    own = (_among({*seen["id"]}, erased.has_ids) | {*theirs["id"]}) - {""}
    found = _described(survey, own, people, survey.like(own | people) if len(seen) else seen)
    # Rows of an order may come back without the order, which alone tells whose they are.
    reused = {*seen["parent"][~seen["id"].isin({*own, ""})]}
    orphans = _among({*seen["parent"]} - reused, erased.has_ids)
    return found.model_copy(update={"parents": found.parents | orphans})


def _completed(survey: Survey, own: set[str], people: set[str], seen: pd.DataFrame) -> Subjects:
    """With the named rows' accounts, and the other rows of those."""
    rows = _with_accounts(seen)
    named, single = rows[rows["id"].isin(own)], []
    for row, had in named.groupby("id"):
        if had["person"].nunique() == 1:
            single.append(had["account"].iloc[0])
        elif people.isdisjoint(had["account"]):
            raise _shared(str(row), had)
    if not (accounts := people | {*single}):
        return _described(survey, own, set(), seen)
    rows = _with_accounts(survey.like(accounts))
    rows = rows[rows["person"].isin(persons := account_keys(_array(accounts)))]
    unasked = rows[~rows["person"].isin(account_keys(_array(people))) & ~rows["id"].isin(own)]
    for _, others in unasked.groupby("person"):
        if others["id"].nunique() > _MOST_ROWS:
            raise UsageError(
                f"The account '{others['account'].iloc[0]}' has {others['id'].nunique():,} more "
                "rows, and nobody was erased. To erase them all, name the account too."
            )
    seen = survey.like(own | accounts | {*rows["id"]})
    held = _with_accounts(seen)
    held = held[held["id"].isin({*rows["id"]} - own)]
    if len(moved := held[~held["person"].isin(persons)]):
        raise _shared(row := moved["id"].iloc[0], held[held["id"] == row])
    return _described(survey, own | {*rows["id"]}, accounts | {*rows["account"]}, seen)


def _described(survey: Survey, ids: set[str], accounts: set[str], seen: pd.DataFrame) -> Subjects:
    """`seen` has every row that is like those ids and accounts."""
    customers, sides = seen[~seen["side"]], seen[seen["side"]]
    theirs = customers[customers["id"].isin(ids)]
    others = customers[~customers["id"].isin({*ids, ""})]
    ours, taken = _loose(ids | accounts), _loose({*others["id"], *others["account"]} - {""})
    spelt = {*sides["id"], *sides["account"]} - {""}
    respelt = {each for each in spelt if _loose([each]) <= ours - taken}
    asked = sides[sides["role"] == "opt_outs"]
    opt_outs = {*asked["id"], *asked["account"]} & (ids | accounts | respelt)
    opt_outs |= {*asked["account"][asked["person"].isin(account_keys(_array(accounts)))]} - {""}
    # An opt-out for `007` never covered `7`.
    opt_outs -= {each for each in _among(opt_outs, intact) if _loose([each]) <= taken}
    if parents := {*theirs["parent"]} - {""}:
        keys = _array(parents)
        users = survey.rows(lambda _, cells: np.asarray(pc.is_in(cells, keys)))
        parents -= {*users["parent"][~users["id"].isin({*ids, ""})]}  # Others' too.
    like_ours = _loose(ids)
    return Subjects(
        ids=frozenset({*ids, *theirs["spelling"]}),
        accounts=frozenset(accounts),
        parents=frozenset(parents),
        respelt=frozenset(respelt),
        opt_outs=frozenset(opt_outs),
        similar=frozenset(each for each in {*others["id"]} if _loose([each]) <= like_ours),
    )


def _with_accounts(seen: pd.DataFrame) -> pd.DataFrame:
    return seen[~seen["side"] & (seen["person"] != 0) & (seen["id"] != "")]


def _shared(row: str, had: pd.DataFrame) -> UsageError:
    accounts = joined(f"'{each}'" for each in sorted({*had["account"]}))
    return UsageError(
        f"'{row}' has belonged to the accounts {accounts}, and nobody was erased. Name both the "
        "account that is to go and this id, whose rows then go in every month."
    )


def _check_unambiguous(both: set[str], customers: pd.DataFrame, columns: IdColumns) -> None:
    apart = customers[(customers["id"] != customers["account"]) & (customers["person"] != 0)]
    alike = {*customers["id"][customers["id"] == customers["account"]]}
    if unclear := sorted(both & {*apart["id"], *apart["account"]} - alike):
        names = columns.schema.id, columns.schema.account
        raise UsageError(
            f"'{unclear[0]}' is both one customer's {names[0]} and another's {names[1]}, and "
            f"nobody was erased. Say which you mean: --column '{names[0]}' or --column "
            f"'{names[1]}'."
        )


def _check_spelling(unknown: set[str], customers: pd.DataFrame) -> None:
    """A spreadsheet may have changed the id, or it may be another customer's."""
    held = sorted({*customers["id"], *customers["account"]} - {""} - unknown)
    spellings = dict(zip(loose(_array(held)).to_pylist(), held, strict=True))
    given = zip(sorted(unknown), loose(_array(sorted(unknown))).to_pylist(), strict=True)
    if near := [f"'{spellings[key]}' for '{each}'" for each, key in given if key in spellings]:
        raise UsageError(
            f"Nobody was erased, as the files spell {len(near):,} of the ids otherwise: "
            f"{', '.join(near[:_SHOWN])}. If those are meant, give them as the files do."
        )


def _array(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.string())


def plain(texts: Iterable[str]) -> set[str]:
    return {*without_decimal(_array(texts)).to_pylist()}


def _loose(texts: Iterable[str]) -> set[str]:
    return {*loose(_array(texts)).to_pylist()}


def _among(texts: Iterable[str], test: Callable[[pa.Array], Mask]) -> set[str]:
    cells = _array(texts)
    return {*cells.filter(test(cells)).to_pylist()}
