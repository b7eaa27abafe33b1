"""The IR's ops on strings, as text. `make test-tensorflow` compares them with TensorFlow."""

from pathlib import Path

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, open_session, run_session
from shell_support import braze_command

FEED = {"x": np.array(["a b", "", "é"], object), "n": np.int64([2, 0, 1]), "yes": np.True_}
BYTES = "%b, %l = string_bytes(%x) : u8[total], i64[k]\n"
SUMMARY = '%s = string_format(%n, how = "edges", count = 1)\n'
FEATURES = '%y, %c = string_features(%x, names = "a", lengths = [1], kinds = [{}]) : i64[m], i64[k]'


def graph(body):
    return (
        f"bir 3\ngraph(%x: string[k], %n: i64[k], %yes: bool[]) {{\n{body}\nreturn %y\n}}".encode()
    )


RESULTS = {
    BYTES + "%y = string_from_bytes(%b, %n, %n)": ["b\udcc3", "", " "],
    '%y = string_map(%x, how = "upper")': ["A B", "", "É"],
    r'%y = string_replace(%x, pattern = "(\\w)", rewrite = "<\\1>", every = 1)': [
        "<a> <b>",
        "",
        "é",
    ],
    '%y = string_join(%x, %n, separator = "+")': ["a b+", "", "é"],
    '%y = string_format(%n, how = "fixed", count = -1, width = 2, flag = "0")': ["02", "00", "01"],
    SUMMARY + '%y = string_print(%yes, %s, stream = "stdout")': True,
    '%y = check(%yes, %x, message = "<>", places = [1], count = 2)': True,
}


@EACH_MODE
@pytest.mark.parametrize("body", RESULTS)
def test_an_op_survives_as_text(body, mode, tmp_path):
    Path(tmp_path, "m.bir").write_bytes(graph(body))
    printed = braze_command("opt", tmp_path / "m.bir", "--passes", "dead-code").stdout
    assert printed.startswith("bir 3\n")
    (y,) = run_session(open_session(printed.encode(), mode), mode, FEED)
    assert y.tolist() == RESULTS[body]


def test_sip_hash_gives_the_value_of_its_paper():
    key = np.frombuffer(bytes(range(16)), np.int64).tolist()
    session = open_session(graph(f'%y = string_hash(%x, how = "sip", key = {key})'), "interpret")
    (y,) = session.run(None, FEED | {"x": np.array([bytes(range(15))] * 3, object)})
    assert y[0] == 0xA129CA6149BE45E5


FAULTS = {
    '%y = string_map(%x, how = "title")': "'how' must be one of",
    '%y = string_map(%n, how = "upper")': "takes strings",
    '%y = string_hash(%x, how = "sip", key = [1])': "must have 2",
    '%y = string_format(%n, how = "fixed", count = 1000000000)': "count of digits",
    '%y = string_format(%n, how = "fixed", count = 1, flag = "%n")': "flag",
    '%y = string_print(%yes, %x, stream = "stdout")': "both scalars",
    SUMMARY + '%y = string_print(%yes, %s, stream = "file")': "stream",
    '%y = string_join(%x, %x, separator = "")': "i64",
    '%m = mul(%n, %n)\n%y = string_join(%x, %m, separator = "")': "a count is 4, but 3 texts",
    r'%y = string_replace(%x, pattern = "a", rewrite = "\\1")': "names no group",
    BYTES + "%m = neg(%n)\n%y = string_from_bytes(%b, %m, %n)": "2 bytes from -2 on",
    BYTES + "%y = string_from_bytes(%b, %n, %yes)": "the lengths bool",
    BYTES + "%y = image_decode(%b, channels = 1) : u8[h, w, 3]": "need 'frames'",
    BYTES + '%y = image_decode(%b, frames = "all", shrink = 9) : u8[f, h, w, c]': "shrink",
    FEATURES.format(4): "1, 2 or 3",
    FEATURES.format(3): "example 0 is damaged",
    '%y = check(%yes, %x, message = "", places = [1])': "within the message",
    '%y = check(%yes, message = "", places = [0])': "an operand to show",
    '%no = not(%yes)\n%y = check(%no, %n, message = "<>", places = [1], count = 2)': "<2 0...>",
}


@pytest.mark.parametrize("body", FAULTS)
def test_a_fault_is_named(body):
    with pytest.raises(braze.InvalidError, match=FAULTS[body]):
        open_session(graph(body), "interpret").run(None, FEED)
