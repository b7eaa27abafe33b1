"""Image files."""

import io
import struct
import zlib

import numpy as np
import tensorflow as tf
from PIL import Image
from reference import case, integers, text

raw = tf.raw_ops
PIXELS = integers(37, 45, 4, low=0, high=256, dtype=np.uint8)
WIDE_PIXELS = integers(6, 7, 4, low=0, high=65536, dtype=np.uint16)
COLORS = Image.fromarray(PIXELS[..., :3])


def saved(mode, form, **options):
    file = io.BytesIO()
    (Image.fromarray(PIXELS) if "A" in mode else COLORS).convert(mode).save(file, form, **options)
    return file.getvalue()


def with_chunk(png, name, data):
    chunk = struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
    return png[:33] + chunk + png[33:]


def animation(**options):
    patched = COLORS.copy()
    patched.paste((255, 0, 0), (5, 9, 20, 30))
    return saved("RGB", "GIF", save_all=True, append_images=[patched, COLORS.rotate(90)], **options)


PNGS = [
    *(saved(mode, "PNG") for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
    saved("P", "PNG", transparency=3),
    saved("P", "PNG", bits=4),
    saved("L", "PNG", transparency=90),
    saved("RGB", "PNG", transparency=tuple(PIXELS[0, 0, :3].tolist())),
    with_chunk(saved("RGB", "PNG"), b"sRGB", b"\0"),
    with_chunk(saved("RGBA", "PNG"), b"gAMA", struct.pack(">I", 55000)),
    *(tf.io.encode_png(WIDE_PIXELS[..., :channels]).numpy() for channels in (1, 2, 3, 4)),
]
JPEGS = [
    *(saved("RGB", "JPEG", subsampling=sampling) for sampling in (0, 1, 2)),
    saved("RGB", "JPEG", progressive=True, quality=95),
    saved("L", "JPEG"),
    saved("RGB", "JPEG").replace(b"\xff\xda", b"junk\xff\xda"),
]
BMPS = [saved(mode, "BMP") for mode in ("RGB", "RGBA", "L")]
GIFS = [saved("RGB", "GIF"), saved("1", "GIF", interlace=False), saved("P", "GIF", transparency=3)]


def on_files(function, files):
    first, *others = [(text(file),) for file in files]
    return case(function, *first, also=others, empty=False, rtol=1e-6, atol=0)


def pngs(x):
    return [
        tf.io.decode_png(x, channels, dtype)
        for channels in (0, 1, 3, 4)
        for dtype in (tf.uint8, tf.uint16)
    ]


def jpegs(x):
    return (
        [tf.io.decode_jpeg(x, channels) for channels in (0, 1, 3)],
        [tf.io.decode_jpeg(x, ratio=ratio) for ratio in (2, 4, 8)],
        tf.io.decode_jpeg(x, dct_method="INTEGER_ACCURATE"),
        tf.io.decode_jpeg(x, fancy_upscaling=False),
        # TensorFlow blends no colors across the sides of the window.
        tf.io.decode_and_crop_jpeg(x, [3, 17, 20, 11])[:, 1:-1],
        tf.io.extract_jpeg_shape(x),
    )


def stills(x):
    return [
        tf.io.decode_image(x, channels, dtype, expand_animations=False)
        for channels in (0, 3)
        for dtype in (tf.uint8, tf.uint16, tf.float32, tf.float16)
    ]


CASES = {
    "png": on_files(pngs, PNGS),
    "jpeg": on_files(jpegs, JPEGS),
    "cmyk": on_files(
        lambda x: (tf.io.decode_jpeg(x), tf.io.extract_jpeg_shape(x)), [saved("CMYK", "JPEG")]
    ),
    "bmp": on_files(lambda x: [tf.io.decode_bmp(x, channels) for channels in (0, 3, 4)], BMPS),
    "gif": on_files(tf.io.decode_gif, [*GIFS, animation(), animation(disposal=2), PNGS[0]]),
    "still": on_files(stills, [PNGS[1], PNGS[-1], JPEGS[2], BMPS[0], animation()]),
    "webp": on_files(
        lambda x: tf.io.decode_image(x, expand_animations=False),
        [saved("RGB", "WEBP"), saved("RGBA", "WEBP", lossless=True)],
    ),
    "any_format": on_files(
        lambda x: (tf.io.decode_image(x), tf.io.decode_jpeg(x, 3), tf.io.decode_png(x, 3)),
        [PNGS[0], JPEGS[2]],
    ),
}
