import pytest

from churn_tasks.remedies import for_this_run, naming_switches


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Run again with --accept.", "Run again with the switch `accept` on."),
        ("Remove it or add --accept.", "Remove it or turn on the switch `accept`."),
        (
            "Or use `churn run --month 2026-01 --accept`.",
            "Or run the deployment churn-monthly with `month` set to 2026-01 and the switch "
            "`accept` on.",
        ),
        (
            "`churn backfill --force` adds it.",
            "The deployment churn-backfill with the switch `force` on adds it.",
        ),
        ("To correct it, pass --month 2026-01.", "To correct it, set `month` to 2026-01."),
        ("Pass --set outcome.source=flag.", "Put outcome.source=flag in churn.toml."),
        ("Name it with --label.", "Name it with the setting columns.label."),
        ("Then run `churn plan`, or deploy with --set storage.url=s3://a.", None),
    ],
)
def test_a_deployments_run_names_its_parameters_and_a_command_its_flags(said, shown):
    assert naming_switches(said) == (shown or said)
    assert for_this_run(said) == said
