"""A regression forest's prediction intervals, against what happened."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from treeshelf.estimators.parameters import FRACTION
from treeshelf.fitted import fitted_model
from treeshelf.plot.scatter import MAX_VECTOR, dot_style, target_name
from treeshelf.plot.style import INK, class_colours, styled_axes, tint
from treeshelf.table.target import refuse_reordered


def plot_intervals(
    forest: Any, X: Any, y: Any = None, coverage: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw each row's prediction interval, in the order of their medians (chapter 17).

    Parameters
    ----------
    forest : a fitted ForestRegressor
    X : table of shape (n_rows, n_features)
        Rows that the forest was not fitted on: its own fall inside too often.
    y : array-like of shape (n_rows,), optional
        Their targets. The legend gives the share that fall inside.
    coverage : float, default 0.9
        The share of targets that the intervals are meant to hold.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import treeshelf as ts
    >>> forest = ts.ForestRegressor(bootstrap=False).fit([[0]] * 20, range(20))
    >>> ax = ts.plot_intervals(forest, [[0], [0]], [7, 50])
    >>> [text.get_text() for text in ax.get_legend().texts]
    ['90% interval', 'median', 'inside: 50.0%', 'outside: 50.0%']
    """
    model = fitted_model(forest, "plot_intervals")
    if model.is_classifier or model.bags is None:
        raise TypeError(
            f"plot_intervals needs a fitted treeshelf ForestRegressor, not a {model.name}."
        )
    FRACTION.check("coverage", coverage)
    refuse_reordered(X, y=y)
    medians = forest.predict_quantiles(X, 0.5)
    n_rows = len(medians)
    order = np.argsort(medians, kind="stable")
    median = medians[order]
    low, high = forest.predict_interval(X, coverage)[order].T
    target = None if y is None else model.encode_target(y, n_rows)[order]

    blue = class_colours(1)[0]
    with styled_axes(ax, figsize=(6.4, 3.8)) as ax:
        ax.vlines(
            range(n_rows),
            low,
            high,
            tint(blue, 0.3),
            lw=np.clip(330 / n_rows, 0.5, 6),
            rasterized=n_rows > MAX_VECTOR,
            label=f"{100 * coverage:g}% interval",
        )
        ax.plot(median, color=blue, lw=1.2, label="median")
        if target is not None:
            _draw_targets(ax, target, is_inside=(low <= target) & (target <= high))
        ax.set(xlabel="rows, in order of their predicted median", ylabel=target_name(y))
        ax.locator_params(axis="x", integer=True)
        legend = ax.legend(loc="upper left", fontsize=8.5)
        legend.get_lines()[0].set_linewidth(6)
    return ax


def _draw_targets(ax: Axes, target: np.ndarray, is_inside: np.ndarray) -> None:
    style = dot_style(ax, len(target))
    style["s"] /= 2

    def draw(rows: np.ndarray, name: str, colour: str, marker: str) -> None:
        label = f"{name}: {rows.mean():.1%}"
        ax.scatter(
            np.flatnonzero(rows), target[rows], c=colour, marker=marker, label=label, **style
        )

    red = class_colours(6)[5]
    draw(is_inside, "inside", INK, "o")
    draw(~is_inside, "outside", red, "D")
