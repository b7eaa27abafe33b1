"""`braze.compile_keras`: Keras's own histories, and variables that are always current."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import callbacks, layers
from reference import floats

import braze
from bench import gradients
from bench.models import training
from bench.models.training import batches
from braze._tensorflow.keras_watchers import may_look_between_steps

# For each, its examples and its sizes. Seven examples end in a batch of one.
PROGRAMS = {
    "images.u_net_1d": (batches.signals(10, 32), {"size": 32, "width": 4}),
    "images.deeplab": (batches.scenes(10, 32), {"size": 32, "width": 4}),
    "images.u_net_3d": (batches.volumes(10, 8), {"size": 8, "width": 4}),
    "detector.yolo": (batches.boxes(10, 64), {"size": 64, "width": 2}),
}


def on_braze(model, **options):
    braze.compile_keras(model, **{"fallback": False} | options)
    return model


def assert_same_histories(ours, theirs, rtol=1e-4):
    assert list(ours) == list(theirs)
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, rtol, atol=rtol, err_msg=name)


def assert_compiled(*functions):
    for function in functions:
        clusters = function.session.report()["clusters"]
        assert {each["reason"] for each in clusters} <= {None, "opaque op"}
        assert "compiled" in {each["ran"] for each in clusters}


def history_of(model, data, batch_size=3):
    x, y = data["x"], data["y"]
    # Adam would blow up the rounding errors in gradients that are nearly zero.
    model.optimizer.epsilon = 1e-3
    arguments = {"epochs": 2, "shuffle": False, "verbose": 0, "validation_data": (x[7:], y[7:])}
    return model.fit(x[:7], y[:7], batch_size, **arguments).history


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_founding_program_trains_as_in_keras(name):
    data, sizes = PROGRAMS[name]
    model = on_braze(training.model(name, **sizes))
    ours, theirs = history_of(model, data), history_of(training.model(name, **sizes), data)
    assert theirs["loss"][1] < theirs["loss"][0]
    # Rounding may put an activation on the other side of its kink.
    assert_same_histories(ours, theirs, rtol=1e-2)
    assert_compiled(model.train_function, model.test_function)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_first_gradients_are_as_near_to_float64_as_tensorflows(name):
    data, sizes = PROGRAMS[name]
    with gradients.smoothed():
        theirs, ours = gradients.errors(name, data, **sizes)[0]
    assert ours <= 2 * theirs < 1e-3


X, Y = floats(21, 300), floats(21, 2)


def dense(optimizer="adam", **options):
    """Its first kernel is large enough to be updated in place."""
    keras.utils.set_random_seed(0)
    hidden = [layers.Dense(256, "tanh"), layers.BatchNormalization(), layers.Dropout(0.2, seed=1)]
    model = keras.Sequential([keras.Input((300,)), *hidden, layers.Dense(2)])
    model.compile(optimizer, "mse", metrics=["mae"], **options)
    return model


def assert_behaves_as_keras(script, make=dense):
    """`script` takes a model and gives what it saw."""
    model, reference = on_braze(make()), make()
    seen, wanted = ([script(each), each.get_weights()] for each in (model, reference))
    tf.nest.assert_same_structure(seen, wanted)
    for ours, theirs in zip(tf.nest.flatten(seen), tf.nest.flatten(wanted), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-4)
    return model


def fit(model, *callbacks, x=X, y=Y, **options):
    options = {"batch_size": 8, "epochs": 3, "shuffle": False, "verbose": 0} | options
    return model.fit(x, y, callbacks=list(callbacks), **options).history


def sgd(**options):
    return dense(keras.optimizers.SGD(0.01, momentum=0.9), **options)


@pytest.mark.parametrize("steps", [1, 2])
def test_fit_evaluate_and_predict(steps):
    def script(model):
        history = fit(model, validation_split=0.2, sample_weight=np.abs(Y[:, 0]))
        return history, model.evaluate(X, Y, 4, verbose=0), model.predict(X, 4, verbose=0)

    model = assert_behaves_as_keras(script, lambda: sgd(steps_per_execution=steps))
    assert_compiled(model.train_function, model.test_function, model.predict_function)


def test_single_batches_and_a_new_compile():
    def script(model):
        seen = [model.train_on_batch(X[:n], Y[:n]) for n in (4, 4, 9)]
        model.layers[0].trainable = False
        model.compile("sgd", "mae")
        return (
            seen,
            model.train_on_batch(X, Y),
            model.test_on_batch(X, Y),
            model.predict_on_batch(X),
        )

    assert_compiled(assert_behaves_as_keras(script, sgd).train_function)


def test_the_callbacks_of_epochs(tmp_path, capsys):
    def script(model):
        path = tmp_path / f"{id(model)}.keras"
        history = fit(
            model,
            callbacks.LearningRateScheduler(lambda epoch: 0.02 / (1 + epoch)),
            callbacks.ModelCheckpoint(path, save_best_only=True),
            callbacks.EarlyStopping(patience=1, restore_best_weights=True),
            callbacks.LambdaCallback(
                on_epoch_end=lambda *_: seen.append(model.predict(X, verbose=0))
            ),
            validation_data=(X[:5], -Y[:5]),
            epochs=5,
            verbose=1,
        )
        assert "val_mae" in capsys.readouterr().out
        return history, [seen.pop() for _ in seen[:]], keras.saving.load_model(path).get_weights()

    seen = []
    assert_behaves_as_keras(script, sgd)


@pytest.mark.parametrize("hook", ["on_train_batch_begin", "on_train_batch_end", "on_epoch_end"])
def test_a_callback_reads_keeps_and_assigns_variables(hook):
    def script(model):
        kernel, kept = model.layers[0].kernel, []

        def look(number, logs):
            kept.append(kernel.value.read_value())
            if number == 1:
                kernel.value.scatter_add(tf.IndexedSlices(tf.ones([1, 256]), [7]))
                model.layers[0].bias.assign_add(tf.ones(256))
                model.optimizer.learning_rate = 0.005

        return fit(model, callbacks.LambdaCallback(**{hook: look})), kept

    assert_behaves_as_keras(script, sgd)


def test_a_generator_feeds_steps():
    def script(model):
        seen = []

        def examples():
            for _ in range(4):
                seen.append(int(model.optimizer.iterations))
                yield X, Y

        for batch in examples():
            model.train_on_batch(*batch)
        return list(seen), fit(model, x=examples(), y=None, epochs=1, batch_size=None)

    assert_behaves_as_keras(script, sgd)


def test_a_callback_makes_single_steps():
    def script(model):
        seen = []

        def look(epoch, logs):
            weights = model.get_weights()
            seen.extend([model.test_on_batch(X, -Y), model.train_on_batch(X, Y * 9)])
            seen.append(model.predict_on_batch(X))
            model.set_weights(weights)
            seen.extend([model.predict_on_batch(X), model.test_on_batch(X, Y)])

        return fit(model, callbacks.LambdaCallback(on_epoch_end=look)), seen

    assert_behaves_as_keras(script, sgd)


def test_what_another_thread_reads_keeps_its_value():
    model, kept = on_braze(sgd()), []

    def examples():
        for _ in range(20):
            tensor = model.layers[0].kernel.value.read_value()
            kept.append((tensor, tensor.numpy()))
            yield X, Y

    signature = (tf.TensorSpec(X.shape), tf.TensorSpec(Y.shape))
    data = tf.data.Dataset.from_generator(examples, output_signature=signature).prefetch(2)
    fit(model, x=data, y=None, batch_size=None, epochs=1)
    assert all(np.array_equal(*pair) for pair in kept)
    assert not np.array_equal(kept[0][1], kept[-1][1])


def test_a_data_set_inside_another_may_read_variables():
    step = tf.Variable(0)
    inner = tf.data.Dataset.range(3).map(lambda _: step.read_value())
    outer = tf.data.Dataset.range(1).flat_map(lambda _: inner)
    assert may_look_between_steps("train", outer, None)
    assert not may_look_between_steps("train", tf.data.Dataset.range(3).map(tf.abs), None)


def test_kinds_of_batches_take_turns_without_compiling():
    def script(model):
        weights = [None, np.abs(Y[:, 0])] * 2
        seen = []
        for each in weights:
            seen.append(model.train_on_batch(X, Y, each))
            sessions.append(getattr(model.train_function, "session", None))
        return seen

    sessions = []
    assert_behaves_as_keras(script, sgd)
    assert sessions[:2] == sessions[2:4] != sessions[1:3]


class Collected(keras.Metric):
    """The largest of all predictions, which it keeps."""

    def __init__(self):
        super().__init__(name="largest")
        self.all = tf.Variable(tf.zeros([0]), shape=[None])

    def update_state(self, y, guess, sample_weight=None):
        self.all.assign(tf.concat([self.all, guess[:, 0]], 0))

    def result(self):
        return tf.reduce_max(self.all)

    def reset_state(self):
        self.all.assign(tf.zeros([0]))


def test_a_variable_may_grow():
    def make():
        model = sgd()
        model.compile("sgd", "mse", metrics=[Collected()])
        return model

    assert_behaves_as_keras(fit, make)


@pytest.mark.filterwarnings("ignore::braze.BrazeWarning")
def test_python_code_in_a_step_uses_the_model():
    def with_metric(action):
        model = sgd()

        def metric(y, guess):
            return tf.reshape(tf.py_function(lambda: action(model), [], tf.float32), [])

        model.compile("sgd", "mse", metrics=[metric])
        return on_braze(model, fallback=True)

    model = with_metric(lambda model: model.predict_on_batch(X).sum())
    before = model.predict_on_batch(X).sum()
    assert model.train_on_batch(X, Y)[1] == pytest.approx(before)
    model = with_metric(lambda model: model.layers[0].bias.assign_add(tf.ones(256))[0])
    with pytest.raises(braze.UnsupportedError, match=r"have changed '.*bias"):
        model.train_on_batch(X, Y)


def embedding():
    keras.utils.set_random_seed(0)
    words = layers.StringLookup(vocabulary=list("abcdef"))
    hidden = [words, layers.Embedding(3000, 32), layers.Flatten(), layers.Dense(1)]
    model = keras.Sequential([keras.Input((2,), dtype="string"), *hidden])
    model.compile("sgd", "mse")
    return model


def test_a_dataset_of_texts_trains_a_table():
    words = tf.constant([list(pair) for pair in ("ab", "cz", "fa", "dd", "eb")])
    data = tf.data.Dataset.from_tensor_slices((words, Y[:5, :1])).batch(2).filter(lambda *_: True)

    def script(model):
        first = fit(model, x=data, y=None, batch_size=None)
        return first, model(words), fit(model, x=data, y=None, batch_size=None)

    assert_behaves_as_keras(script, embedding)


def test_a_step_that_fails_leaves_the_values_of_the_one_before():
    def make():
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((1,), dtype="int32"), layers.Embedding(3000, 32)])
        model.compile("sgd", "mse")
        return model

    ids, y = np.int32([[1], [2], [3000]]), floats(3, 1, 32)
    model, reference = on_braze(make()), make()
    with pytest.raises(braze.InvalidError, match="3000"):
        fit(model, x=ids, y=y, batch_size=1)
    fit(reference, x=ids[:2], y=y[:2], batch_size=1, epochs=1)
    assert int(model.optimizer.iterations) == 2
    np.testing.assert_allclose(model.get_weights()[0], reference.get_weights()[0], atol=1e-6)


def test_a_metric_in_python_runs_in_tensorflow():
    def make():
        def median(y, guess):
            return tf.numpy_function(lambda gap: np.median(gap), [y - guess], tf.float32)

        model = sgd()
        model.compile("sgd", "mse", metrics=[lambda *pair: tf.reshape(median(*pair), [])])
        return model

    with pytest.raises(braze.UnsupportedError, match="PyFunc"):
        fit(on_braze(make()))
    with pytest.warns(braze.BrazeWarning, match="PyFunc"):
        assert_same_histories(fit(on_braze(make(), fallback=True)), fit(make()))


def test_what_is_no_model_or_option_is_refused():
    with pytest.raises(TypeError, match="not Dense"):
        braze.compile_keras(layers.Dense(1))
    with pytest.raises(TypeError, match="thread"):
        braze.compile_keras(dense(), thread=1)


def test_variables_are_written_back_by_identity():
    models = [
        keras.Sequential([keras.Input((3,)), layers.Dense(1, name="head")], name="net")
        for _ in "ab"
    ]
    kernels = [model.layers[0].kernel for model in models]
    start = [kernel.numpy() for kernel in kernels]

    def step():
        kernels[1].assign_add(tf.ones([3, 1]))
        kernels[0].assign(kernels[0] * 2)

    session = braze.from_tensorflow(step, fallback=False)
    session.run(None, {})
    np.testing.assert_array_equal([kernel.numpy() for kernel in kernels], start)
    session.write_back()
    np.testing.assert_array_equal([k.numpy() for k in kernels], [start[0] * 2, start[1] + 1])


def test_what_a_session_only_reads_is_not_written_back():
    a, b = tf.Variable(1.0, name="a"), tf.Variable(10.0, name="b")
    sessions = [
        braze.from_tensorflow(step) for step in (lambda: a.assign_add(b), lambda: b.assign_add(a))
    ]
    for session in sessions:
        session.run(None, {})
    for session in sessions:
        session.write_back()
    assert [a.numpy(), b.numpy()] == [11, 11]
    sessions[0].set_variables({"b": 5.0})
    a.assign(7.0)
    sessions[0].write_back()
    assert [a.numpy(), b.numpy()] == [7, 5]


def test_full_batches_keep_the_trace_that_knows_their_size():
    class Rows(keras.Model):
        def call(self, x):
            return x * (x.shape[0] or -1)

    model = on_braze(Rows())
    found = [model.predict_on_batch(np.ones((rows, 1)))[0, 0] for rows in (8, 3, 8, 5)]
    assert found == [8, -1, 8, -1]
