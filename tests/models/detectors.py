"""torchvision's detectors with their post-processing. The weights are seeded, since torchvision's
own are on no model hub."""

import numpy as np

from bench.models.files import cached, export
from bench.models.networks import calibrated, seeded


def busy_image(height, width):
    """Coloured squares."""
    squares = np.random.default_rng(0).random((3, height // 8 + 1, width // 8 + 1), np.float32)
    return np.ascontiguousarray(squares.repeat(8, 1).repeat(8, 2)[:, :height, :width])


def blank_image():
    return np.full((3, 120, 160), 0.45, np.float32)


def _build(kind):
    import torch
    from torchvision.models import detection

    def make():
        backbone = detection.backbone_utils.resnet_fpn_backbone(
            backbone_name="resnet18",
            weights=None,
            trainable_layers=5,
            norm_layer=torch.nn.BatchNorm2d,
        )
        return getattr(detection, kind)(
            backbone,
            num_classes=5,
            min_size=128,
            max_size=192,
            rpn_pre_nms_top_n_test=200,
            rpn_post_nms_top_n_test=50,
        )

    model = seeded(make)
    calibrated(model.backbone, (1, 3, 128, 128))
    # Just enough to find nothing in a blank image.
    with torch.no_grad():
        [found] = model([torch.from_numpy(blank_image())])
    model.roi_heads.score_thresh = float(found["scores"].max()) + 0.01
    return model


def detector(kind):
    """By tracing: torch.export refuses the branches on the number of boxes."""
    outputs = ["boxes", "labels", "scores", *(["masks"] if kind == "MaskRCNN" else [])]

    def write(path):
        export(
            _build(kind),
            path,
            {"image": busy_image(120, 160)},
            outputs,
            {"image": {1: "height", 2: "width"}},
            call=lambda model, image: tuple(map(model([image])[0].get, outputs)),
        )

    return cached(f"{kind}-torchscript", write)
