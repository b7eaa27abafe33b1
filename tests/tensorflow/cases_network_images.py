"""Resizing, crops, boxes and colors."""

import numpy as np
import tensorflow as tf
from gradients import with_gradients
from reference import case, floats, integers

ops = tf.raw_ops
MAPPINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
KERNELS = ["lanczos1", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]


def resizing(op, mappings=MAPPINGS, gradients=True):
    """The size is an input, so that one graph grows, shrinks and keeps an axis."""

    def resize(x, size):
        return [op(images=x, size=size, **mapping) for mapping in mappings]

    return case(
        with_gradients(resize) if gradients else resize,
        *(floats(3, 5, 14, 2), np.int32([12, 6])),
        also=[(floats(1, 6, 4, 2), np.int32([1, 4])), (floats(1, 41, 2, 2), np.int32([82, 41]))],
        atol=1e-4,
    )


def fixed_resizes(x):
    return (
        tf.image.resize(x, tf.shape(x)[1:3] * 2, "nearest"),
        tf.image.resize(x, [9, 4]),
        tf.image.resize(x, [3, 11], "lanczos3", antialias=True),
    )


def scale_and_translate(x, scale, translation):
    given = {"images": x, "size": [7, 5], "scale": scale, "translation": translation}
    return [
        ops.ScaleAndTranslate(kernel_type=kernel, antialias=i % 3 != 1, **given)
        for i, kernel in enumerate(KERNELS)
    ]


def boxes(*shape):
    """Some are flipped, some reach out of the image, and some end at its edge."""
    corners = floats(*shape, 4, low=-0.2, high=1.2)
    corners[..., ::2, :] = corners[..., ::2, :].clip(0, 1)
    return corners


def crop_inputs(images, count):
    return floats(images, 7, 6, 2), boxes(count), integers(count, low=0, high=max(images, 1))


def crops(x, corners, images):
    return (
        tf.image.crop_and_resize(x, corners, images, [4, 7], extrapolation_value=2.0),
        tf.image.crop_and_resize(x, corners, images, [1, 3]),
    )


def nearest_crops(x, corners, images):
    return tf.image.crop_and_resize(x, corners, images, [5, 3], "nearest")


def warps(x, transforms):
    given = {"images": x, "output_shape": [6, 9]}
    return [
        tf.raw_ops.ImageProjectiveTransformV2(
            **given, transforms=transforms[:1], interpolation="NEAREST"
        ),
        *(
            tf.raw_ops.ImageProjectiveTransformV3(
                **given, transforms=transforms, fill_value=3, interpolation=how, fill_mode=mode
            )
            for how in ("NEAREST", "BILINEAR")
            for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
        ),
    ]


# A shift by half a pixel, a zoom far out, a rotation, and one that sends a column to infinity.
TRANSFORMS = np.float32(
    [
        [1, 0, -0.5, 0, 1, 0.5, 0, 0],
        [4.3, 0, -17, 0, -3.7, 6, 0, 0],
        [0.8, -0.6, 1.3, 0.6, 0.8, -2.1, 0, 0],
        [1, 0.1, 0, 0.2, 1, 0, -0.25, 0],
    ]
)


def candidates(count, most):
    """The first two boxes overlap by exactly a half, and scores are tied."""
    corners = boxes(count)
    corners[:2] = np.float32([[2, 2, 3, 3], [2, 2, 3, 4]])[:count]
    scores = integers(count, low=0, high=8).astype(np.float32) / 8
    scores[:2] = 1
    return corners, scores, np.int32(most)


def suppressions(corners, scores, most):
    given = {"boxes": corners, "scores": scores, "max_output_size": most}
    limits = {"iou_threshold": 0.2, "score_threshold": 0.25}
    return (
        ops.NonMaxSuppression(**given),
        ops.NonMaxSuppressionV2(**given, iou_threshold=0.1),
        ops.NonMaxSuppressionV3(**given, **limits),
        ops.NonMaxSuppressionV4(**given, **limits),
        ops.NonMaxSuppressionV4(**given, **limits, pad_to_max_output_size=True),
        ops.NonMaxSuppressionV5(**given, **limits, soft_nms_sigma=0.0, pad_to_max_output_size=True),
    )


def soft_suppressions(corners, scores, most, sigma):
    given = {"boxes": corners, "scores": scores, "max_output_size": most, "iou_threshold": 0.3}
    return (
        ops.NonMaxSuppressionV5(**given, score_threshold=0.2, soft_nms_sigma=sigma),
        ops.NonMaxSuppressionV5(
            **given, score_threshold=-np.inf, soft_nms_sigma=0.1, pad_to_max_output_size=True
        ),
    )


def soft_feed(count, most, sigma):
    return floats(count, 4, low=0, high=1), floats(count), np.int32(most), np.float32(sigma)


def suppressions_by_class(corners, scores):
    suppress = tf.image.combined_non_max_suppression
    return (
        suppress(corners, scores, 4, 10, 0.3, 0.6),
        suppress(corners[:, :, :1], scores, 2, 20, pad_per_class=True, clip_boxes=False),
    )


def colors(x):
    return (
        tf.image.rgb_to_hsv(x),
        tf.image.hsv_to_rgb(x),
        ops.AdjustContrastv2(images=x, contrast_factor=1.7),
        ops.AdjustHue(images=x, delta=-0.3),
        ops.AdjustSaturation(images=x, scale=1.4),
    )


CASES = {
    "soft_suppressions": case(
        soft_suppressions,
        *soft_feed(40, 12, 0.5),
        also=[soft_feed(30, 50, 0.05), soft_feed(9, 4, 0), soft_feed(9, 0, 1)],
    ),
    "nearest": resizing(ops.ResizeNearestNeighbor),
    "bilinear": resizing(ops.ResizeBilinear),
    "bicubic": resizing(ops.ResizeBicubic),
    "area": resizing(ops.ResizeArea, MAPPINGS[:2], gradients=False),
    "fixed_resizes": case(with_gradients(fixed_resizes), floats(2, 5, 6, 3), atol=1e-4),
    "resized_bytes": case(fixed_resizes, integers(2, 5, 6, 3, low=0, high=256, dtype=np.uint8)),
    "scale_and_translate": case(
        scale_and_translate, floats(3, 5, 14, 2), np.float32([1.3, 0.4]), np.float32([0.7, -1.1])
    ),
    "crops": case(
        with_gradients(crops),
        *crop_inputs(2, 200),
        also=[crop_inputs(1, 0), crop_inputs(0, 0)],
        empty=False,
        atol=1e-3,
    ),
    "nearest_crops": case(
        lambda *inputs: with_gradients(nearest_crops)(*inputs)[:2], *crop_inputs(2, 12), empty=False
    ),
    "warps": case(
        warps, floats(4, 5, 7, 2), TRANSFORMS, also=[(floats(4, 1, 2, 2), TRANSFORMS)], atol=1e-4
    ),
    "integer_warps": case(
        lambda *inputs: warps(*inputs)[:5],
        integers(4, 5, 7, 1, low=0, high=256, dtype=np.uint8),
        TRANSFORMS,
    ),
    "suppressions": case(suppressions, *candidates(30, 40), also=[candidates(20, 3)]),
    "suppressions_by_class": case(
        suppressions_by_class,
        *(boxes(2, 12, 3), floats(2, 12, 3, low=0, high=1)),
        also=[(boxes(1, 1, 3), floats(1, 1, 3, low=0, high=1))],
    ),
    "colors": case(colors, integers(2, 6, 7, 3, low=0, high=5).astype(np.float32) / 4),
}
