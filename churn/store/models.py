"""A trained model in its build, with its held-out rows."""

from functools import cached_property

import pyarrow as pa

from churn.evaluation.heldout import LabelledScores
from churn.files import load, save
from churn.parquet import load_table, save_table
from churn.scoring.model import Model
from churn.store.workspace import Workspace
from churn.training.holdout import Holdout
from churn.training.records import TrainingCard

_COLUMNS = {"probability": "probability", "left": "left", "ip_weight": "stands_for", "keys": "keys"}
"""Each field of `LabelledScores`, with the name under which it is stored."""
_WITHOUT = "without "


class StoredModel:
    def __init__(self, workspace: Workspace, build: str) -> None:
        self.build, self._folder = build, workspace.build(build)
        self.file = self._folder / "model.json"

    def save(self, model: Model, training: TrainingCard, holdout: Holdout) -> None:
        save(self.file, model)
        save(self._folder / "training.json", training)
        columns = {name: getattr(holdout.heldout, field) for field, name in _COLUMNS.items()}
        columns["row_keys"] = holdout.row_keys
        rivals = {"plain": holdout.plain, "champion": holdout.champion}
        rivals |= {_WITHOUT + name: risks for name, risks in holdout.without.items()}
        columns |= {name: risks for name, risks in rivals.items() if risks is not None}
        save_table(self._folder / "heldout.parquet", pa.table(columns))
        values = pa.Table.from_pandas(holdout.values, preserve_index=True)
        save_table(self._folder / "values.parquet", values)

    @cached_property
    def model(self) -> Model:
        return load(self.file, Model)

    @cached_property
    def training(self) -> TrainingCard:
        return load(self._folder / "training.json", TrainingCard)

    @cached_property
    def holdout(self) -> Holdout:
        table = load_table(self._folder / "heldout.parquet")
        arrays = {name: table[name].to_numpy() for name in table.column_names}
        return Holdout(
            LabelledScores(**{field: arrays[name] for field, name in _COLUMNS.items()}),
            arrays["plain"],
            arrays.get("champion"),
            load_table(self._folder / "values.parquet").to_pandas(),
            arrays.get("row_keys", arrays["keys"]),
            {n.removeprefix(_WITHOUT): arrays[n] for n in arrays if n.startswith(_WITHOUT)},
        )
