"""From raw tables to each month's extract, as it would have looked at that month's end.

shapes       whether a path holds raw tables, and which files make up each
discovery    once, for a workspace, into `settings`: a `sample` of each table, the `roles` of its
             columns, its `money`, columns filled in later (`hindsight`, `verdicts`) and a
             `definition` of churn
loading      each export, as `typed` and `stored` rows, laid over the earlier `exports`
coverage     the months that the tables cover, what is wrong with them, and each month's digest
units        whether the amounts have changed their unit since the last export
derivation   a month's customers, with the columns from `events` and `subscriptions`
joining      the columns from `events` alone, added to an ordinary extract
"""
