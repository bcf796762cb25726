"""Writing a month's summary and report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from churn.data.outcomes.timeline import Timeline
from churn.data.reading.schema import carry_warnings
from churn.evaluation.deciles import decile_table
from churn.evaluation.metrics import evaluate
from churn.evaluation.records import Insights
from churn.files import load, write_text
from churn.report.page import render
from churn.scoring.names import readable_name
from churn.services.audit import audit_month
from churn.services.forecasting import forecast_month
from churn.services.heldout import valued_holdout
from churn.services.planning import Planned
from churn.services.restating import as_logged
from churn.store.catalog import Catalog
from churn.store.models import StoredModel
from churn.store.published import SCORES
from churn.store.publishing import Files, edited, file_digests, keep_edit
from churn.store.scorings import Scoring, insights_file
from churn.summary import MlflowRun, Summary


@dataclass(frozen=True)
class MonthReport:
    summary: Summary
    files: Files
    """All that is to be published."""
    charts: dict[str, bytes]


def report_month(
    catalog: Catalog, timeline: Timeline, scoring: Scoring, planned: Planned, run: MlflowRun
) -> MonthReport:
    workspace, month, economics = catalog.workspace, timeline.month, planned.plan.economics
    stored = StoredModel(workspace, scoring.model.build)
    valued = valued_holdout(stored, timeline, planned.plan)
    training, heldout = stored.training, valued.heldout
    audit = audit_month(workspace, timeline, stored, valued, planned)
    if challenger := scoring.challenger:  # Its profits are restated on the list's own terms.
        new = StoredModel(workspace, challenger.build)
        holdout = valued_holdout(new, timeline, planned.plan)
        verdict = holdout.verdict(new.training.base_rate, economics)
        challenger = challenger.model_copy(update={"verdict": verdict})
    insights = load(insights_file(workspace, scoring.build), Insights)
    summary = Summary(
        month=month,
        model=scoring.model,
        challenger=challenger,
        customers=timeline.extract.profile.rows,
        active=scoring.active,
        outcome=timeline.outcome,
        data=scoring.data,
        evaluation=evaluate(heldout, training.kind, training.heldout_months, economics, audit.rule),
        campaign=planned.plan,
        sent=planned.sent,
        ledger=planned.ledger,
        forecast=forecast_month(catalog, timeline, scoring, planned.plan.terms),
        fairness=audit.fairness,
        protected=audit.protected,
        mlflow=run,
        currency=workspace.settings.report.currency,
        seconds={},
        cluster_workers=getattr(catalog.pmap, "workers", 0),
        warnings=(
            *audit.warnings,
            *scoring.warnings,
            *carry_warnings(workspace.settings.columns, workspace.settings.tables),
            *(each.sentence for each in insights.drift if each.flagged),
        ),
        fingerprint=scoring.fingerprint,
        proposal=planned.list_id,
        scoring=scoring.build,
    )
    summary = as_logged(workspace, summary)
    names = _readable(insights.importance, workspace.settings.columns.names)
    report, files = render(summary, heldout, insights, training.recipe, names), dict(planned.files)
    deciles = decile_table(heldout, economics).round(4).to_csv(index=False)
    for name, text in (("report.html", report.html), ("deciles.csv", deciles)):
        files[name] = files[SCORES].with_name(name)
        write_text(files[name], text)
    # Now, so that the summary can say so. Publishing looks again, for edits made meanwhile.
    kept = [keep_edit(workspace, month, name) for name in edited(workspace, month, files)]
    done = {"files": file_digests(workspace, month, files), "warnings": (*summary.warnings, *kept)}
    return MonthReport(summary.model_copy(update=done), files, report.charts)


def _readable(columns: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """Columns that would read alike keep their own names."""
    names = {column: readable_name(column, given) for column in columns}
    uses = Counter(names.values())
    return {column: name for column, name in names.items() if uses[name] == 1}
