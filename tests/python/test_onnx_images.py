"""ImageDecoder, against Pillow."""

import io

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import braze
from onnx_support import EACH_MODE, assert_same_outputs, graph_model, open_session, run_session

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 51, 4), np.uint8)


def encoded(kind, colors="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(PIXELS if "A" in colors else PIXELS[..., :3]).convert(colors).save(
        file, kind, **options
    )
    return file.getvalue()


def decode(file, mode="jit", pixel_format="RGB"):
    inputs = {"x": np.frombuffer(file, np.uint8)}
    node = helper.make_node("ImageDecoder", ["x"], ["out"], pixel_format=pixel_format)
    return run_session(open_session(graph_model([node], inputs), mode), mode, inputs)[0]


FILES = {
    "jpeg": encoded("JPEG"),
    "grey progressive jpeg": encoded("JPEG", "L", progressive=True),
    **{f"png {colors}": encoded("PNG", colors) for colors in ("RGB", "RGBA", "P", "LA", "1")},
    **{f"bmp {colors}": encoded("BMP", colors) for colors in ("RGB", "L", "1")},
    **{f"pnm {colors}": encoded("PPM", colors) for colors in ("RGB", "L", "1")},
    "webp": encoded("WEBP"),
    "lossless webp": encoded("WEBP", "RGBA", lossless=True),
    "plain bits": b"P1 # a comment\n3 2\n010 1 1 0",
    "plain greys": b"P2 2 2 15 0 7 8 15",
    "plain colors": b"P3 1 1 255 1 2 3\n",
    "wide colors": b"P6 1 1 1000 \x00\x01\x01\xff\x03\xe8",
}


@pytest.mark.parametrize("name", FILES)
def test_formats(name):
    wanted = Image.open(io.BytesIO(FILES[name])).convert("RGB")
    assert_same_outputs([decode(FILES[name])], [wanted])


@EACH_MODE
def test_pixel_formats(mode):
    image = Image.fromarray(PIXELS[..., :3])
    assert_same_outputs(
        [decode(FILES["png RGB"], mode, pixel_format) for pixel_format in ("BGR", "Grayscale")],
        [PIXELS[..., 2::-1], np.array(image.convert("L"))[..., None]],
    )


@pytest.mark.parametrize("name", ["jpeg", "png RGB", "bmp RGB", "pnm RGB", "pnm 1", "webp"])
def test_a_file_that_is_cut_short_gives_an_empty_image(name):
    file = FILES[name]
    for length in (0, 4, 20, len(file) // 2):
        assert decode(file[:length], "interpret").shape == (0, 0, 3)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (encoded("TIFF"), "TIFF"),
        (encoded("JPEG2000"), "JPEG 2000"),
        (encoded("JPEG", "CMYK"), "CMYK"),
    ],
    ids=["tiff", "jpeg 2000", "cmyk"],
)
def test_other_formats_are_refused_by_name(file, name):
    with pytest.raises(braze.UnsupportedError, match=name):
        decode(file)
