"""Print the held-out error on tables with many levels, as a multiple of that on integer codes.

python -m benchmarks.many_levels
"""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import RepeatedKFold

import treeshelf as ts
from benchmarks.frames import CLASSIFICATION, REGRESSION, Source, read_frame

MOST_ROWS = 15_000
ROWS_TO_TEST = 15_000  # cross-validation is repeated until about this many have been held out
MOST_REPEATS = 25

# Each with the columns whose integers are labels.
TABLES = [
    *((CLASSIFICATION[name], "") for name in ("churn", "lending", "computing jobs")),
    *((REGRESSION[name], "") for name in ("hotel", "loans", "flights", "houses")),
    (REGRESSION["incomes"], "occ10"),
    (Source("modeldata", "Sacramento", "price"), ""),
    (Source("ggplot2", "mpg", "hwy", dropped="cty"), ""),
    (Source("ggplot2", "txhousing", "median", dropped="volume"), ""),
    (Source("causaldata", "gapminder", "lifeExp"), ""),
    (Source("MASS", "Cars93", "Price", dropped="Min.Price Max.Price"), ""),
    (Source("plyr", "baseball", "rbi", dropped="r h hr X2b"), ""),
    (Source("AER", "Fatalities", "fatal"), ""),
    (Source("AER", "Guns", "violent"), ""),
    (Source("plm", "Males", "wage"), "nr"),
    (Source("lme4", "InstEval", "y"), "s d dept"),
    (Source("lme4", "VerbAgg", "r2", dropped="resp"), "id"),
    (Source("nlme", "MathAchieve", "MathAch"), "School"),
    (Source("mlmRev", "Chem97", "score"), "lea school"),
    (Source("nycflights13", "planes", "year"), ""),
]


def held_out_error(model: object, X: pd.DataFrame, y: pd.Series) -> float:
    """The squared error, or for classes the Brier score, summed over the folds."""
    n_repeats = min(max(ROWS_TO_TEST // len(y), 1), MOST_REPEATS)
    total = 0.0
    for train, test in RepeatedKFold(n_splits=4, n_repeats=n_repeats, random_state=0).split(X):
        fitted = clone(model).fit(X.iloc[train], y.iloc[train])
        truth = y.iloc[test].to_numpy()
        if hasattr(fitted, "classes_"):
            misses = fitted.predict_proba(X.iloc[test]) - (truth[:, None] == fitted.classes_)
        else:
            misses = fitted.predict(X.iloc[test]) - truth
        total += (misses**2).sum()
    return total


def compare(source: Source, labels: str) -> tuple[int, int, list[float]]:
    """The rows, the most levels in a column, and the ratio of the errors for each model."""
    X, y = (part.iloc[:MOST_ROWS] for part in read_frame(source))
    text = X.select_dtypes(exclude=["number", "bool", "datetimetz"])
    categories = [*text, *labels.split()]
    X = X.astype(dict.fromkeys(categories, "category"))
    codes = X.assign(**{name: X[name].cat.codes for name in categories})

    is_number = pd.api.types.is_numeric_dtype(y)
    tree = ts.CARTRegressor if is_number else ts.CARTClassifier
    forest = ts.ForestRegressor if is_number else ts.ForestClassifier
    models = [tree(max_depth=5), tree(prune="1se", cv=5), forest(50, random_state=0)]
    ratios = [held_out_error(model, X, y) / held_out_error(model, codes, y) for model in models]
    return len(y), X[categories].nunique().max(), ratios


def main() -> None:
    print("| Table | Rows | Most levels | Depth 5 | Pruned | Forest |")
    print("|---|---|---|---|---|---|")
    all_ratios = []
    for source, labels in TABLES:
        n_rows, n_levels, ratios = compare(source, labels)
        all_ratios.append(ratios)
        figures = " | ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"| `{source.item}` | {n_rows:,} | {n_levels:,} | {figures} |", flush=True)
    means = " | ".join(f"{mean:.2f}" for mean in np.mean(all_ratios, axis=0))
    print(f"| Mean | | | {means} |")


if __name__ == "__main__":
    main()
