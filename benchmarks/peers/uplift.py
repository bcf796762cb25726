"""EconML's estimates of what each offer does. It runs in an environment of its own."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from econml.dml import CausalForestDML
from econml.dr import DRLearner
from lightgbm import LGBMRegressor
from sklearn.dummy import DummyClassifier


def main(folder: Path) -> None:
    """Reads `data.npz`, in which arm 0 is the control. Writes each method's effects on staying."""
    data, seconds = np.load(folder / "data.npz"), {}
    trees = {"num_leaves": 8, "n_jobs": 1, "verbose": -1, "random_state": 0}
    methods = {
        "causal forest": CausalForestDML(
            model_y=LGBMRegressor(**trees),
            model_t=DummyClassifier(),
            discrete_treatment=True,
            min_samples_leaf=50,
            n_jobs=1,
            random_state=0,
        ),
        "DR-learner": DRLearner(
            model_propensity=DummyClassifier(),
            model_regression=LGBMRegressor(**trees),
            model_final=LGBMRegressor(min_child_samples=200, learning_rate=0.03, **trees),
            cv=5,
            random_state=0,
        ),
    }
    for name, method in methods.items():
        started = time.process_time()
        method.fit(data["stayed"], data["arm"], X=data["train"])
        np.save(folder / f"{name}.npy", method.const_marginal_effect(data["test"]))
        seconds[name] = time.process_time() - started
    print(json.dumps(seconds))


main(Path(sys.argv[1]))
