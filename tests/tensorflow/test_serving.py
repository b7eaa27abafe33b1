"""Graphs that take requests as they come: image files, examples and texts, good and bad."""

import numpy as np
import pytest
import tensorflow as tf
from cases_decoding import BMPS, GIFS, JPEGS, PIXELS, PNGS, animation
from cases_examples import example, parse, parse_sequences, sequence
from graphs import check_graph, new_graph, v1
from reference import case, floats, runner, text, texts, without_defaults

import braze
from onnx_support import EACH_MODE, assert_same_outputs
from shell_support import braze_command

strings = tf.strings


def detector(files):
    def load(file):
        return tf.image.resize(tf.io.decode_png(file, 3), [32, 32]) / 255

    images = tf.map_fn(load, files, fn_output_signature=tf.float32)
    features = tf.nn.relu(tf.nn.conv2d(images, floats(3, 3, 3, 8), 4, "SAME"))
    heads = tf.reshape(tf.nn.conv2d(features, floats(1, 1, 8, 6) / 4, 1, "SAME"), [-1, 64, 6])
    boxes, scores = tf.split(tf.sigmoid(heads), [4, 2], -1)
    corners = tf.concat([boxes[..., :2] / 2, boxes[..., :2] / 2 + boxes[..., 2:] / 2], -1)
    return tf.image.combined_non_max_suppression(corners[:, :, None], scores, 3, 5)


@pytest.mark.parametrize("dtype", [object, bytes])
def test_the_command_finds_boxes_in_png_files(tmp_path, dtype):
    files = texts(*(tf.io.encode_png(PIXELS[i:, : 45 - i]).numpy() for i in (0, 9, 20)))
    traced = case(detector, files).trace()
    (tmp_path / "graph.pb").write_bytes(without_defaults(traced.graph))
    np.savez(tmp_path / "files.npz", x0=files.astype(dtype))
    flags = ["--inputs", "files.npz", "--output", "found.npz", "--no-fallback"]
    braze_command("run", "graph.pb", *flags, cwd=tmp_path)
    found = np.load(tmp_path / "found.npz")
    outputs = [found[y.op.name] for y in traced.outputs]
    assert_same_outputs(outputs, [y.numpy() for y in traced(tf.constant(files))])


def decode_as_tensorflow_1_did(file, expands):
    def gif():
        frames = tf.io.decode_gif(file)
        return frames if expands else tf.gather(frames, 0)

    def bmp():
        is_known = tf.Assert(starts_with("BM"), ["no image"])
        with tf.control_dependencies([is_known]):
            return tf.io.decode_bmp(file)

    def starts_with(magic):
        return tf.equal(strings.substr(file, 0, len(magic)), magic)

    def others():
        return tf.cond(starts_with("GIF"), gif, bmp, name="cond_gif")

    return tf.cond(
        tf.io.is_jpeg(file), lambda: tf.io.decode_jpeg(file, 3), others, name="cond_jpeg"
    )


@pytest.mark.parametrize("expands", [False, True])
def test_the_branches_of_the_old_decode_image(expands):
    files = [JPEGS[0], BMPS[0]] + ([] if expands else [animation()])
    with new_graph() as graph:
        image = decode_as_tensorflow_1_did(v1.placeholder(tf.string, [], "file"), expands)
        check_graph(graph, [image], [{"file:0": text(file)} for file in files])


def flipped(file, position):
    return file[:position] + bytes([file[position] ^ 1]) + file[position + 1 :]


REFUSED = {
    r"'DecodePng'.*PNG file is damaged": (tf.io.decode_png, text(PNGS[0][:900])),
    r"PNG file is damaged": (tf.io.decode_png, text(flipped(PNGS[0], 900))),
    r"'DecodeJpeg'.*JPEG file is damaged": (tf.io.decode_jpeg, text(JPEGS[0][:900])),
    r"JPEG file is damaged": (tf.io.decode_jpeg, text(JPEGS[-1][:900])),
    r"the JPEG file is damaged": (tf.io.extract_jpeg_shape, text(JPEGS[0][:40])),
    r"BMP file is damaged": (tf.io.decode_bmp, text(BMPS[0][:900])),
    r"GIF file is damaged": (tf.io.decode_gif, text(GIFS[0][:900])),
    r"0 bytes are no JPEG": (tf.io.decode_image, text("")),
    r"has 3 frames": (tf.io.decode_png, text(animation())),
    r"channels=4": (lambda x: tf.io.decode_image(x, 4), text(JPEGS[0])),
    r"crop window": (lambda x: tf.io.decode_and_crop_jpeg(x, [30, 0, 8, 8]), text(JPEGS[0])),
    r"example 1 is damaged": (parse, texts(example(id=[1]), example(id=[1])[:-1])),
    r'example 1: the feature "id" is required': (parse, texts(example(id=[1]), b"")),
    r'"id" must have 1 values': (parse, texts(example(id=[1, 2]))),
    r'"pair" must have 2 values': (parse, texts(example(id=[1], pair=float))),
    r'"id" holds floats, but must hold integers': (parse, texts(example(id=[1.0]))),
    r"a multiple of 2 values": (parse, texts(example(id=[1], codes=[1]))),
    r'"points" is required': (parse_sequences, texts(sequence({"id": [1]}))),
    r"2 values in each step": (parse_sequences, texts(sequence({"id": [1]}, points=[[1.0]]))),
    r'"1.5" is not a number': (lambda x: strings.to_number(x, tf.int32), texts("1.5")),
    r'"3000000000" is not': (lambda x: strings.to_number(x, tf.int32), texts("3000000000")),
    r'"" is not a number': (strings.to_number, texts("")),
    r"no digit of base 64": (tf.io.decode_base64, texts("+/+/")),
    r"outside its string": (lambda x: strings.substr(x, 3, 1), texts("ab")),
    r"not valid UTF-8": (lambda x: strings.unicode_decode(x, "UTF-8", "strict"), texts(b"\xff")),
    r"no code point": (lambda x: strings.unicode_encode(x, "UTF-8", "strict"), np.int32([[-1]])),
    r"not a regular expression": (lambda x: strings.regex_replace(x, "(", ""), texts("a")),
    r"one length": (lambda x: tf.io.decode_raw(x, tf.uint8), texts("a", "bcd")),
    r"multiple of 4": (lambda x: tf.io.decode_raw(x, tf.int32), texts("abc")),
    r"step cannot be 0": (lambda x: tf.ragged.range(x, 5, x), np.int32([0])),
    r"splits must ascend": (
        lambda x: tf.RaggedTensor.from_row_splits(x, x, validate=False).to_sparse(),
        np.int64([0, 2, 1]),
    ),
    r"as many elements": (
        lambda x: tf.sparse.reshape(tf.sparse.from_dense(x), x),
        np.int64([2, 3]),
    ),
}


@EACH_MODE
@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_is_named(cause, mode):
    function, x = REFUSED[cause]
    refused = case(function, x, empty=False)
    with pytest.raises(tf.errors.OpError):
        refused.trace()(tf.constant(x))
    with pytest.raises(braze.InvalidError, match=cause):
        runner(refused, mode)(x)


def in_list(x):
    return tf.abs(tf.map_fn(lambda z: z * z, tf.signal.rfft(x)))


@pytest.mark.parametrize(
    ("cause", "function", "x"),
    [
        ("expand_animations=False", tf.io.decode_image, text(GIFS[0])),
        ("only UTF-8", lambda x: strings.unicode_decode(x, "UTF-16-BE"), texts("ab")),
        ("must be a constant", lambda x: strings.regex_replace("a", x, ""), text("a")),
        ("complex", lambda x: tf.abs(tf.tanh(tf.signal.rfft(x))), floats(4)),
        ("complex", tf.signal.rfft, floats(4)),
        ("complex", in_list, floats(2, 4)),
    ],
)
def test_what_is_missing_is_unsupported(cause, function, x):
    with pytest.raises(braze.UnsupportedError, match=cause):
        runner(case(function, x, empty=False), "interpret")(x)


@pytest.mark.parametrize("file", [PNGS[4], JPEGS[3], BMPS[1], animation()], ids=range(4))
def test_any_damage_gives_an_image_or_an_error(file):
    run = runner(case(tf.io.decode_gif, text(file), empty=False), "interpret")
    refusals = 0
    for position in range(0, 1000, 7):
        for damaged in (file[:position], flipped(file, position)):
            try:
                assert run(text(damaged))[0].shape[-1] == 3
            except braze.InvalidError:
                refusals += 1
    assert refusals >= 1000 // 7
