"""What the commands print for people."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from churn.money import in_currency, titled
from churn.record import Interval
from churn.report.lasting import verdict
from churn.summary import Skipped, Summary

if TYPE_CHECKING:
    from churn.campaign.records import Effect
    from churn.services.init import Initialised, InitialisedTables
    from churn.services.status import MonthStatus, Status
    from churn.store.workspace import Workspace


def table(header: Sequence[str], rows: Sequence[Sequence[str]], words: int = 1) -> str:
    """The first `words` columns are aligned left. A column with nothing in it is left out."""
    shown = [i for i in range(len(header)) if any(row[i] for row in rows)]
    widths = {i: max(len(row[i]) for row in (header, *rows)) for i in shown}
    return "\n".join(
        "  ".join(f"{row[i]:{'<' if i < words else '>'}{widths[i]}}" for i in shown).rstrip()
        for row in (header, *rows)
    )


def month_text(workspace: Workspace, result: Summary | Skipped) -> str:
    from churn.report.fairness import in_brief
    from churn.report.words import decision
    from churn.store.restating import overview_of

    if isinstance(result, Skipped):
        return f"{result.month} is skipped, and its extract is kept. {result.reason}"
    reports = workspace.reports(result.month)
    places = [
        f"Report  {reports / 'report.html'}",
        f"List    {reports / 'targets.csv'}",
        f"Scores  {workspace.scores(result.month)}",
        f"Months  {overview_of(workspace)}",
        f"MLflow  churn ui --workspace {shlex.quote(str(workspace.folder))}",
    ]
    return "\n".join(["", *decision(result), *in_brief(result), "", *places])


def demo_text(workspace: Workspace, status: Status) -> str:
    from churn.services.demo import TRUTH
    from churn.store.published import summary_of

    shown = status_text(status.model_copy(update={"warnings": (TRUTH,)}))
    return "\n".join(["", shown, month_text(workspace, summary_of(workspace, None))])


def tables_text(look: InitialisedTables) -> str:
    lines = [f"Wrote {look.config}, and copied the tables to tables/."]
    for name, table in look.tables.items():
        roles = table.model_dump(
            include={"id", "parent", "key", "time", "start", "end", "amount", "quantity"}
        )
        if table.kind != "none":
            found = ", ".join(f"{role} '{column}'" for role, column in roles.items() if column)
            lines.append(f"  {name}: {table.kind}, with {found}")
            lines += [
                f"    Left out  {c}: {why}"
                for c, why in table.filled_later.items()
                if not table.trusts(c)
            ]
    covered = (
        f"The tables cover {look.months[0]} to {look.months[-1]}. Next: `churn run`."
        if look.months
        else "The tables cover no month in full."
    )
    return "\n".join([*lines, "", look.definition, *look.notes, covered])


def init_text(look: Initialised) -> str:
    columns, outcome = look.columns, look.outcome
    kinds = Counter(kind for name, kind in columns.kinds.items() if name not in look.excluded)
    label = f"{columns.label} = {' or '.join(columns.churned)}" if columns.label else "none"
    lines = [
        f"Wrote {look.config} from {look.file} ({look.rows:,} rows).",
        f"  Id        {columns.id or 'none: rows are numbered, and history needs an id'}",
        f"  Label     {label}",
        f"  Outcomes  {outcome.source}, over {outcome.horizon} month(s)",
        f"  Features  {', '.join(f'{count} {kind}' for kind, count in sorted(kinds.items()))}",
        *(f"  Left out  {name}: {why}" for name, why in look.excluded.items()),
        "",
    ]
    rate = "" if look.churn_rate is None else f"{look.churn_rate:.1%} of this file churned. "
    pays = (
        "never pays" if look.break_even is None else f"pays above a risk of {look.break_even:.1%}"
    )
    lines.append(f"{rate}A contact {pays}, on the economics in [campaign]: put in your own.")
    if look.sensitive:
        lines.append(
            f"Protected, and features unless in columns.ignore: {', '.join(look.sensitive)}."
        )
    return "\n".join(lines)


def status_text(status: Status) -> str:
    with in_currency(status.currency):
        profit = titled("Promised"), titled("Realised")
    header = ["Month", "State", "Model", "Targets", "Sent", *profit, "Save rate"]
    header += ["Predicted churn", "Actual", "AUC"]
    lines = [table(header, [_month_row(each) for each in status.months], words=2), ""]
    lines += [
        f"{each.month} is {each.state}. {each.reason}" for each in status.months if each.reason
    ]
    lines.append(
        f"The champion is version {status.champion}." if status.champion else "No champion."
    )
    if (pooled := status.pooled) and pooled.save_rate:
        lines.append(f"All measured campaigns: {_effect(pooled)}.")
    if len(status.offers) > 1:
        lines += [f"The offer '{name}': {_effect(each)}." for name, each in status.offers.items()]
    if pooled and not pooled.conclusive:
        needed = f": about {pooled.controls_needed:,} would do" if pooled.controls_needed else ""
        lines.append(f"The {pooled.controls:,} controls so far are too few to tell{needed}.")
    if status.relapse:
        lines.append(verdict(status.relapse))
    for verb, months in (("Built", status.built), ("Would build", status.would_build)):
        if months is not None:
            lines.append(f"{verb} {', '.join(months) or 'nothing'}.")
    return "\n".join([*lines, *status.warnings]).strip()


def _effect(effect: Effect) -> str:
    rate = _range(effect.save_rate, ".0%") if effect.save_rate else "unknown size"
    profit = f", and a profit of {_range(effect.profit, ',.0f')}" if effect.priced else ""
    return f"a save rate of {rate}{profit}"


def _month_row(month: MonthStatus) -> list[str]:
    accuracy = month.accuracy
    return [
        month.month,
        month.full_state,
        month.model_version or "",
        _number(month.targets, ","),
        ("yes" if month.sent else "no") if month.targets else "",
        _number(month.promised_profit, ",.0f"),
        _number(month.realised_profit.estimate if month.realised_profit else None, ",.0f"),
        _range(month.save_rate, ".0%") if month.save_rate else "",
        _number(accuracy.predicted_churn if accuracy else None, ".1%"),
        _number(accuracy.actual_churn if accuracy else None, ".1%"),
        _number(accuracy.auc if accuracy else None, ".3f"),
    ]


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _range(interval: Interval, form: str) -> str:
    return f"{interval.estimate:{form}} ({interval.low:{form}} to {interval.high:{form}})"
