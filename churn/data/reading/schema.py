"""What each column of an extract is for."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Literal

from pydantic import Field

from churn.data.reading.labels import canonical
from churn.data.reading.optouts import is_opt_out_column
from churn.errors import UsageError
from churn.record import Record
from churn.settings import Columns, Kind, Reading, Table
from churn.spelling import name_key

Type = Literal["number", "category", "date", "text"]

# The columns that a typed table has beside `KEY` and the extract's own.
ID = "#id"
"""string: the id as typed or, with no id, the row's number from 1."""
LINE = "#line"
"""int64: where the row stands in its file, as an editor counts."""
LABEL = "#label"
"""dictionary: the label in its canonical spelling; null where blank or absent."""
LEFT = "#left"
"""bool: whether the label means "left"; null where the label is."""


class Schema(Record):
    """Columns go by the names written here, however a later file spells them."""

    id: str | None
    label: str | None
    churned: tuple[str, ...]
    """Canonical spellings."""
    month: str | None = None
    types: dict[str, Type]
    """Every column that is stored: float64, dictionary of strings, date32 or string."""
    features: tuple[str, ...]
    """The stored columns that a model may read, in the order of their `name_key`."""
    unused: dict[str, str] = {}
    """Every other known column but the id, label and month, with why it is no feature."""
    reading: Reading = Reading()
    # Stored extracts are found by the digest of this JSON, so later fields stay out when unset.
    account: str | None = Field(None, exclude_if=lambda name: not name)
    """The stored column that tells which rows are one person's."""
    renamed: dict[str, str] = Field({}, exclude_if=lambda names: not names)
    """Each later name of a column, with the name that it has here."""
    treatment: str | None = Field(None, exclude_if=lambda name: not name)
    """The stored column that holds a randomised campaign's arms."""
    control: str | None = Field(None, exclude_if=lambda value: not value)
    """Its value for those who were held out."""
    audit_only: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """The protected columns that are stored for the audit alone. They are text, and not checked."""
    exact_ids: bool = Field(False, exclude=True)
    """Whether keys are hashed from ids as typed, `.0` included, as workspace format 1 did.

    It is the same throughout a workspace and in no digest, so that format's extracts are found.
    """

    conventions: dict[str, int] = Field({}, exclude_if=lambda settled: not settled)
    """In a model's schema alone: the `conventions` in the profile of its month's extract."""

    def column(self, name: str) -> str:
        """The stored column that a setting names."""
        return resolve(name, self.types)

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """A file's columns, by the `name_key` of the name that each has here."""
        found = {name_key(name): name for name in names}
        for later, name in self.renamed.items():
            if name_key(later) in found and name_key(name) not in found:
                found[name_key(name)] = found.pop(name_key(later))
        return found


def resolve(name: str, among: Iterable[str], setting: str | None = None) -> str:
    """The column that `name` means, whatever its case and spacing."""
    known = {name_key(each): each for each in among}
    if name_key(name) in known:
        return known[name_key(name)]
    nearest = get_close_matches(name_key(name), known, n=1, cutoff=0)
    where = f", which {setting} names" if setting else ""
    hint = f" The nearest is '{known[nearest[0]]}'." if nearest else ""
    new = " If it is a new column, list it under [columns.kinds] first." if setting else ""
    raise UsageError(f"There is no column '{name}'{where}.{hint}{new}")


def schema_of(
    columns: Columns,
    reading: Reading,
    reasons: Mapping[str, str] = {},
    needed: Mapping[str, Kind] = {},
) -> Schema:
    """The schema that completed settings describe. `reasons` explains the kinds that are none.

    The `needed` columns, which are `Campaign.columns`, are stored even if they are no features.
    """
    roles = [name for name in (columns.id, columns.label, columns.month) if name]
    taken = {name_key(name) for name in roles}
    if len(taken) < len(roles):
        raise UsageError("columns.id, columns.label and columns.month must name different columns.")
    kinds = {name: kind for name, kind in columns.kinds.items() if name_key(name) not in taken}

    def named(setting: str) -> list[str]:
        value = getattr(columns, setting) or ()
        names = [value] if isinstance(value, str) else value
        return [resolve(name, [*kinds, *roles], f"columns.{setting}") for name in names]

    ignored, kept, carried = named("ignore"), named("keep"), named("carry")
    accounts = [name for name in named("account") if name in kinds]
    arms = [name for name in named("treatment") if name in kinds]
    types: dict[str, Type] = {}
    unused: dict[str, str] = {}
    for name, kind in kinds.items():
        if name in accounts:
            unused[name] = "It tells which rows are one person's (columns.account)."
        elif name in arms:
            unused[name] = "It says who got which offer (columns.treatment)."
        elif name in carried and name not in kept:
            unused[name] = "It is only carried into the list (columns.carry)."
        elif name in ignored:
            unused[name] = "It is listed in columns.ignore."
        elif kind == "none" and name not in kept:
            unused[name] = reasons.get(name, "Its kind is none in columns.kinds.")
        else:
            types[name] = "category" if kind == "none" else kind
    features = tuple(sorted(types, key=name_key))

    types |= {name: "text" for name in (*carried, *accounts, *arms) if name not in features}
    types |= {name: "text" for name in unused if is_opt_out_column(name)}
    for name in named("eligible") + named("segment"):
        kind = kinds.get(name, "none")
        types[name] = "category" if kind == "none" else kind
    types |= dict.fromkeys(named("value") + named("monthly_revenue"), "number")
    for written, fallback in needed.items():
        name = resolve(written, kinds, "an incentive or campaign.eligible")
        kind = fallback if kinds[name] == "none" else kinds[name]
        if name not in features and kind != "none":
            types[name] = kind
    audit_only = sorted({name for name in named("protected") if name in unused} - {*types})
    types |= dict.fromkeys(audit_only, "text")
    return Schema(
        id=columns.id or None,
        label=columns.label or None,
        churned=tuple(sorted({canonical(value) for value in columns.churned})),
        month=columns.month or None,
        types={name: types[name] for name in sorted(types, key=name_key)},
        features=features,
        unused=unused,
        reading=reading,
        account=next(iter(accounts), None),
        renamed=columns.renamed,
        audit_only=tuple(audit_only),
        treatment=next(iter(arms), None),
        control=columns.control,
    )


def carry_warnings(columns: Columns, tables: Mapping[str, Table] = {}) -> list[str]:
    """For carried columns that the model could have used, unlike a name or a phone number."""
    settled = (*columns.keep, *columns.ignore, columns.id, columns.label, columns.account)
    carried = set(map(name_key, columns.carry)) - {name_key(name) for name in settled if name}
    raw = (name for table in tables.values() for name in table.used("number", "category", "date"))
    usable = [*(name for name, kind in columns.kinds.items() if kind != "none"), *raw]
    return [
        f"`columns.carry` keeps “{name}” out of every new model. To let it in too, add it to "
        "`columns.keep`. If it should stay out, add it to `columns.ignore`."
        for name in dict.fromkeys(usable)
        if name_key(name) in carried
    ]
