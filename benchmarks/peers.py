"""What people would write without chunkwise. As a program, it runs one of the scripts at its end.

Each function imports what it needs, so that a script's start-up is no longer than it has to be.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import pandas as pd

TARGET = "rich"


def encoder(table: pd.DataFrame, dense: bool = False) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    inputs = table[:0].drop(columns=TARGET)
    numbers = list(inputs.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=not dense)
    return make_column_transformer((StandardScaler(), numbers), (one_hot, list(inputs.drop(columns=numbers))))


def dense(table: pd.DataFrame) -> Any:
    return encoder(table, dense=True).fit_transform(table).astype("float32")


def logistic(table: pd.DataFrame) -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(encoder(table), LogisticRegression(solver="newton-cholesky"))


def glum(table: pd.DataFrame) -> Any:
    from glum import GeneralizedLinearRegressor

    inputs = table.drop(columns=TARGET)
    numbers = inputs.select_dtypes("number")
    categories = inputs.drop(columns=numbers.columns).astype("category")
    inputs = pd.concat([(numbers - numbers.mean()) / numbers.std(), categories], axis=1)
    return GeneralizedLinearRegressor(family="binomial", alpha=1 / len(table)).fit(inputs, table[TARGET])


def metrics(model: Any, table: pd.DataFrame) -> list[float]:
    from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score

    truth, chances = table[TARGET], model.predict_proba(table)[:, 1]
    by_chance = [metric(truth, chances) for metric in (roc_auc_score, log_loss)]
    return by_chance + [metric(truth, chances > 0.5) for metric in (accuracy_score, f1_score)]


def cross_validate(table: pd.DataFrame) -> Any:
    from sklearn.model_selection import cross_validate

    return cross_validate(logistic(table), table, table[TARGET], scoring=["accuracy", "neg_log_loss", "roc_auc", "f1"])


def importance(model: Any, table: pd.DataFrame) -> Any:
    from sklearn.inspection import permutation_importance

    rows = table.sample(min(len(table), 10_000))
    return permutation_importance(model, rows, rows[TARGET], scoring="neg_log_loss", n_repeats=3)


def network(table: pd.DataFrame) -> Any:
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier((200, 200), batch_size=128).partial_fit(dense(table), table[TARGET], classes=[0, 1])


def autoencoder(table: pd.DataFrame) -> Any:
    from sklearn.neural_network import MLPRegressor

    rows = dense(table)
    return MLPRegressor(hidden_layer_sizes=(200, 100, 5, 100, 200), batch_size=128).partial_fit(rows, rows)


def gram(table: pd.DataFrame) -> Any:
    matrix = encoder(table).fit_transform(table)
    return matrix.T @ matrix


def libsvm(table: pd.DataFrame, path: Path) -> None:
    from sklearn.datasets import dump_svmlight_file

    dump_svmlight_file(encoder(table).fit_transform(table), table[TARGET], str(path))


def tfidf(texts: pd.Series) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer().fit_transform(texts)


def word2vec(texts: pd.Series) -> Any:
    import os

    from gensim.models import Word2Vec

    return Word2Vec([text.lower().split() for text in texts], sg=1, epochs=1, workers=os.cpu_count())


def mean_vectors(vectors: Any, texts: pd.Series) -> list[Any]:
    return [vectors.get_mean_vector(text.lower().split() or [""], pre_normalize=False) for text in texts]


def describe_script(source: Path, output: Path) -> None:
    print(pd.read_csv(source).describe(include="all"))


def export_script(source: Path, output: Path) -> None:
    libsvm(pd.read_csv(source), output)


def train_script(source: Path, output: Path) -> None:
    """Like ``chunkwise train``, it scores a held-out fifth before it fits all rows."""
    table = pd.read_csv(source)
    rest = table[table.index % 5 > 0]
    print(metrics(logistic(table).fit(rest, rest[TARGET]), table[::5]))
    output.write_bytes(pickle.dumps(logistic(table).fit(table, table[TARGET])))


def network_script(source: Path, output: Path) -> None:
    table = pd.read_csv(source)
    network(table[table.index % 5 > 0])
    output.write_bytes(pickle.dumps(network(table)))


def predict_script(source: Path, output: Path) -> None:
    model = pickle.loads(source.with_name("linear.pickle").read_bytes())
    chances = pd.DataFrame(model.predict_proba(pd.read_csv(source)))
    chances.assign(prediction=chances.to_numpy().argmax(axis=1)).to_csv(output, index=False)


def embed_script(source: Path, output: Path) -> None:
    word2vec(pd.read_csv(source)["text"]).save(str(output))


def similar_script(source: Path, output: Path) -> None:
    from gensim.models import KeyedVectors

    print(KeyedVectors.load(str(source.with_name("words.gensim")), mmap="r").most_similar("oil"))


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
