"""Classical models, trained on made-up data and converted with their converters' defaults."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.models.files import Inputs, cached

FEATURES = 30
TRAINING_ROWS = 5000
WORDS = 5000

Labels = NDArray[np.int64]


def _noisy_classes(scores: NDArray[Any], count: int) -> Labels:
    noisy = scores + np.random.default_rng(2).normal(0, scores.std() / 2, len(scores))
    return np.asarray(np.digitize(noisy, np.quantile(noisy, np.arange(1, count) / count)), np.int64)


def _numbers(rows: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((rows, FEATURES), np.float32)


def _table(classes: int = 2, rows: int = TRAINING_ROWS) -> tuple[NDArray[np.float32], Labels]:
    x = _numbers(rows, 1)
    return x, _noisy_classes(np.sin(x[:, :10]).sum(1) + (x[:, 10:15] * x[:, 15:20]).sum(1), classes)


def _mixed(rows: int, seed: int) -> Inputs:
    kinds = np.random.default_rng(seed).integers(0, 12, (rows, 3))
    return {
        "numbers": _numbers(rows, seed),
        "kinds": np.char.add("kind", kinds.astype(str)).astype(object),
    }


def _texts(rows: int, seed: int) -> NDArray[Any]:
    random = np.random.default_rng(seed)
    words = [random.zipf(1.2, random.integers(10, 60)) % WORDS for _ in range(rows)]
    return np.array([" ".join(f"Word{number}" for number in text) + "." for text in words], object)


def _from_sklearn(model: Any, x: NDArray[Any], y: Labels) -> Any:
    from skl2onnx import to_onnx

    return to_onnx(model.fit(x, y), x[:1])


def _forest() -> Any:
    from sklearn.ensemble import RandomForestClassifier

    # An odd count has no tied votes, which each engine rounds in its own way.
    return _from_sklearn(RandomForestClassifier(101, random_state=0, n_jobs=-1), *_table())


def _svc() -> Any:
    from sklearn.svm import SVC

    return _from_sklearn(SVC(), *_table(3, 1000))


def _mlp() -> Any:
    from sklearn.neural_network import MLPClassifier

    return _from_sklearn(MLPClassifier(random_state=0, early_stopping=True), *_table(3))


def _lightgbm(classes: int, rounds: int) -> Any:
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    model = LGBMClassifier(n_estimators=rounds, verbose=-1).fit(*_table(classes))
    return convert_lightgbm(model, initial_types=[("X", FloatTensorType([None, FEATURES]))])


def _xgboost() -> Any:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=300, learning_rate=0.1).fit(*_table())
    return convert_xgboost(model, initial_types=[("X", FloatTensorType([None, FEATURES]))])


def _pipeline() -> Any:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn.compose import ColumnTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = ColumnTransformer(
        [
            ("numbers", StandardScaler(), list(range(FEATURES))),
            ("kinds", OneHotEncoder(handle_unknown="ignore"), list(range(FEATURES, FEATURES + 3))),
        ]
    )
    table = np.hstack(list(_mixed(TRAINING_ROWS, 1).values()))
    model = make_pipeline(columns, LogisticRegression()).fit(table, _table()[1])
    types = [("numbers", FloatTensorType([None, FEATURES])), ("kinds", StringTensorType([None, 3]))]
    return convert_sklearn(model, initial_types=types)


def _tfidf() -> Any:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts = _texts(2000, 1)
    labels = _noisy_classes(np.array([text.count("Word2 ") for text in texts], float), 2)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    # ONNX Runtime would else need the en_US locale, which a bare system lacks.
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}}
    return convert_sklearn(
        model, initial_types=[("X", StringTensorType([None, 1]))], options=options
    )


MODELS: dict[str, Callable[[], Any]] = {
    "forest": _forest,
    "lightgbm": lambda: _lightgbm(2, 500),
    "lightgbm-classes": lambda: _lightgbm(3, 100),
    "xgboost": _xgboost,
    "pipeline": _pipeline,
    "svc": _svc,
    "sklearn-mlp": _mlp,
    "tfidf": _tfidf,
}


def model(name: str) -> Path:
    return cached(
        f"classical-{name}", lambda path: path.write_bytes(MODELS[name]().SerializeToString())
    )


def write(name: str, path: Path, _: Inputs) -> None:
    shutil.copyfile(model(name), path)


def inputs(name: str, rows: int) -> Inputs:
    """Rows that the model has not seen."""
    if name == "pipeline":
        return _mixed(rows, 0)
    return {"X": _texts(rows, 0)[:, None] if name == "tfidf" else _numbers(rows, 0)}
