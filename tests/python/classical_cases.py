"""The ops of ai.onnx.ml, over their attributes."""

import itertools

import numpy as np
from numpy import float32 as f32
from numpy import int64 as i64
from onnx import TensorProto, helper, numpy_helper

from op_cases import Fed, OpCase, among, cases_of, weights

CASES = []
add = cases_of("ai.onnx.ml", CASES)

COMPARISONS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"]
ALL_MODES = [*COMPARISONS, "BRANCH_EQ", "BRANCH_NEQ"]
SPLITS = [-1.5, -0.0, 0.0, 0.1, 1.0, 2.0]
ROWS = Fed("n 6")
WORDS = ["ant", "bee", "", "çat"]


def listed(*shape):
    return weights(*shape).ravel().tolist()


def forest(
    leaves, targets, trees=11, depth=4, modes=COMPARISONS, splits=SPLITS, sign=-1, each=True
):
    """The attributes of random trees. With `each`, a leaf has all targets, and else its tree's."""
    random = np.random.default_rng([trees, depth])
    nodes, ends = [], []

    def grow(tree, numbers, level):
        number = next(numbers)
        node = [tree, number, "LEAF", 0, 0.0, 0, 0, int(random.integers(2))]
        nodes.append(node)
        if level == depth or (level > 1 and random.random() < 0.2):
            for target in range(targets) if each else [tree % targets]:
                ends.append((tree, number, target, random.uniform(sign * 2 / trees, 1 / trees)))
        else:
            node[2:5] = (
                str(random.choice(modes)),
                int(random.integers(6)),
                float(random.choice(splits)),
            )
            node[5:7] = grow(tree, numbers, level + 1), grow(tree, numbers, level + 1)
        return number

    for tree in range(trees):
        grow(tree, itertools.count(), 0)
    fields = ["treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in (*fields, "missing_value_tracks_true")]
    names += [f"{leaves}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*ends, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def in_doubles(attributes):
    for name in ("nodes_values", "target_weights"):
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop(name)))
    return attributes


EDGES = [*SPLITS, 0.5, np.nextafter(f32(0.1), f32(0)), np.nan, np.inf, -np.inf]
FEATURES = among("n 6", EDGES, f32)
for function in ("SUM", "AVERAGE", "MIN", "MAX"):
    add(
        "TreeEnsembleRegressor",
        FEATURES,
        n_targets=3,
        aggregate_function=function,
        base_values=listed(3),
        **forest("target", 3, each=False),
    )
add("TreeEnsembleRegressor", FEATURES, n_targets=1, **forest("target", 1, modes=ALL_MODES))
add("TreeEnsembleRegressor", FEATURES, n_targets=19, **forest("target", 19, 3, 10, ALL_MODES))
add("TreeEnsembleRegressor", FEATURES, n_targets=1, **forest("target", 1, 1, 0))
add(
    "TreeEnsembleRegressor",
    among("n 6", EDGES, np.float64),
    n_targets=2,
    **in_doubles(forest("target", 2, modes=ALL_MODES)),
)
add(
    "TreeEnsembleRegressor",
    among("n 6", range(70), f32),
    n_targets=1,
    **forest("target", 1, 60, 5, ["BRANCH_EQ"], range(70)),
)
for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
    add(
        "TreeEnsembleClassifier",
        FEATURES,
        classlabels_strings=WORDS,
        outputs=(0, 1),
        post_transform=transform,
        base_values=listed(4),
        **forest("class", 4, each=False),
    )
    add(
        "LinearClassifier",
        ROWS,
        classlabels_ints=[5, 3, 9],
        coefficients=listed(3, 6),
        intercepts=listed(3),
        post_transform=transform,
        outputs=(0, 1),
    )
add(
    "TreeEnsembleClassifier",
    among("n 6", range(-2, 3), i64),
    classlabels_int64s=[4, 2, 7],
    outputs=(0, 1),
    **forest("class", 3),
)
add(
    "TreeEnsembleClassifier",
    FEATURES,
    classlabels_int64s=[0, 1],
    outputs=(0, 1),
    **forest("class", 1, sign=0),
)
for base in ({}, {"base_values": [0.4]}):
    add(
        "TreeEnsembleClassifier",
        FEATURES,
        classlabels_strings=["no", "yes"],
        outputs=(0, 1),
        post_transform="LOGISTIC",
        **base,
        **forest("class", 1),
    )
# ONNX Runtime approximates the probit.
add(
    "TreeEnsembleRegressor",
    FEATURES,
    n_targets=1,
    post_transform="PROBIT",
    tolerance=2e-3,
    **forest("target", 1, sign=0),
)

for transform in ("NONE", "LOGISTIC"):
    add(
        "LinearClassifier",
        ROWS,
        classlabels_strings=["no", "yes"],
        coefficients=listed(6),
        intercepts=[0.2],
        post_transform=transform,
        outputs=(0, 1),
    )
add("LinearRegressor", ROWS, coefficients=listed(6), intercepts=[0.3])
add("LinearRegressor", ROWS, coefficients=listed(3, 6), targets=3, post_transform="SOFTMAX")

for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
    SHARED = {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "support_vectors": listed(9, 6),
    }
    add("SVMRegressor", ROWS, n_supports=9, coefficients=listed(9), rho=[0.1], **SHARED)
    add(
        "SVMClassifier",
        ROWS,
        classlabels_strings=WORDS,
        vectors_per_class=[2, 3, 1, 3],
        coefficients=listed(3, 9),
        rho=listed(6),
        outputs=(0, 1),
        **SHARED,
    )
add("SVMRegressor", ROWS, n_supports=9, coefficients=listed(9), rho=[0.1], one_class=1, **SHARED)
add("SVMRegressor", ROWS, coefficients=listed(6), rho=[0.1], kernel_params=[0.0] * 3)
add(
    "SVMClassifier",
    ROWS,
    classlabels_ints=[3, 1, 8, 2],
    vectors_per_class=[2, 3, 1, 3],
    coefficients=listed(3, 9),
    rho=listed(6),
    prob_a=listed(6),
    prob_b=listed(2, 3),
    outputs=(0, 1),
    **SHARED,
)
for given in ({}, {"prob_a": [-1.5], "prob_b": [0.2]}):
    add(
        "SVMClassifier",
        ROWS,
        classlabels_ints=[3, 1],
        vectors_per_class=[4, 5],
        coefficients=listed(9),
        rho=[0.1],
        outputs=(0, 1),
        **given,
        **SHARED,
    )
add(
    "SVMClassifier",
    ROWS,
    classlabels_ints=[3, 1, 2],
    coefficients=listed(3, 6),
    rho=[0.1],
    kernel_params=[0.0] * 3,
    outputs=(0, 1),
)

add("Scaler", ROWS, offset=listed(6), scale=listed(2, 3))
add("Scaler", among("n s 6", range(9), i64), offset=[1.5], scale=[0.3])
add("Scaler", Fed("n 6", np.float64), offset=listed(6), scale=listed(2, 3))
add("Imputer", FEATURES, imputed_value_floats=listed(6), replaced_value_float=np.nan)
add("Imputer", FEATURES, imputed_value_floats=[9.0], replaced_value_float=2.0)
add("Imputer", among("n 2", [-1, 4], i64), imputed_value_int64s=[7, 2**40], replaced_value_int64=-1)
for norm in ("MAX", "L1", "L2"):
    add("Normalizer", among("n 2", [0, 0, -2, 3], f32), norm=norm)
add("Normalizer", among("n 3", range(5), i64), norm="L1")
add("OneHotEncoder", among("n s", [*WORDS, "other"], object), cats_strings=WORDS)
add("OneHotEncoder", among("n", [5, -3, 8], i64), cats_int64s=[8, 5, -3], zeros=0)
add("OneHotEncoder", among("n 1", [5, 5.5, 1], f32), cats_int64s=[8, 5])
add(
    "CategoryMapper",
    among("n s", [*WORDS, "other"], object),
    cats_strings=WORDS,
    cats_int64s=[4, 9, 1, 0],
    default_int64=-7,
)
add(
    "CategoryMapper",
    among("n", range(6), i64),
    cats_strings=WORDS,
    cats_int64s=[4, 9, 1, 0],
    default_string="?",
)
add("FeatureVectorizer", ROWS, Fed("n 2"), Fed("n 3"), inputdimensions=[6, 4, 1])
add("ZipMap", Fed("n 4"), classlabels_strings=WORDS)
add("ZipMap", Fed("n 2"), classlabels_int64s=[7, -1])


def map_type(keys, values):
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, None))


def map_model(op, keys, values, **attributes):
    model = OpCase(f"ai.onnx.ml.{op}", [FEATURES], attributes).model()
    model.graph.input[0].type.CopyFrom(map_type(keys, values))
    return model


VECTORIZER = map_model(
    "DictVectorizer", TensorProto.STRING, TensorProto.FLOAT, string_vocabulary=["b", "é", "a"]
)
NUMBERS = {5: 1.5, 0: -2.0, 2: 7.0}


MAP_MODELS = [
    (VECTORIZER, {"a": 1.5, "unknown": 2.0, "é": -3.0}),
    (
        map_model(
            "DictVectorizer", TensorProto.INT64, TensorProto.FLOAT, int64_vocabulary=[2, 9, 5]
        ),
        NUMBERS,
    ),
    (
        map_model(
            "CastMap",
            TensorProto.INT64,
            TensorProto.FLOAT,
            cast_to="TO_FLOAT",
            map_form="DENSE",
            max_map=1,
        ),
        NUMBERS,
    ),
    (
        map_model(
            "CastMap",
            TensorProto.INT64,
            TensorProto.FLOAT,
            cast_to="TO_INT64",
            map_form="SPARSE",
            max_map=4,
        ),
        NUMBERS,
    ),
]


def classifier(**labels):
    """A forest with a ZipMap, as the converters write it."""
    attributes = labels | forest("class", 3, 30, 5) | {"post_transform": "SOFTMAX"}
    model = OpCase("ai.onnx.ml.TreeEnsembleClassifier", [FEATURES], attributes, (0, 1)).model()
    model.graph.node.append(
        helper.make_node("ZipMap", ["out1"], ["chances"], domain="ai.onnx.ml", **labels)
    )
    keys = TensorProto.STRING if "classlabels_strings" in labels else TensorProto.INT64
    chances = helper.make_sequence_type_proto(map_type(keys, TensorProto.FLOAT))
    model.graph.output[1].CopyFrom(helper.make_value_info("chances", chances))
    return model


def rows(count):
    return {"a": FEATURES.value(np.random.default_rng(count), {"n": count})}
