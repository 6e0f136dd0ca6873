"""The plots of importance, Shapley values, proximity, intervals and out-of-bag error."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import treeshelf as ts
from tests.support.hand_trees import with_attributes
from tests.support.mixed_tables import mixed_table
from treeshelf.plot.style import NUMBER_COLOURS, class_colours

NAME = r"$\oops{$ a"  # matplotlib could not draw this as a formula


def fitted(n_classes):
    X, y = mixed_table(80, n_classes)
    X, kind = X.rename(columns={"a": NAME}), ts.ForestRegressor
    if n_classes:
        y, kind = np.array([f"_{NAME}{k}" for k in y]), ts.ForestClassifier
    return kind(20, oob_score=True, random_state=0).fit(X, y), X, y


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def test_importance_bars_are_sorted_and_carry_their_errors():
    forest, X, y = fitted(0)
    table = ts.oob_importance(forest, X, y)
    ax, top = drawn(ts.plot_importance(table, 3)), table.nlargest(3, "importance")
    assert [bar.get_width() for bar in ax.patches] == list(top["importance"])
    lengths = [np.ptp(line[:, 0]) for line in ax.collections[0].get_segments()]
    np.testing.assert_allclose(lengths, 4 * top["se"])
    assert ax.get_ylabel() == "top 3 of 5"
    widths = [bar.get_width() for bar in ts.plot_importance(forest).patches]
    assert widths == sorted(forest.feature_importances_, reverse=True)


def test_one_rows_steps_run_from_the_base_value_to_its_prediction():
    forest, X, _ = fitted(3)
    explained = ts.shap_values(forest, X)
    bars = drawn(ts.plot_shap(explained, row=4, max_features=3)).patches
    shares = forest.predict_proba(X)[4]
    assert len(bars) == 4
    assert bars[0].get_x() == pytest.approx(explained.base_values[4, shares.argmax()])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(shares.max())


def test_steps_towards_a_class_take_its_colour_and_steps_away_do_not():
    forest, X, _ = fitted(3)
    explained, colours = ts.shap_values(forest, X[:1]), class_colours(3)
    rising, falling = set(), set()
    for k, label in enumerate(forest.classes_):
        for bar in drawn(ts.plot_shap(explained, row=0, label=label)).patches:
            (falling if bar.get_width() < 0 else rising).add((k, to_hex(bar.get_facecolor())))
    assert len(rising) > 1 and rising <= set(enumerate(colours))
    assert falling and all(colour not in colours for _, colour in falling)


def test_each_dot_of_a_swarm_is_on_its_features_line():
    forest, X, _ = fitted(2)
    explained = ts.shap_values(forest, X)
    dots, values = drawn(ts.plot_shap(explained)).collections[0].get_offsets(), explained.values
    for line, j in enumerate(np.argsort(-abs(values[:, :, 1]).mean(axis=0))):
        assert np.array_equal(dots[dots[:, 1].round() == line, 0], values[:, j, 1])


@pytest.mark.parametrize("n_classes", [0, 3, 14])
def test_the_map_and_the_outliers_show_every_row(n_classes):
    forest, X, y = fitted(n_classes)
    groups = y if n_classes else None
    for ax, heights in [
        (ts.plot_proximity(forest, X, y), ts.proximity_map(forest, X)[:, 1]),
        (ts.plot_outliers(forest, X, groups), ts.outlier_scores(forest, X, groups)),
    ]:
        dots = np.concatenate([group.get_offsets() for group in ax.collections])
        assert sorted(dots[:, 1]) == sorted(heights)
    assert drawn(ax).texts[0].get_text() == str(heights.argmax())


def test_intervals_mark_the_rows_outside():
    forest, X, y = fitted(0)
    y, (low, high) = y + 0.5, forest.predict_interval(X, 0.5).T
    outside = drawn(ts.plot_intervals(forest, X, y, coverage=0.5)).collections[-1].get_offsets()
    assert sorted(outside[:, 1]) == sorted(y[(y < low) | (y > high)]) != []


@pytest.mark.parametrize("n_waiting", [0, 1, 4])
def test_the_out_of_bag_curve_and_its_times(n_waiting):
    seconds = np.full(20, 0.5)
    seconds[:n_waiting] += 12  # each thread's first tree waits for the compiler
    forest = with_attributes(fitted(0)[0], seconds_=seconds)
    ax = drawn(ts.plot_oob(forest))
    assert np.array_equal(ax.lines[0].get_xydata().T, [range(1, 21), forest.oob_curve_])
    times = [float(text.get_text()) for text in ax.child_axes[0].get_xticklabels()]
    assert times == list(ax.get_xticks() / 2)


def test_a_row_whose_classes_tie_is_explained_by_the_class_predicted():
    model = ts.CARTClassifier().fit([[0], [0], [1]], list("abb"), [1, 1 + 1e-13, 1])
    assert model.predict([[0]]).tolist() == ["a"]
    ax = drawn(ts.plot_shap(ts.shap_values(model, [[0]]), row=0))
    assert ax.get_xlabel() == "predicted share of a"


def test_refusals():
    forest, X, y = fitted(3)
    explained = ts.shap_values(forest, X)
    for error, words, call in [
        (ValueError, "label must", lambda: ts.plot_shap(explained)),
        (ValueError, "row must", lambda: ts.plot_shap(explained, row=80)),
        (TypeError, "shap_values", lambda: ts.plot_shap(explained.values)),
        (ValueError, "oob_importance", lambda: ts.plot_importance(X)),
        (TypeError, "ForestRegressor", lambda: ts.plot_intervals(forest, X)),
        (ValueError, "coverage", lambda: ts.plot_intervals(fitted(0)[0], X, coverage=90)),
        (ValueError, "oob_score", lambda: ts.plot_oob(ts.ForestClassifier(2).fit(X, y))),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_two_levels_take_the_ends_of_the_scale_and_the_legend_covers_no_dot():
    X, y = ts.datasets.penguins()
    X = X[["sex", "island"]]
    ax = drawn(ts.plot_shap(ts.shap_values(ts.CARTClassifier().fit(X, y), X), label="Adelie"))
    assert ax.get_yticklabels()[1].get_text() == "sex (female → male)"
    colours = ax.collections[0].get_facecolors()[1::2]
    assert (colours[X["sex"] == "female"] == NUMBER_COLOURS(0.0)).all()
    assert (colours[X["sex"] == "male"] == NUMBER_COLOURS(1.0)).all()
    assert ax.get_legend().get_window_extent().y0 >= ax.bbox.y1 - 0.01


@pytest.mark.filterwarnings("ignore")  # shap's own
def test_the_plots_of_the_shap_package_name_levels_and_dates():
    import shap

    X, y = ts.datasets.penguins()
    X = X[["island", "bill_length_mm"]].assign(day=pd.Timestamp("2024-03-01"))
    ours = ts.shap_values(ts.CARTClassifier(max_depth=3).fit(X, y), X)
    theirs = ours.to_shap()
    assert np.array_equal(theirs[:, :, "Gentoo"].values, ours.values[:, :, 2])
    shap.plots.waterfall(theirs[0, :, "Gentoo"], show=False)
    labels = " ".join(label.get_text() for label in plt.gcf().axes[0].get_yticklabels())
    assert all(text in labels for text in ("Torgersen = island", "2024-03-01 = day", "39.1 = bill"))
    plt.figure()
    shap.plots.scatter(theirs[:, "island", "Gentoo"], show=False)
    assert {label.get_text() for label in plt.gcf().axes[0].get_xticklabels()} == set(X["island"])
