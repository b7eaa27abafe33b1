"""Tensors of texts, and the ops that make features of them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import braze
from onnx_support import (
    EACH_MODE,
    assert_same_outputs,
    graph_model,
    open_peer,
    open_session,
    parse,
    run_session,
)

ML = {"domain": "ai.onnx.ml"}
STRING = onnx.TensorProto.STRING


def texts(*values):
    return np.array(values, object)


def run(mode, op, x, outputs=("out",), **attributes):
    model = graph_model([helper.make_node(op, ["x"], outputs, **attributes)], {"x": x})
    return run_session(open_session(model, mode), mode, {"x": x})


def assert_like_peer(mode, op, calls, /, outputs=("out",), **attributes):
    model = graph_model(
        [helper.make_node(op, ["x"], outputs, **attributes)], {"x": calls[0]}, opset=21
    )
    session, peer = open_session(model, mode), open_peer(model)
    for x in calls:
        assert_same_outputs(run_session(session, mode, {"x": x}), peer.run(None, {"x": x}))


@EACH_MODE
def test_ordinary_ops_move_and_compare_texts(mode):
    model = parse(
        "string[n] x, string[n] y, int64[m] at",
        """both = Concat <axis = 0> (x, known)
           out_picked = Gather (both, at)
           out_same = Equal (x, y)
           out_chosen = Where (out_same, word, y)
           out_padded = Pad (x, pads)
           out_filled = NonZero (y)
           out_distinct = Unique (both)""",
        opset=21,
        constants='string[2] known = {"b", ""}, string word = {"same"}, int64[2] pads = {1, 0}',
    )
    session = open_session(model, mode)
    for last in ("z", "y" * 100):
        inputs = {"x": texts("b", "a\0", last), "y": texts("b", "a", ""), "at": [2, 3, 4]}
        assert [output.tolist() for output in run_session(session, mode, inputs)] == [
            [last, "b", ""],
            [True, False, False],
            ["same", "a", ""],
            ["", "b", "a\0", last],
            [[0, 1]],
            ["", "a\0", "b", last],
        ]
    if mode == "jit":
        compiled = [each for each in session.report()["clusters"] if each["ran"] == "compiled"]
        assert {"gather", "eq", "select"} <= {op for each in compiled for op in each["ops"]}


@EACH_MODE
def test_texts_of_constants_are_made_anew_in_each_run(mode):
    model = parse(
        "string[n] x, int64 trips",
        """twice = StringConcat (word, word)
           out_found = Equal (x, twice)
           out_grown = Loop (trips, "", x) <body = step (int64 i, bool go, string[n] before)
                                                    => (bool again, string[n] after) {
             again = Identity (go)
             digits = Cast <to = 8> (i)
             tail = StringConcat (twice, digits)
             after = StringConcat (before, tail)
           }>""",
        opset=21,
        constants='string word = {"ab"}',
    )
    session = open_session(model, mode)

    def call(number):
        return session.run(None, {"x": [str(number), "abab"], "trips": 2})

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(call, range(200)))
    for number, (found, grown) in enumerate(results):
        assert found.tolist() == [False, True]
        assert grown.tolist() == [f"{number}abab0abab1", "abababab0abab1"]


@EACH_MODE
def test_sequences_of_texts(mode):
    model = parse("seq(string[n]) x, string[m] y", "out = SequenceInsert (x, y)")
    inputs = {"x": [texts("a", "b" * 50), np.array(["c"])], "y": texts("d")}
    (items,) = open_session(model, mode).run(None, inputs)
    assert [item.tolist() for item in items] == [["a", "b" * 50], ["c"], ["d"]]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (np.array([["é", "日本"], ["😀", ""]]).T, [["é", "😀"], ["日本", ""]]),
        (np.array([[b"ab", b"\xff"]]), [["ab", "\udcff"]]),
        (np.array([["a"]], np.dtypes.StringDType()), [["a"]]),
        ([["a\0", "\udcff", b"b"]], [["a\0", "\udcff", "b"]]),
        (np.empty((0, 2), object), []),
    ],
)
def test_python_takes_every_kind_of_text(given, wanted):
    session = open_session(parse("string[a, b] x", "out = Identity (x)"), "jit")
    (output,) = session.run(None, {"x": given})
    assert (output.dtype, output.shape, output.tolist()) == (object, np.shape(given), wanted)
    assert session.get_inputs()[0].type == "tensor(string)"


@pytest.mark.parametrize(
    ("given", "message"),
    [(["a", 1], "object of type int"), (["\ud800"], "surrogate"), (np.zeros(1), r"string\[n\]")],
)
def test_what_is_no_text_is_refused(given, message):
    session = open_session(parse("string[n] x", "out = Identity (x)"), "jit")
    with pytest.raises(braze.InvalidError, match=message):
        session.run(None, {"x": given})


@pytest.mark.parametrize(
    "node",
    [
        "constant(1) : string[]",
        'constant(bytes "0100000000000000") : string[]',
        "iota(axis = 0) : string[2]",
        "sizes(values = [1]) : string[1]",
        "bitcast(%x) : string[1]",
        "cast(%x) : string[1]",
        'string_constant(value = "ab", lengths = [3, -1]) : string[2]',
    ],
)
def test_no_graph_makes_a_text_of_bits(node):
    with pytest.raises(braze.InvalidError):
        open_session(f"bir 1 graph(%x: i64[1]) {{ %y = {node} return %y }}".encode(), "jit")


@EACH_MODE
@pytest.mark.parametrize("delimiter", ["", ",", ", "])
@pytest.mark.parametrize("limit", [{}, {"maxsplit": 0}, {"maxsplit": 2}], ids=str)
def test_split_as_python_does(delimiter, limit, mode):
    x = texts(" a,b,, c\td, e ", ",", "", "  ", "one")
    parts, counts = run(mode, "StringSplit", x, ["out", "out_n"], delimiter=delimiter, **limit)
    wanted = [text.split(delimiter or None, **limit) for text in x]
    assert counts.tolist() == [len(row) for row in wanted]
    assert parts.tolist() == [row + [""] * (max(counts) - len(row)) for row in wanted]


@EACH_MODE
def test_normalizer_knows_unicode(mode):
    x = texts(["École", "ПРИВЕТ", "The", "\udcffa"])
    (words,) = run(mode, "StringNormalizer", x, case_change_action="UPPER", stopwords=["привет"])
    assert words.tolist() == [["ÉCOLE", "THE", "\udcffA"]]
    (words,) = run(mode, "StringNormalizer", x[0, 2:3], stopwords=["the"])
    assert words.tolist() == [""]


@EACH_MODE
def test_patterns(mode):
    x = texts("αβ12", "ab12", "αβ", "α" * 1_000_000 + "1")  # noqa: RUF001
    (matches,) = run(mode, "RegexFullMatch", x, pattern=r"(\p{Greek}+)+\d+")
    assert matches.tolist() == [True, False, False, True]
    with pytest.raises(braze.InvalidError, match=r"node 'out'.*not a regular expression"):
        run(mode, "RegexFullMatch", x, pattern=r"(a)\1")


@EACH_MODE
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64, np.uint64])
def test_numbers_come_back_from_texts(dtype, mode):
    x = np.frombuffer(np.random.default_rng(0).bytes(8000), dtype)
    (spelled,) = run(mode, "Cast", x, to=STRING)
    np.testing.assert_array_equal(spelled.astype(str).astype(dtype), x)
    to = helper.np_dtype_to_tensor_dtype(x.dtype)
    np.testing.assert_array_equal(run(mode, "Cast", spelled, to=to)[0], x)


@EACH_MODE
def test_spellings_of_numbers(mode):
    x = texts("+INF", "-inf", "NaN", "1E8", " 100.5 ", "1e999", "-1e-999")
    wanted = np.array([np.inf, -np.inf, np.nan, 1e8, 100.5, np.inf, 0], np.float32)
    np.testing.assert_array_equal(run(mode, "Cast", x, to=onnx.TensorProto.FLOAT)[0], wanted)
    assert run(mode, "Cast", x[3:5], to=onnx.TensorProto.INT32)[0].tolist() == [10**8, 100]
    assert_like_peer(mode, "Cast", [np.float32([1, 0.1, np.nan, np.inf, -np.inf])], to=STRING)
    with pytest.raises(braze.InvalidError, match='"12 monkeys" is not a number'):
        run(mode, "Cast", texts("12 monkeys"), to=onnx.TensorProto.FLOAT)


@EACH_MODE
@pytest.mark.parametrize("weighting", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (1, 3, 2), (2, 2, 1000)])
@pytest.mark.parametrize("spelled", [False, True])
def test_ngrams(spelled, shortest, longest, skips, weighting, mode):
    random = np.random.default_rng(0)
    spell = (lambda x: np.array(x).astype(str).astype(object)) if spelled else np.array
    pool = spell([0, 2, *(1, 1), *(0, 2), *(2, 0), *(1, 1, 1), *(3, 0, 2)]).tolist()
    assert_like_peer(
        mode,
        "TfIdfVectorizer",
        [spell(random.integers(0, 5, shape)) for shape in [(3, 90), (1, 1), (2, 0), (4, 3)]],
        mode=weighting,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        ngram_counts=[0, 2, 8],
        ngram_indexes=[3, 0, 1, 6, 4, 5, 2],
        weights=random.random(7).tolist(),
        **{"pool_strings" if spelled else "pool_int64s": pool},
    )


@EACH_MODE
@pytest.mark.parametrize(
    ("x", "table"),
    [
        (texts("b", "", "?", "a"), {"keys_strings": ["a", "b", ""], "values_int64s": [5, 6, 7]}),
        (np.arange(-3, 200), {"keys_int64s": range(150, -2, -3), "values_floats": [0.5] * 51}),
        (
            np.float32([np.nan, -0.0, -2, 1, 3]),
            {"keys_floats": [0.0, np.nan, -2.0, 3.0], "values_strings": list("abcd")},
        ),
    ],
)
def test_labels(x, table, mode):
    assert_like_peer(mode, "LabelEncoder", [x, x[:0]], **ML, **table)


@EACH_MODE
def test_the_last_of_equal_keys_counts(mode):
    table = {"keys_strings": ["a", "b", "a"], "values_int64s": [1, 2, 3]}
    assert run(mode, "LabelEncoder", texts("a", "b"), **ML, **table)[0].tolist() == [3, 2]


def random_forest(trees=5, depth=3):
    """Whole trees, each with its nodes in the order of a heap."""
    random = np.random.default_rng(0)
    inner = 2**depth - 1
    count, leaves = trees * inner, trees * (inner + 1)
    tree, place = np.divmod(np.arange(count), inner)
    modes = random.integers(0, 7, count, np.uint8)
    sets = [[*random.choice(4, 2, replace=False), np.nan] for _ in range(np.sum(modes == 6))]
    forest = {
        "tree_roots": np.arange(trees) * inner,
        "nodes_featureids": random.integers(0, 4, count),
        "nodes_missing_value_tracks_true": random.integers(0, 2, count),
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(random.integers(0, 4, count).astype(np.float32)),
        "membership_values": numpy_helper.from_array(np.float32(sets).ravel()),
        "leaf_targetids": random.integers(0, 3, leaves),
        "leaf_weights": numpy_helper.from_array(random.normal(size=leaves).astype(np.float32)),
        "n_targets": 3,
    }
    for side, child in (("true", 2 * place + 1), ("false", 2 * place + 2)):
        is_leaf = child >= inner
        forest[f"nodes_{side}leafs"] = is_leaf.astype(int)
        forest[f"nodes_{side}nodeids"] = tree * (inner + is_leaf) + child - inner * is_leaf
    return forest


@EACH_MODE
@pytest.mark.parametrize(("aggregate", "transform"), [(0, 0), (1, 0), (2, 0), (3, 0), (1, 3)])
def test_trees(aggregate, transform, mode):
    x = np.random.default_rng(1).choice(np.float32([0, 1, 2, 3, 1.5, np.nan]), (200, 4))
    settings = {"aggregate_function": aggregate, "post_transform": transform}
    assert_like_peer(mode, "TreeEnsemble", [x, x[:1]], **ML, **random_forest(), **settings)


@EACH_MODE
def test_transforms_of_scores(mode):
    """ONNX Runtime has the numbers of these two the other way round."""
    x = np.random.default_rng(1).normal(1.5, 2, (50, 4)).astype(np.float32)
    scores, softmax, logistic = (
        run(mode, "TreeEnsemble", x, **ML, **random_forest(), post_transform=number)[0]
        for number in range(3)
    )
    powers = np.exp(scores)
    wanted = [powers / powers.sum(1, keepdims=True), powers / (1 + powers)]
    assert_same_outputs([softmax, logistic], wanted)


def test_a_tree_with_a_cycle_is_refused():
    forest = random_forest()
    forest["nodes_truenodeids"][1] = 0
    with pytest.raises(braze.InvalidError, match="cycle"):
        run("jit", "TreeEnsemble", np.zeros((1, 4), np.float32), **ML, **forest)
