"""Which columns of a workspace's files say whose row it is. No other cell ever decides that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from churn.campaign.sheets import as_typed
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.erased import keys_in
from churn.data.reading.lists import ACCOUNT
from churn.data.reading.schema import ID, Schema
from churn.data.tables.records import CUSTOMER
from churn.services.setup import Setup
from churn.services.table_setup import derives_extracts, exports_of
from churn.settings import Table
from churn.spelling import name_key
from churn.store import log
from churn.store.holdings import Holding

PARENT = "#parent"
"""Text: the table and key of an order or subscription to which other tables' rows belong."""
KEYS = "#keys"
"""How the names of the product's own columns of keys start, once they are selected."""

_ANYTHINGS_ID = ("id", "key", "code", "no", "nr", "number", "ref", "name")

Select = Callable[[pa.Table], dict[str, pa.Array]]


@dataclass(frozen=True)
class IdColumns:
    schema: Schema
    """It names the id and the account, and knows their later names."""
    tables: Mapping[str, Table]
    exports: Mapping[str, str]
    """The table of each name in `tables/`."""

    @classmethod
    def of(cls, setup: Setup) -> "IdColumns":
        workspace, settings = setup.workspace, setup.workspace.settings
        renames = log.entries(workspace, log.Renamed)
        renamed = {later: name for entry in renames for later, name in entry.names.items()}
        own, others = settings.columns.id or None, dict.fromkeys(settings.columns.kinds, "")
        if derives_extracts(workspace, ()):
            own = CUSTOMER
            renamed |= {t.id: own for t in settings.tables.values() if t.id and not t.parent}
        schema = Schema(
            id=own,
            label=None,
            churned=(),
            types={},
            features=(),
            unused=others,
            reading=settings.reading,
            account=settings.columns.account or None,
            renamed=renamed | settings.columns.renamed,
        )
        exports = {each.name: each.table for each in exports_of(workspace, None).values()}
        return cls(schema, settings.tables, exports)

    def table_of(self, holding: Holding) -> str:
        return self.exports.get(holding.name.split("/")[1], "") if holding.role == "table" else ""

    def select(self, holding: Holding) -> Select:
        """Gives whichever of `ID`, `ACCOUNT`, `PARENT` and `KEYS` a block of that file has."""

        def selected(rows: pa.Table) -> dict[str, pa.Array]:
            if holding.role in ("extract", "table") and self._is_another_table(rows, holding):
                return {}
            if holding.role == "table":
                return self._in_table(rows, self.table_of(holding))
            if holding.role in ("own", "list"):
                return self._in_output(rows, escaped=holding.name.endswith(".csv"))
            return self._in_input(rows, holding)

        return selected

    def _is_another_table(self, rows: pa.Table, holding: Holding) -> bool:
        """A workbook's sheet of plans or products may have a column `id` too."""
        table = self.tables.get(self.table_of(holding))
        own = table.id if table else self.schema.id
        known = {*table.columns, table.dated_by or ""} if table else {*self.schema.unused}
        others = {*map(name_key, known)} - {name_key(own or ""), ""}
        shared = others & {*map(name_key, rows.column_names)}
        return name_key(own or "") in _ANYTHINGS_ID and len(shared) < len(others) / 2

    def _in_input(self, rows: pa.Table, holding: Holding) -> dict[str, pa.Array]:
        schema = self.schema
        own, account, general = (
            self._cells(rows, name) for name in (schema.id, schema.account, CUSTOMER)
        )
        if holding.role == "opt_outs":  # As `read_opt_outs` reads them.
            if rows.num_columns == 1 and account is None:
                own = account = _text(rows.column(0))
            elif own is None:
                own = general
            account = general if account is None else account
        elif own is None and name_key(CUSTOMER) not in map(name_key, schema.unused):
            own = general
        return _present({ID: own, ACCOUNT: account if schema.account else None})

    def _in_output(self, rows: pa.Table, escaped: bool) -> dict[str, pa.Array]:
        numbers = [each for each in rows.columns if each.type == pa.uint64()]
        keys = {f"{KEYS}{n}": single_chunk(each).fill_null(0) for n, each in enumerate(numbers)}
        parsed = ID in rows.column_names
        own = _text(rows[ID]) if parsed else _named(rows, CUSTOMER)
        own = self._cells(rows, self.schema.id) if own is None else own
        account = self._cells(rows, self.schema.account) if parsed else None
        own = as_typed(own) if escaped and own is not None else own
        return keys | _present({ID: own, ACCOUNT: account})

    def _in_table(self, rows: pa.Table, name: str) -> dict[str, pa.Array]:
        table = self.tables.get(name, Table())
        parents = {each.parent for each in self.tables.values() if each.parent}
        if table.parent and table.id:
            return _present({PARENT: _keyed(table.parent, _named(rows, table.id))})
        if table.id:
            key = _named(rows, table.key) if name in parents else None
            found = {ID: _named(rows, table.id), ACCOUNT: _named(rows, self.schema.account)}
            return _present(found | {PARENT: _keyed(name, key)})
        # A table that is left out may still name customers, or their orders, as the others do.
        ids = [self.schema.id, *(t.id for t in self.tables.values() if not t.parent)]
        roles = [(ID, _named(rows, each)) for each in ids if name_key(each or "id") != "id"]
        for parent in sorted(parents & self.tables.keys()):
            if name_key(key_name := self.tables[parent].key or "id") != "id":
                roles.append((PARENT, _keyed(parent, _named(rows, key_name))))
        return dict([(role, cells) for role, cells in roles if cells is not None][:1])

    def _cells(self, rows: pa.Table, name: str | None) -> pa.Array | None:
        found = self.schema.find(rows.column_names).get(name_key(name)) if name else None
        return None if found is None else _text(rows[found])


def _text(cells: pa.ChunkedArray) -> pa.Array:
    values = single_chunk(cells)
    return as_text(values.dictionary_decode() if pa.types.is_dictionary(values.type) else values)


def _named(rows: pa.Table, name: str | None) -> pa.Array | None:
    found = [each for each in rows.column_names if name and name_key(each) == name_key(name)]
    return _text(rows[found[0]]) if found else None


def _keyed(table: str, keys: pa.Array | None) -> pa.Array | None:
    return None if keys is None else keys_in(table, keys)


def _present(columns: Mapping[str, pa.Array | None]) -> dict[str, pa.Array]:
    return {role: cells for role, cells in columns.items() if cells is not None}
