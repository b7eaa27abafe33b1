"""Classifiers as object files, whose labels are tables in the header."""

import numpy as np
import pytest

from classical_cases import classifier, rows
from object_support import ObjectProgram
from onnx_support import assert_same_outputs, open_peer, parse
from shell_support import braze_command

ODD_TEXTS = ['z "*/ \\ ??/\n', "", "é7"]


@pytest.mark.parametrize(
    ("kind", "labels"), [("strings", ODD_TEXTS), ("int64s", [7, -(2**63), 2**63 - 1])]
)
def test_a_forest_gives_its_labels_and_a_column_for_each(kind, labels, tmp_path):
    model = classifier(**{f"classlabels_{kind}": labels})
    program = ObjectProgram(tmp_path, model.SerializeToString())
    assert program.labels("out_chances") == labels
    assert program.labels("out_chances", ["c++", "-std=c++11"]) == labels
    for count in (1, 300):
        best, chances = program.run(rows(count).values()).outputs
        if kind == "strings":
            np.testing.assert_array_equal(best, chances.argmax(1))
            best = np.array(program.labels("out_out0"), object)[best]
        maps = [dict(zip(labels, row, strict=True)) for row in chances]
        assert_same_outputs([best, maps], open_peer(model).run(None, rows(count)))
    assert program.run(rows(0).values()).shapes == [(0,), (0, 3)]


def test_each_output_counts_among_its_own_texts(tmp_path):
    model = parse(
        "int64[n] i, bool flag",
        """out_pet = Gather(pets, i) out_size = Gather(sizes, i)
        same = Equal(out_pet, out_size) out_same = Not(same)
        out_legs = ai.onnx.ml.LabelEncoder<keys_strings = ["hen", "ant", "cat"],
            values_int64s = [2, 6, 4]>(out_pet)
        out_either = If<then_branch = a () => (string[n] y) { y = Identity(out_size) },
            else_branch = b () => (string[n] z) {
                words = Constant<value_strings = ["no", "big", "yes"]>()
                z = Gather(words, i) }>(flag)
        out_all = Identity(sizes)""",
        19,
        'string[3] pets = {"dog", "cat", "hen"}, string[3] sizes = {"big", "cat", "small"}',
    )
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    program = ObjectProgram(tmp_path, model.SerializeToString())
    assert program.labels("out_out_pet") == ["dog", "cat", "hen"]
    assert program.labels("out_out_size") == ["big", "cat", "small"]
    for flag in (True, False):
        feed = {"i": np.array([2, 1, 0, 0]), "flag": np.array(flag)}
        outputs = [
            np.array(program.labels(field), object)[x] if f"{field}_labels" in program.header else x
            for (field, _), x in zip(
                program.outputs, program.run(feed.values()).outputs, strict=True
            )
        ]
        assert_same_outputs(outputs, open_peer(model).run(None, feed))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (classifier(classlabels_strings=["a", "b\0c", "d"]), "null byte"),
        (
            parse(
                "int64[n] i", "x = Gather(w, i) out = StringConcat(x, x)", 20, 'string[1] w = {"a"}'
            ),
            "string_concat",
        ),
    ],
    ids=["null", "made"],
)
def test_texts_that_no_table_can_hold_are_refused(model, message, tmp_path):
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    done = braze_command("compile", tmp_path / "m.onnx", "--emit", "object", status=1)
    assert message in done.stderr
