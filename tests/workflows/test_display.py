import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib import pyplot

import chunkwise as cw

HOSTILE = "<b>$\\x$"
TABLE = pd.DataFrame(
    {HOSTILE: [HOSTILE, "b", "b", "c"] * 300, "x": np.arange(1200) % 7, "y": [HOSTILE, "no", HOSTILE] * 400}
)
TABLE["y"] = TABLE["y"].mask(TABLE["x"] == 5, "no")
VECTORS = cw.WordVectors([HOSTILE, "b", "c", "d"], np.eye(4) + 0.1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    return cw.GLMClassifier(alpha=0).fit(TABLE, "y")


def drawn(ax):
    ax.figure.savefig(io.BytesIO())  # A formula that matplotlib cannot read would raise here.
    return ax


def test_users_text_is_escaped_in_every_display(model):
    unfitted = cw.GLMClassifier([cw.Categorical(HOSTILE)])
    for shown in (model, model.encoder_, VECTORS, cw.evaluate(model, TABLE, "y"), unfitted):
        html = DisplayFormatter().format(shown)[0]["text/html"]
        assert "&lt;b&gt;" in html
        assert "<b>$" not in html


def test_models_on_the_round_driver_show_their_history(fitted):
    network = cw.MLPClassifier(hidden_layer_sizes=(4,)).fit(TABLE, "y")
    assert "held_out_loss" in network._repr_html_()
    assert "96 words" in fitted._repr_html_()
    np.testing.assert_array_equal(
        drawn(cw.plot_history(network)).lines[1].get_ydata(), network.history_["held_out_loss"]
    )
    np.testing.assert_array_equal(drawn(cw.plot_history(fitted)).lines[0].get_ydata(), fitted.history_["loss"])


@pytest.mark.parametrize("size", [1, 2, 11])
def test_a_link_map_is_drawn_with_every_rank(size):
    picture = ElementTree.fromstring(DisplayFormatter().format(cw.LinkMap(size))[0]["image/svg+xml"])
    assert [text.text for text in picture.findall("{*}text")] == [*map(str, range(size)), "tree", "ring"]


def test_bars_are_the_largest_with_their_names(model):
    ax = drawn(cw.plot_coefficients(model))
    widths = {label.get_text(): bar.get_width() for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}
    assert widths["x"] == pytest.approx(model.summary().loc["x", "coef"] * TABLE["x"].std())
    importances = cw.permutation_importance(model, TABLE, "y")
    assert drawn(cw.plot_importances(importances, top=1)).patches[0].get_width() == importances["importance"].max()


def test_scores_and_neighbours_are_drawn(model):
    scores = cw.evaluate(model, TABLE, "y")
    np.testing.assert_array_equal(
        drawn(cw.plot_roc(scores)).lines[0].get_xdata(), scores.roc_curve["false_positive_rate"]
    )
    np.testing.assert_array_equal(
        drawn(cw.plot_confusion_matrix(scores)).images[0].get_array(), scores.confusion_matrix
    )
    assert len(drawn(cw.plot_neighbours(VECTORS, HOSTILE)).texts) == 4


def test_a_plot_says_what_kind_of_model_it_needs(model, fitted):
    with pytest.raises(TypeError, match="needs a fitted network"):
        cw.plot_history(model)
    with pytest.raises(TypeError, match="needs a fitted linear model"):
        cw.plot_coefficients(fitted)
    assert len(cw.plot_neighbours(fitted, "t0w0", topn=2).texts) == 3


def test_long_labels_that_start_alike_stay_apart():
    names = [f"Self-employed-not-incorporated-business-{letter}" for letter in "AB"]
    ax = cw.plot_importances(pd.DataFrame({"importance": [1, 2], "std": 0}, names))
    assert [label.get_text()[-3:] for label in ax.get_yticklabels()] == ["s-A", "s-B"]
