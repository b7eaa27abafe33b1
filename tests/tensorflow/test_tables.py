"""Lookup tables with their initializers and files, and the layers of Keras that prepare inputs."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import check_graph, new_graph, v1
from reference import as_braze_gives, floats, integers, tensors_in, texts

import braze
from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session
from shell_support import braze_command

raw = tf.raw_ops
lookup = tf.lookup
layers = keras.layers
COVERS = {
    *(
        "HashTable",
        "InitializeTable",
        "InitializeTableFromTextFile",
        "LookupTableFind",
        "LookupTableSize",
    ),
    *("HashTableV2", "InitializeTableV2", "InitializeTableFromTextFileV2", "MutableHashTableV2"),
    *("LookupTableExportV2", "LookupTableFindV2", "LookupTableImportV2", "LookupTableSizeV2"),
}
WORDS = ["the", "cat", "", "café", "the"]
FEEDS = [
    {
        "words:0": texts(["cat", "dog", ""], ["café", "the", "th"]),
        "ids:0": np.int64([4, -9, 0, 5, 2**40]),
    },
    {"words:0": texts(["a"])[:0], "ids:0": np.int64([])},
]


def placeholders():
    return v1.placeholder(tf.string, [None, None], "words"), v1.placeholder(tf.int64, [None], "ids")


def static_table(keys, values, default):
    return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(keys, values), default)


def test_tables_of_each_type():
    numbers = np.int64([4, -9, 2**40, 7, 4])
    with new_graph() as graph:
        words, ids = placeholders()
        indices = static_table(WORDS, numbers, -1)
        vocabulary = lookup.KeyValueTensorInitializer(WORDS[:4], tf.range(4, dtype=tf.int64))
        fetches = [
            indices.lookup(words),
            indices.size(),
            tf.sort(indices.export()[1]),
            tf.map_fn(indices.lookup, tf.reshape(words, [-1]), fn_output_signature=tf.int64),
            static_table(numbers, WORDS, "?").lookup(ids),
            static_table(WORDS, [word.upper() for word in WORDS], "").lookup(words),
            static_table(numbers, np.float32(numbers) / 8, np.nan).lookup(ids),
            static_table(np.int32([4, 5]), np.int32([1, 2]), 0).lookup(tf.cast(ids, tf.int32)),
            lookup.StaticVocabularyTable(vocabulary, 5).lookup(words),
        ]
        check_graph(graph, fetches, FEEDS, v1.tables_initializer())


def test_other_ways_to_fill_a_table():
    types = {"key_dtype": tf.string, "value_dtype": tf.int64}
    contents = {"keys": WORDS[:4], "values": np.int64([1, 2, 3, 4])}

    def fill(handle):
        raw.LookupTableImportV2(
            table_handle=handle, keys=contents["keys"], values=contents["values"]
        )

    with new_graph(frames=False) as graph:
        words, _ = placeholders()
        old, new = raw.HashTable(**types), raw.HashTableV2(**types, shared_name="shared")
        mutable, called = raw.MutableHashTableV2(**types), raw.HashTableV2(**types)
        initializers = [
            raw.InitializeTable(table_handle=old, **contents),
            raw.InitializeTableV2(table_handle=new, **contents),
        ]
        fill(mutable)
        initializers.append(graph.get_operations()[-1])
        tf.function(lambda handle: tf.function(fill)(handle))(called)
        initializers.append(graph.get_operations()[-1])
        query = {"keys": words, "default_value": np.int64(0)}
        find = tf.function(lambda handle: raw.LookupTableFindV2(table_handle=handle, **query))
        fetches = [
            raw.LookupTableFind(table_handle=old, **query),
            raw.LookupTableSize(table_handle=old),
            *map(find, (raw.HashTableV2(**types, shared_name="shared"), mutable, called)),
        ]
        check_graph(graph, fetches, FEEDS, initializers)


def file_model(folder, place="assets", lines="cat\t5\r\nthe\t-6\ncafé\t7", **options):
    """The graph names a file of the machine on which it was made."""
    (folder / place).mkdir(exist_ok=True)
    (folder / place / "vocabulary.txt").write_text(lines)
    name = "/elsewhere/vocabulary.txt"
    with new_graph() as graph:
        words, ids = placeholders()
        columns = lookup.TextFileInitializer(name, tf.string, 0, tf.int64, 1, **options)
        tf.identity(lookup.StaticHashTable(columns, 0).lookup(words), "numbers")
        old = raw.HashTable(key_dtype=tf.int64, value_dtype=tf.string)
        raw.InitializeTableFromTextFile(
            table_handle=old, filename=name, key_index=-1, value_index=-2, offset=4
        )
        raw.LookupTableFind(table_handle=old, keys=ids, default_value="", name="lines")
        v1.tables_initializer()
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


@EACH_MODE
@pytest.mark.parametrize("place", [".", "assets"])
def test_a_vocabulary_lies_beside_the_model(tmp_path, monkeypatch, mode, place):
    monkeypatch.chdir(tmp_path)
    session = open_session(file_model(tmp_path, place, vocab_size=2).name, mode)
    monkeypatch.chdir("/")
    assert [port.name for port in session.get_outputs()] == ["numbers", "lines"]
    assert session.run(["init_all_tables"], {}) == [None]
    numbers, lines = run_session(session, mode, FEEDS[0])
    assert numbers.tolist() == [[5, 0, 0], [0, -6, 0]]
    assert lines.tolist() == ["cat\t5", "", "", "the\t-6", ""]
    copy = pickle.loads(pickle.dumps(session))
    assert run_session(copy, mode, FEEDS[0])[0].tolist() == numbers.tolist()


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("asset 'vocabulary.txt' is missing", {"place": "other"}),
        ("line 2 is empty", {"lines": "a\t1\n\nb\t2\n"}),
        ("line 1 has no column 1", {"lines": "a\n"}),
        ('"x" is not a number', {"lines": "a\tx\n"}),
        ('the key "a" has two values', {"lines": "a\t1\na\t2\n"}),
        ("has 3 lines, but must have 4", {"vocab_size": 4}),
    ],
)
def test_a_bad_vocabulary_is_named(tmp_path, cause, options):
    with pytest.raises(braze.InvalidError, match=cause):
        open_session(file_model(tmp_path, **options), "interpret", fetches=["numbers"])


def test_no_file_outside_the_folder_is_read(tmp_path):
    (tmp_path / "model").mkdir()
    model = file_model(tmp_path / "model", "..")
    with pytest.raises(braze.InvalidError, match="load the model from its path"):
        open_session(model.read_bytes(), "interpret", fetches=["numbers"])
    model.with_name("vocabulary.txt").symlink_to(tmp_path / "vocabulary.txt")
    with pytest.raises(braze.InvalidError, match="outside the model's folder"):
        open_session(model, "interpret", fetches=["numbers"])


def without_initializer(_):
    return raw.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64, name="bare")


def changed(ids):
    table = lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    table.insert(ids, ids)
    return table.resource_handle


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (without_initializer, braze.InvalidError, "the table 'bare' has no initializer"),
        (changed, braze.UnsupportedError, "tables that the graph changes"),
        (
            lambda ids: static_table(ids, ids, 0).resource_handle,
            braze.UnsupportedError,
            "needs the input 'ids'",
        ),
        (lambda _: tf.Variable(0).handle, braze.UnsupportedError, "is no table"),
    ],
)
def test_a_table_without_known_contents_is_refused(make, error, cause):
    with new_graph() as graph:
        _, ids = placeholders()
        raw.LookupTableFindV2(table_handle=make(ids), keys=ids, default_value=np.int64(0), name="y")
    with pytest.raises(error, match=cause):
        open_session(graph.as_graph_def().SerializeToString(), "interpret").run(["y"], {"ids": [1]})


def test_a_large_vocabulary():
    vocabulary = [f"word{i * 7919 % 200_003}" for i in range(200_000)]
    with new_graph() as graph:
        words, _ = placeholders()
        numbers = tf.range(len(vocabulary), dtype=tf.int64)
        found = static_table(vocabulary, numbers, -1).lookup(words)
        fetches = [found, static_table(numbers, vocabulary, "?").lookup(found)]
        feed = {"words:0": texts([*vocabulary[::997], "word", vocabulary[-1]])}
        check_graph(graph, fetches, [feed], v1.tables_initializer())


def test_an_artifact_holds_the_table(tmp_path):
    model = file_model(tmp_path)
    braze_command("compile", model, "-o", tmp_path / "graph.brz")
    (tmp_path / "assets" / "vocabulary.txt").unlink()
    numbers, _ = braze.Session(tmp_path / "graph.brz", fallback=False).run(None, FEEDS[0])
    assert numbers.tolist() == [[5, 0, 0], [7, -6, 0]]


def captured_as_nodes(value, placeholder):
    """A constant, or a table with its initializer, under the placeholder's name."""
    name = placeholder.op.name
    if value.dtype != tf.resource:
        array = value.numpy()
        with new_graph() as graph:
            tf.constant(array, name=name)
        return graph.as_graph_def().node
    find = placeholder.consumers()[0]
    key, result = find.inputs[1].dtype, find.outputs[0].dtype
    exported = raw.LookupTableExportV2(table_handle=value, Tkeys=key, Tvalues=result)
    keys, values = (x.numpy() for x in exported)
    with new_graph() as graph:
        table = raw.HashTableV2(key_dtype=key, value_dtype=result, name=name)
        with tf.name_scope(f"{name}_initializer"):
            keys, values = tf.constant(keys, key), tf.constant(values, result)
            raw.LookupTableImportV2(table_handle=table, keys=keys, values=values)
    return graph.as_graph_def().node


def graph_with_tables(traced):
    graph = traced.graph.as_graph_def()
    for value, placeholder in traced.graph.captures:
        graph.node.remove(next(node for node in graph.node if node.name == placeholder.op.name))
        graph.node.extend(captured_as_nodes(value, placeholder))
    return graph.SerializeToString()


def encodings(layer, modes="int multi_hot count tf_idf", **options):
    def weights(mode):
        return {"idf_weights": [1.0, 2.5, 0.5]} if mode == "tf_idf" else {}

    return [layer(output_mode=mode, **options, **weights(mode)) for mode in modes.split()]


def vectorizers():
    known = {"vocabulary": ["the", "cat", "the cat"]}
    standards = ["lower", "strip_punctuation", None]
    return [
        *encodings(layers.TextVectorization, **known, ngrams=2),
        *(layers.TextVectorization(**known, standardize=each) for each in standards),
        layers.TextVectorization(vocabulary=list("téc"), split="character", ngrams=(1, 3)),
        layers.TextVectorization(**known, split=None),
        layers.TextVectorization(**known, output_sequence_length=3),
        layers.TextVectorization(**known, ragged=True),
        layers.TextVectorization(**known, output_mode="count", sparse=True),
    ]


def string_lookups():
    known = {"vocabulary": ["the", "cat", "café"]}
    return [
        *encodings(layers.StringLookup, **known, num_oov_indices=3, mask_token=""),
        layers.StringLookup(**known, output_mode="multi_hot", sparse=True),
        lambda x, layer=layers.StringLookup(**known, output_mode="one_hot"): layer(x[:, :1]),  # noqa: B008
        *encodings(layers.Hashing, "int multi_hot count", num_bins=5, mask_value=""),
        layers.Hashing(1000, salt=[3, 4]),
    ]


def integer_lookups():
    crossings = encodings(layers.HashedCrossing, "int one_hot", num_bins=7)
    return [
        *encodings(layers.IntegerLookup, vocabulary=[4, 1, 7], num_oov_indices=2),
        layers.StringLookup(vocabulary=["the", "cat"], invert=True),
        layers.Hashing(9),
        *encodings(layers.CategoryEncoding, "one_hot multi_hot count", num_tokens=9),
        *(lambda x, f=f: f((x[:, 0], tf.strings.as_string(x[:, 1]))) for f in crossings),
    ]


def discretizations():
    return encodings(layers.Discretization, "int one_hot multi_hot count", bin_boundaries=[-1, 0.5])


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (vectorizers, texts("The cat, the CAT!", "", "the cat", "été  cat.")),
        (string_lookups, FEEDS[0]["words:0"]),
        (integer_lookups, integers(5, 3, low=0, high=9, dtype=np.int64)),
        (discretizations, floats(4, 3)),
    ],
)
def test_the_layers_of_keras(make, x):
    each = make()
    spec = tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), "x")
    traced = tf.function(lambda x: tensors_in([f(x) for f in each])).get_concrete_function(spec)
    for mode in ("interpret", "jit"):
        session = open_session(
            graph_with_tables(traced), mode, fetches=[y.name for y in traced.outputs]
        )
        for feed in (x, x[2:3] if len(x) > 2 else x[:1]):
            wanted = [as_braze_gives(y.numpy()) for y in traced(tf.constant(feed))]
            assert_same_outputs(run_session(session, mode, {"x": feed}), wanted)
