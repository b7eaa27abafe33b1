"""Outputs that feed the next call's inputs, inside the session."""

import copy
import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import braze
from onnx_support import open_peer, parse

RANDOM = np.random.default_rng(0)
WAYS = {
    "jit": {"fallback": False},
    "interpret": {"mode": "interpret"},
    "tiered": {"mode": "tiered"},
    "a kernel fails": {"inject_fault": "compile:1"},
    "limited memory": {"fallback": False, "memory_limit": 1 << 20},
}
EACH_WAY = pytest.mark.parametrize("way", WAYS)
pytestmark = pytest.mark.filterwarnings("ignore::braze.BrazeWarning")


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def opened(model, way="jit", **options):
    return braze.Session(model.SerializeToString(), **WAYS[way] | options)


def growing(axis=1):
    """`pick` fails a call after the rows were written, if it is out of range."""
    old, new = (", ".join(size if i == axis else "b3c"[i] for i in range(3)) for size in "ps")
    return parse(
        f"float[{old}] past, float[{new}] x, int64 pick",
        f"""rows = Tanh(x)
            out_present = Concat<axis = {axis}>(past, rows)
            flat = Flatten<axis = 0>(out_present)
            picked = Gather<axis = 1>(flat, pick)
            old = ReduceSum<keepdims = 0>(past)
            all = ReduceSum<keepdims = 0>(out_present)
            out_sums = Sum(old, all, picked)""",
    )


CARRIED = {"out_present": "past"}


def feed_of(length, axis=1, pick=0):
    return {
        "x": normal(*(length if i == axis else (2, 3, 5)[i] for i in range(3))),
        "pick": np.array(pick),
    }


@EACH_WAY
@pytest.mark.parametrize("axis", range(3))
def test_an_output_that_appends_grows_on_any_axis(way, axis):
    session, peer = opened(growing(axis), way), open_peer(growing(axis))
    state = session.new_state(CARRIED)
    past = feed_of(0, axis)["x"]
    for length in (3, 1, 0, 1, 40, 1, 300):
        feed = feed_of(length, axis, -1)
        present, sums = peer.run(None, feed | {"past": past})
        plain = session.run(None, feed | {"past": past})
        np.testing.assert_allclose(plain[0], present, atol=1e-6, strict=True)
        assert not np.shares_memory(plain[0], past)
        [got] = session.run(None, feed, state=state)
        np.testing.assert_allclose(got, sums, 1e-4, 1e-3)
        past = present
        np.testing.assert_allclose(state.values()["past"], past, atol=1e-6, strict=True)
    assert session.report()["compilations"] <= 1


def resident_bytes():
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_a_step_needs_no_second_copy_of_the_cache():
    cache = normal(2, 100_000, 5)
    # Room to double takes two of these three.
    session = opened(growing(), memory_limit=int(2.9 * cache.nbytes))
    state = session.new_state(CARRIED)
    session.run(None, feed_of(1) | {"past": cache}, state=state)
    for _ in range(5):
        session.run(None, feed_of(1), state=state)
    with pytest.raises(braze.MemoryLimitError):
        state.values()


def test_the_room_of_a_state_takes_no_memory():
    session = opened(growing())
    before = resident_bytes()
    states = [session.new_state(CARRIED) for _ in range(100)]
    for state in states:
        session.run(None, feed_of(3), state=state)
    assert resident_bytes() - before < 20 << 20


@EACH_WAY
def test_a_call_that_fails_changes_nothing(way):
    session = opened(growing(), way)
    state = session.new_state(CARRIED)
    session.run(None, feed_of(4), state=state)
    before = state.values()["past"]
    for feed, options in [
        (feed_of(2, pick=10**6), {}),
        (feed_of(2, pick=10**6) | {"past": normal(2, 9, 5)}, {}),
        (feed_of(2) | {"x": normal(3, 2, 5)}, {}),
        (feed_of(2), {"timeout": 0}),
    ]:
        with pytest.raises(braze.BrazeError):
            session.run(None, feed, state=state, **options)
        np.testing.assert_array_equal(state.values()["past"], before, strict=True)
    session.run(None, feed_of(1), state=state)
    np.testing.assert_array_equal(state.values()["past"][:, :4], before, strict=True)


def fixed_cache():
    return parse(
        "float[b, 2, 6, 4] past, float[b, 2, s, 4] x, int64[b] at, int64 pick",
        """out_present = TensorScatter(past, x, at)
           out_row = Gather<axis = 2>(out_present, pick)""",
        opset=24,
    )


@EACH_WAY
def test_rows_that_a_failed_call_wrote_over_come_back(way):
    session = opened(fixed_cache(), way)
    state = session.new_state(CARRIED)
    wanted = np.zeros((3, 2, 6, 4), np.float32)
    for at, pick in [
        ([0, 1, 4], 1),
        ([1, 0, 3], 6),
        ([2, 2, 0], 2),
        ([0, 0, 5], 0),
        ([-1, 0, 0], 0),
    ]:
        feed = {"x": normal(3, 2, 2, 4), "at": np.array(at), "pick": np.array(pick)}
        if pick < 6 and 0 <= min(at) <= max(at) <= 4:
            for item, start in enumerate(at):
                wanted[item, :, start : start + 2] = feed["x"][item]
            np.testing.assert_array_equal(
                session.run(None, feed, state=state)[0], wanted[:, :, pick]
            )
        else:
            with pytest.raises(braze.InvalidError, match="out of range"):
                session.run(None, feed, state=state)
        np.testing.assert_array_equal(state.values()["past"], wanted)


def test_a_copy_goes_its_own_way():
    session = opened(growing())
    state = session.new_state(CARRIED)
    prefix = feed_of(3)
    session.run(None, prefix, state=state)
    beams = [state, state.copy(), copy.deepcopy(state)]
    feeds = [feed_of(2) for _ in beams]
    for beam, feed in zip(beams, feeds, strict=True):
        session.run(None, feed, state=beam)
    for beam, feed in zip(beams, feeds, strict=True):
        wanted = np.tanh(np.concatenate([prefix["x"], feed["x"]], 1))
        np.testing.assert_allclose(beam.values(["past"])["past"], wanted, atol=1e-6)


@EACH_WAY
def test_the_state_shares_no_memory_with_the_caller(way):
    session = opened(growing(), way)
    state = session.new_state(CARRIED)
    given = normal(2, 4, 5)
    wanted = given.copy()
    _, present, _ = session.run(
        ["out_sums", "out_present", "rows"], feed_of(0) | {"past": given}, state=state
    )
    np.testing.assert_array_equal(present, wanted)
    for array in (given, present, state.values()["past"]):
        array[:] = 0
    np.testing.assert_array_equal(session.run(["out_present"], feed_of(0), state=state)[0], wanted)


def test_many_threads_serve_many_states_and_take_turns_on_one():
    session = opened(growing())
    shared = session.new_state(CARRIED)

    def stream(number):
        own = session.new_state(CARRIED)
        feed = {"x": np.full((2, 1, 5), number / 10, np.float32), "pick": np.array(0)}
        for _ in range(50):
            session.run(None, feed, state=own)
            session.run(None, feed, state=shared)
        return own.values()["past"]

    with ThreadPoolExecutor(4) as pool:
        for number, past in enumerate(pool.map(stream, range(4))):
            np.testing.assert_allclose(past, np.full((2, 50, 5), np.tanh(number / 10)), atol=1e-6)
    assert np.unique(shared.values()["past"], return_counts=True)[1].tolist() == [500] * 4


@EACH_WAY
def test_a_recurrence_streams_from_zeros(way):
    model = parse(
        "float[s, b, 3] x, float[1, 12, 3] w, float[1, 12, 4] r, float[1, b, 4] h, float[2] kept",
        """out_y, out_h = GRU<hidden_size = 4>(x, w, r, "", "", h)
           out_kept = Identity(kept)""",
    )
    x, weights = normal(9, 2, 3), {"w": normal(1, 12, 3), "r": normal(1, 12, 4)}
    kept = {"kept": normal(2)}
    wanted, _, _ = open_peer(model).run(
        None, weights | kept | {"x": x, "h": np.zeros((1, 2, 4), np.float32)}
    )
    session = opened(model, way)
    state = session.new_state({"out_h": "h", "out_kept": "kept"})
    pieces = [
        session.run(None, weights | {"x": piece} | (kept if i == 0 else {}), state=state)[0]
        for i, piece in enumerate(np.split(x, [4, 5]))
    ]
    np.testing.assert_allclose(np.concatenate(pieces), wanted, atol=1e-5)
    np.testing.assert_array_equal(state.values()["kept"], kept["kept"])


def test_a_state_may_carry_only_some_caches_or_cross_them():
    model = parse(
        "float[2, p] a, float[2, p] b, float[2, s] x",
        """y = Neg(x)
           out_a = Concat<axis = 1>(a, x)
           out_b = Concat<axis = 1>(b, y)""",
    )
    session = opened(model)
    one, crossed = (
        session.new_state({"out_a": "a"}),
        session.new_state({"out_a": "b", "out_b": "a"}),
    )
    x = np.ones((2, 1), np.float32)
    for length in range(3):
        given = normal(2, length)
        [b] = session.run(None, {"x": x, "b": given, **({} if length else {"a": given})}, state=one)
        np.testing.assert_array_equal(b, np.hstack([given, -x]))
        assert session.run(None, {"x": x}, state=crossed) == []
    assert one.values()["a"].tolist() == [[1, 1, 1]] * 2
    assert crossed.values()["a"].tolist() == [[-1, 1, -1]] * 2


def test_an_artifact_serves_a_state_without_compiling(tmp_path):
    braze.compile(growing().SerializeToString(), tmp_path / "model.brz")
    session = braze.Session(tmp_path / "model.brz", fallback=False)
    state = session.new_state(CARRIED)
    feeds = [feed_of(2), feed_of(3)]
    for feed in feeds:
        session.run(None, feed, state=state)
    wanted = np.tanh(np.concatenate([feed["x"] for feed in feeds], 1))
    np.testing.assert_allclose(state.values()["past"], wanted, atol=1e-6)
    assert session.report()["compilations"] == 0


def test_a_state_outlives_its_session():
    session = opened(growing())
    state = session.new_state(CARRIED)
    session.run(None, feed_of(2), state=state)
    gone = weakref.ref(session)
    del session
    gc.collect()
    assert gone() is None
    assert state.copy().values()["past"].shape == (2, 2, 5)


@pytest.mark.parametrize(
    ("carried", "message"),
    [
        ({"out_presnt": "past"}, "no output 'out_presnt'.*out_present"),
        ({"out_present": "pas"}, "past"),
        ({"out_present": "past", "out_sums": "past"}, "both"),
    ],
)
def test_what_cannot_be_carried_is_refused(carried, message):
    with pytest.raises(braze.InvalidError, match=re.compile(message, re.DOTALL)):
        opened(growing()).new_state(carried)


def test_a_state_is_refused_by_another_session_and_by_an_input_of_another_type():
    model = growing()
    state = opened(model).new_state(CARRIED)
    with pytest.raises(braze.InvalidError, match="not one of this session's"):
        opened(model).run(None, feed_of(1), state=state)
    with pytest.raises(braze.InvalidError, match="no value for the input 'past'"):
        state.values(["past"])
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("out_present", TensorProto.FLOAT, None)
    )
    with pytest.raises(braze.InvalidError, match="cannot feed input 'pick'"):
        opened(model).new_state({"out_present": "pick"})


def grouped_attention(**attributes):
    ports = {"qkv": ["b", "s", 160], "keys": ["b", 2, "p", 16], "values": ["b", 2, "p", 16]}
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in ports.items()
    ]
    inputs += [
        helper.make_tensor_value_info("last", TensorProto.INT32, ["b"]),
        helper.make_tensor_value_info("total", TensorProto.INT32, []),
    ]
    names = ["y", "next_keys", "next_values"]
    node = helper.make_node(
        "GroupQueryAttention",
        ["qkv", "", "", "keys", "values", "last", "total"],
        names,
        domain="com.microsoft",
        num_heads=6,
        kv_num_heads=2,
        **attributes,
    )
    graph = helper.make_graph(
        [node], "m", inputs, [helper.make_empty_tensor_value_info(name) for name in names]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("com.microsoft", 1)])


def attended(qkv, window):
    """The causal attention of one whole sequence, in f64."""
    queries, keys, values = np.split(qkv.astype(float).reshape(-1, 10, 16).swapaxes(0, 1), [6, 8])
    scores = queries @ keys.repeat(3, 0).swapaxes(1, 2) / 4
    distance = np.subtract.outer(*[np.arange(len(qkv))] * 2)
    weights = np.exp(scores) * ((distance >= 0) & (distance < window))
    mixed = weights / weights.sum(-1, keepdims=True) @ values.repeat(3, 0)
    return mixed.swapaxes(0, 1).reshape(len(qkv), -1)


@pytest.mark.parametrize(
    ("window", "drops", "capacity", "rows"),
    [
        (-1, 0, 0, 617),
        (-1, 0, 700, 700),
        (70, 0, 0, 617),
        (70, 0, 700, 700),
        (70, 1, 0, 70),
        (70, 1, 75, 75),
    ],
)
def test_a_padded_batch_decodes_as_each_sequence_alone(window, drops, capacity, rows):
    session = opened(grouped_attention(local_window_size=window, sliding_window_cache=drops))
    state = session.new_state({"next_keys": "keys", "next_values": "values"})
    lengths, steps = np.array([600, 3, 257]), [1, 1, 2, 1, 12]
    whole = normal(3, 600 + sum(steps), 160)
    wanted = [attended(one, window % 1000) for one in whole]
    # What a cache of fixed capacity holds beyond an item's end must not matter.
    first = dict.fromkeys(["keys", "values"], np.full((3, 2, capacity, 16), np.nan, np.float32))

    def run(qkv, ends, **caches):
        sizes = {"last": (ends - 1).astype(np.int32), "total": np.array(ends.max(), np.int32)}
        return session.run(None, {"qkv": qkv} | sizes | caches, state=state)[0]

    prompt = np.where(np.arange(600)[:, None] < lengths[:, None, None], whole[:, :600], np.nan)
    for got, want, length in zip(run(prompt, lengths, **first), wanted, lengths, strict=True):
        np.testing.assert_allclose(got[:length], want[:length], atol=2e-5)
    for count in steps:
        new = (np.arange(3)[:, None], lengths[:, None] + np.arange(count))
        lengths = lengths + count
        np.testing.assert_allclose(run(whole[new], lengths), np.stack(wanted)[new], atol=2e-5)
    assert state.values()["keys"].shape[2] == rows


def test_a_cache_of_one_window_is_laid_out_as_by_onnx_runtime():
    model = grouped_attention(local_window_size=4, sliding_window_cache=1)
    model.ir_version = 10
    session, peer = opened(model), open_peer(model)
    caches = dict.fromkeys(["keys", "values"], np.zeros((1, 2, 6, 16), np.float32))
    total = 0
    for count in (3, 1, 1, 1, 1, 1, 9, 1, 2):
        total += count
        sizes = {"last": np.int32([total - 1]), "total": np.array(total, np.int32)}
        feed = {"qkv": normal(1, count, 160)} | sizes | caches
        got, wanted = session.run(None, feed), peer.run(None, feed)
        np.testing.assert_allclose(got[0], wanted[0], atol=1e-5)
        resident = total if total <= 6 else total - 3 * -((6 - total) // 3)
        np.testing.assert_array_equal(got[1][:, :, :resident], wanted[1][:, :, :resident])
        caches = dict(zip(caches, got[1:], strict=True))


@pytest.mark.parametrize("smooth", [0, 1])
def test_a_long_prompt_stores_no_scores(smooth):
    length = 2000
    session = opened(grouped_attention(smooth_softmax=smooth), memory_limit=4 * length**2)
    state = session.new_state({"next_keys": "keys", "next_values": "values"})
    qkv = np.zeros((1, length, 160), np.float32)
    qkv[..., 128:] = 1
    sizes = {"last": np.int32([length - 1]), "total": np.array(length, np.int32)}
    [y] = session.run(None, {"qkv": qkv} | sizes, state=state)
    seen = np.arange(1, length + 1)
    np.testing.assert_allclose(y[0, :, 7], seen / (seen + smooth), 1e-5)
