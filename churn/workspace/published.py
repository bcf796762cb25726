"""The published months, and the champion that follows from them."""

import logging
from collections.abc import Mapping
from itertools import count

from pydantic import ValidationError
from upath import UPath

from churn.errors import ChurnError, UsageError
from churn.months import Month
from churn.record import digest_of
from churn.settings import Campaign
from churn.summary import ModelCard, Summary
from churn.workspace import log
from churn.workspace.config import overridden
from churn.workspace.digests import content_digest
from churn.workspace.files import children, copy, move, read_if_there, remove, save, write_text
from churn.workspace.intake import intake_months, intake_of
from churn.workspace.layout import BUILD, DIGEST, MONTH, MONTH_RECORD, named
from churn.workspace.workspace import Workspace

logger = logging.getLogger("churn")

SCORES, SUMMARY = "scores.parquet", "summary.json"
LISTS = ("targets.csv", "targets.xlsx")
KEPT = "Somebody changed"
"""How the warning about an edited file starts."""


def summaries(workspace: Workspace) -> dict[Month, Summary]:
    """Oldest first. A month with no summary is not published. A damaged one has a spare copy."""
    found = {}
    for folder in named(workspace.root / "reports", MONTH):
        month = folder.name
        if (data := read_if_there(folder / SUMMARY)) is None:
            continue
        summary = _parsed(data, month) or _parsed(read_if_there(_spare(workspace, month)), month)
        if summary is None:
            raise ChurnError(
                f"{folder / SUMMARY} is damaged. Restore it from a backup, or delete it and run "
                f"`churn backfill`, which builds {month} again."
            )
        found[month] = summary
    return found


def damaged_summaries(workspace: Workspace) -> list[Month]:
    folders = named(workspace.root / "reports", MONTH)
    stored = {folder.name: read_if_there(folder / SUMMARY) for folder in folders}
    return [m for m, data in stored.items() if data is not None and not _parsed(data, m)]


def _parsed(data: bytes | None, month: Month) -> Summary | None:
    try:
        summary = Summary.model_validate_json(data or b"")
    except ValidationError:
        return None
    return summary if summary.month == month else None


def _spare(workspace: Workspace, month: Month) -> UPath:
    """The summary as the last sweep saw it, which kept all that it rests on."""
    return workspace.state / "summaries" / f"{month}.json"


def summary_of(workspace: Workspace, month: Month | None) -> Summary:
    """That month's summary, or the newest."""
    published = summaries(workspace)
    if not published:
        raise UsageError(f"No month is published in {workspace.root}. Start with `churn run FILE`.")
    month = month or max(published)
    if month not in published:
        raise UsageError(f"{month} is not published. These are: {', '.join(published)}.")
    return published[month]


def campaign_of(workspace: Workspace, before: Summary | None) -> Campaign:
    """A month keeps the campaign settings that it was planned with, but for any --set."""
    today = workspace.settings.campaign
    if before is None:
        return today
    given = overridden(workspace.overrides, "campaign")
    return before.campaign.terms.settings.model_copy(update=today.model_dump(include=given))


def withdrawn(workspace: Workspace) -> set[Month]:
    return {entry.month for entry in log.entries(workspace, log.RolledBack)}


def champions(workspace: Workspace, published: Mapping[Month, Summary]) -> dict[Month, ModelCard]:
    """The models that were promoted and not withdrawn, by the month that trained them."""
    gone = withdrawn(workspace)
    return {
        month: summary.model
        for month, summary in published.items()
        # With no verdict, the month was scored again by the champion that it had trained.
        if summary.model.month == month and (summary.model.promoted or not summary.model.verdict)
        if month not in gone
    }


def champion_for(
    models: Mapping[Month, ModelCard], month: Month, training: bool
) -> ModelCard | None:
    """The newest that the month may use: an earlier one or, if it does not train, its own."""
    usable = [each for each in models if each < month or (each == month and not training)]
    return models[max(usable)] if usable else None


def place_of(workspace: Workspace, month: Month, name: str) -> UPath:
    return workspace.scores(month) if name == SCORES else workspace.reports(month) / name


def altered(workspace: Workspace, summary: Summary) -> list[str]:
    """The month's files that are missing or not as published. A list may be typed into."""
    return [
        name
        for name, digest in summary.files.items()
        if not (path := place_of(workspace, summary.month, name)).exists()
        or (name not in LISTS and content_digest(workspace, path) != digest)
    ]


def staged_digests(workspace: Workspace, month: Month, staged: UPath) -> dict[str, str]:
    """For `Summary.files`. A list that is carried over keeps its digest, so edits still show."""
    before = summaries(workspace).get(month)
    digests = {path.name: content_digest(workspace, path) for path in children(staged)}
    if before and month in log.sent_lists(workspace):
        same = [n for n in LISTS if _digest_in_place(workspace, month, n) == digests[n]]
        digests |= {name: before.files[name] for name in same}
    return digests


def edited(workspace: Workspace, month: Month, staged: UPath) -> list[str]:
    """The files that somebody has changed, and that publishing `staged` would overwrite."""
    stored = read_if_there(workspace.reports(month) / SUMMARY)
    spare = read_if_there(_spare(workspace, month))
    before = _parsed(stored, month) or _parsed(spare, month)
    ours = before.files if before else {}
    names = [
        path.name
        for path in children(staged)
        if _digest_in_place(workspace, month, path.name)
        not in (None, ours.get(path.name), content_digest(workspace, path))
    ]
    return [*names, SUMMARY] if stored and spare and stored != spare else names


def _digest_in_place(workspace: Workspace, month: Month, name: str) -> str | None:
    path = place_of(workspace, month, name)
    return content_digest(workspace, path) if path.exists() else None


def keep_edit(workspace: Workspace, month: Month, name: str) -> str:
    """Copies an edited file to a name of its own in the month's reports, and gives the warning."""
    source, (stem, suffix) = place_of(workspace, month, name), name.split(".")
    digest = content_digest(workspace, source)
    names = (f"{stem}.edited{f'-{n}' if n > 1 else ''}.{suffix}" for n in count(1))
    kept = next(n for n in names if _digest_in_place(workspace, month, n) in (None, digest))
    copy(source, workspace.reports(month) / kept)
    return f"{KEPT} {name} of {month}. That version is kept as reports/{month}/{kept}."


def publish(workspace: Workspace, summary: Summary, staged: UPath) -> None:
    """Moves the staged files into place, scores first, and writes the summary last."""
    for name in edited(workspace, summary.month, staged):
        logger.warning(keep_edit(workspace, summary.month, name))
    for path in sorted(children(staged), key=lambda path: path.name != SCORES):
        move(path, place_of(workspace, summary.month, path.name))
    remove(_spare(workspace, summary.month))  # Or the new summary would pass for an edit.
    save(workspace.reports(summary.month) / SUMMARY, summary)


def _keep_spares(workspace: Workspace, published: Mapping[Month, Summary]) -> None:
    """Restores each damaged summary from its spare copy, and gives each new one a copy."""
    for month in damaged_summaries(workspace):
        kept = keep_edit(workspace, month, SUMMARY)
        logger.warning("%s It could not be read, and is restored.", kept)
        copy(_spare(workspace, month), workspace.reports(month) / SUMMARY)
    for path in named(workspace.state / "summaries", MONTH_RECORD):
        if path.stem not in published:
            remove(path)
    for month, summary in published.items():
        spare = _parsed(read_if_there(_spare(workspace, month)), month)
        if not spare or spare.mlflow.run_id != summary.mlflow.run_id:
            copy(workspace.reports(month) / SUMMARY, _spare(workspace, month))


def sweep(workspace: Workspace) -> None:
    """Deletes the product's own files that nothing rests on. A run does this last, in its lock."""
    from churn.reading.extract import INDEX
    from churn.scoring.stored import Scoring

    months = summaries(workspace)
    _keep_spares(workspace, months)
    published = months.values()
    builds = {n for s in published for n in (s.scoring, s.model.build, s.model.trained)}
    scorings = [Scoring.load(workspace, each.scoring) for each in published]
    extracts = {parsed.folder for each in scorings for parsed in each.extracts.values()}
    intakes = [intake_of(workspace, month).passed for month in intake_months(workspace)]
    extracts |= {passed.parsed.folder for passed in intakes if passed}
    for folder, pattern, needed in (("builds", BUILD, builds), ("extracts", DIGEST, extracts)):
        for path in named(workspace.state / folder, pattern):
            if path.name not in needed:
                remove(path / INDEX)  # Or a kill could leave half an extract that passes for whole.
                remove(path)
    remove(workspace.state / "drafts")
    write_text(workspace.state / "swept", _work_done(workspace))


def swept(workspace: Workspace) -> bool:
    """Whether the last run that built or published anything got as far as its sweep."""
    done = read_if_there(workspace.state / "swept") == _work_done(workspace).encode()
    return done and not damaged_summaries(workspace)


def _work_done(workspace: Workspace) -> str:
    runs = [summary.mlflow.run_id for summary in summaries(workspace).values()]
    builds = [path.name for path in named(workspace.state / "builds", BUILD)]
    return digest_of(runs, builds, sorted(withdrawn(workspace)))


def roll_back(workspace: Workspace) -> tuple[ModelCard, ModelCard]:
    """Withdraws the champion, and gives it with the one before it. The caller holds the lock."""
    models = list(champions(workspace, summaries(workspace)).values())
    if len(models) < 2:
        raise UsageError("There is no earlier champion to go back to.")
    log.append(workspace, log.RolledBack(month=models[-1].month, version=models[-1].version))
    return models[-1], models[-2]
