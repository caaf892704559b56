"""The kernels against plain NumPy, in float64."""

import numpy as np
import pandas as pd
import pytest
import scipy.special
from tables import dense, shop

import chunkwise as cw
from chunkwise.ops.linear.families import Binomial, Multinomial, Tweedie
from chunkwise.ops.linear.objective import Penalty
from chunkwise.ops.neural.criteria import Reconstruction, Residuals, Supervised
from chunkwise.ops.neural.inference import Trained
from chunkwise.ops.neural.network import Network
from chunkwise.ops.neural.optimisers import ADAM, MOMENTUM
from chunkwise.ops.neural.passes import Dropout
from chunkwise.ops.neural.thin import is_thin
from chunkwise.ops.neural.trainer import NetworkTrainer, Schedule
from chunkwise.topology.shares import Span
from chunkwise.topology.trainer import Visit

TABLE = shop(12).assign(y=np.arange(12) % 3)
ENCODER = cw.FeatureEncoder(["price", "city", "size", cw.Ngrams("review", max_levels=3)]).fit(TABLE)
X, WEIGHTS = dense(ENCODER.transform(TABLE)), TABLE["weight"].to_numpy()

# The criterion, its outputs, and each row's loss.
LOSSES = {
    "binomial": (Binomial(), 1, lambda out, y: np.logaddexp(0, out[:, 0]) - y * out[:, 0]),
    "multinomial": (Multinomial(3), 3, lambda out, y: -scipy.special.log_softmax(out, 1)[np.arange(12), y]),
    "squared": (Residuals("squared", 0, 1), 1, lambda out, y: (out[:, 0] - y) ** 2 / 2),
    "absolute": (Residuals("absolute", 0, 1), 1, lambda out, y: np.abs(out[:, 0] - y)),
    "huber": (Residuals("huber", 0, 1, 0.7), 1, lambda out, y: scipy.special.huber(0.7, out[:, 0] - y)),
    "quantile": (
        Residuals("quantile", 0, 1, quantile=0.8),
        1,
        lambda out, y: np.maximum(0.8 * (y - out[:, 0]), 0.2 * (out[:, 0] - y)),
    ),
    "poisson": (Tweedie(1, "log"), 1, lambda out, y: np.exp(out[:, 0]) - y * out[:, 0]),
    "reconstruction": (None, X.shape[1], lambda out, y: ((out - X) ** 2).sum(axis=1) / 2),
}


def forward(matrices, activation, linear=-1):
    units = X
    for layer, matrix in enumerate(matrices):
        units = units @ matrix[:-1] + matrix[-1]
        if layer not in (linear, len(matrices) - 1):
            units = np.tanh(units) if activation == "tanh" else np.maximum(units, 0)
    return units


def differences(function, matrices, step=1e-6):
    gradients = [np.zeros_like(matrix) for matrix in matrices]
    for matrix, gradient in zip(matrices, gradients, strict=True):
        for place in np.ndindex(matrix.shape):
            kept = matrix[place]
            for sign in (1, -1):
                matrix[place] = kept + sign * step
                gradient[place] += sign * function(matrices) / (2 * step)
            matrix[place] = kept
    return gradients


def set_up(loss, activation, sizes=(5, 17), **options):
    family, n_outputs, _ = LOSSES[loss]
    y = TABLE["y"].to_numpy() % (2 if loss == "binomial" else 3)
    design = ENCODER.info_.encode_frame(TABLE)
    vars(design).update(response=y, weights=WEIGHTS)
    network = Network(X.shape[1], design.columns.numbers, (*sizes, n_outputs), activation, 1 if family is None else -1)
    random, shapes = np.random.default_rng(0), zip((X.shape[1], *sizes), network.sizes, strict=True)
    matrices = [random.normal(0, 0.4, (n + 1, size)).astype(np.float32).astype(float) for n, size in shapes]
    options = {"schedule": Schedule(MOMENTUM, 1.0, 12, 1, momentum=0), "penalty": Penalty(), **options}
    criterion = Supervised(family) if family else Reconstruction()
    trainer = NetworkTrainer(
        network, criterion, presence=np.ones(X.shape[1] + 1), initialise=lambda _: matrices, **options
    )
    return trainer, design, matrices


def train(trainer, design, marks=(0,), seed=0):
    weights = trainer.initial_weights(0)
    tally, _ = trainer.train(weights, [Visit(Span(design, 0, 12, 0), seed, mark, mark) for mark in marks], 1)
    return trainer.network.matrices(weights[0]), tally


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_match_finite_differences(loss, activation):
    trainer, design, matrices = set_up(loss, activation, penalty=Penalty(l2=0.1))

    def objective(matrices):
        losses = LOSSES[loss][2](forward(matrices, activation, trainer.network.linear), design.response)
        return WEIGHTS @ losses / 12 + 0.05 * sum(np.square(matrix[:-1]).sum() for matrix in matrices)

    for before, after, gradient in zip(
        matrices, train(trainer, design)[0], differences(objective, matrices), strict=True
    ):
        np.testing.assert_allclose(before - after, gradient, rtol=2e-4, atol=2e-5)
    outputs = Trained.of(trainer.network, matrices).outputs(design)
    np.testing.assert_allclose(outputs, forward(matrices, activation, trainer.network.linear), atol=1e-4)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_gradient_under_dropout_is_that_of_the_thinned_network(activation):
    trainer, design, matrices = set_up("squared", activation, (4, 3), dropout=Dropout(0.2, 0.4))
    expected = differences(lambda _: train(trainer, design)[1].loss / 12, matrices, step=1e-3)
    for before, after, gradient in zip(matrices, train(trainer, design)[0], expected, strict=True):
        np.testing.assert_allclose(before - after, gradient, atol=5e-3)
    assert len({train(trainer, design, seed=seed)[1].loss for seed in range(5)}) == 5


def test_dropout_leaves_a_linear_models_mean_step_unchanged():
    plain, thinned = (set_up("absolute", "relu", (), dropout=Dropout(chance))[0] for chance in (0, 0.3))
    design = set_up("absolute", "relu", ())[1]
    vars(design).update(response=np.full(12, 100.0))  # Every row's slope is then -1.
    steps = np.mean([train(thinned, design, seed=seed)[0][0] for seed in range(600)], axis=0)
    np.testing.assert_allclose(steps, train(plain, design)[0][0], atol=0.05)


@pytest.mark.parametrize("optimiser", [ADAM, MOMENTUM])
def test_the_optimisers_follow_their_formulas(optimiser):
    trainer, design, matrices = set_up("squared", "tanh", schedule=Schedule(optimiser, 0.02, 12, 3))
    found = train(trainer, design, marks=[0, 1 / 3, 2 / 3])[0]
    means, squares = ([0 * matrix for matrix in matrices] for _ in range(2))
    for t in (1, 2, 3):
        gradients = differences(
            lambda each: WEIGHTS @ LOSSES["squared"][2](forward(each, "tanh"), design.response) / 12, matrices
        )
        for matrix, mean, square, gradient in zip(matrices, means, squares, gradients, strict=True):
            mean[:], square[:] = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            step = mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.999**t)) if optimiser == ADAM else 10 * mean
            matrix -= 0.02 * (4 - t) / 3 * step
    for ours, expected in zip(found, matrices, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize("size", [7, 16, 150])
def test_numbers_that_are_mostly_zero_train_as_any_others(monkeypatch, size):
    random = np.random.default_rng(0)
    counts = np.where(random.random((300, 70)) < 0.02, np.nan, random.poisson(0.2, (300, 70)))
    table = pd.DataFrame(counts).assign(c=random.choice(["a", "b"], 300), y=random.normal(size=300))
    model = cw.MLPRegressor(hidden_layer_sizes=(size, 5), optimizer="sgd", epochs=2, n_jobs=1, random_state=0)
    assert is_thin(counts)
    thin = model.fit(table, "y").coefs_[0]
    monkeypatch.setattr("chunkwise.ops.neural.trainer.is_thin", lambda numbers: False)
    np.testing.assert_allclose(thin, model.fit(table, "y").coefs_[0], atol=1e-5)
