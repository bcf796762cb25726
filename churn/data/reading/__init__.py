"""From the file that a user sent to typed Parquet.

discovery   once, for a workspace: `kinds` and `roles` of columns, helped by their `names`
            and by what is `personal` in their values
ingest      for each extract, by the `schema` that discovery or the settings gave:
  sources     the file's `parts`, as `pieces` of raw rows within the `limits`. The formats are
              `delimited` and `documents` (both `text`), `columnar` and `workbooks`
  rows        raw `cells` as `numbers`, `dates` and `labels`, with any `ambiguity` resolved
  spill       typed rows written to temporary files, by bucket
  store       each bucket sorted, profiled and written
extract     what was written, as every later step reads it
frames      the same typing for rows in memory
lists       opt-outs, sent lists and cancellations, whose ids `matching` finds in an extract
"""
