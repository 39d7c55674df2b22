"""Tiny untrained detectors of each family, saved as a user's would be."""

import json

import torch
import transformers as tf
from PIL import Image

from sightloop.core.boxes import as_boxes, xywh
from sightloop.models.bases.faster_rcnn import on_resnet

LABELS = {"id2label": dict(enumerate(["Person", "car", "bus", "dog"]))}
SMALL = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
EVERY_CELL = 252
"""So many queries that rounding can't change which are chosen."""
BACKBONE = {"embedding_size": 32, "hidden_sizes": [32] * 4, "depths": [1] * 4}
"""With 8 channels, PyTorch corrupts memory in the gradient of a strided 1×1 convolution."""


def detr():
    backbone = tf.ResNetConfig(**BACKBONE, out_features=["stage4"])
    config = tf.DetrConfig(backbone_config=backbone, num_queries=6, **SMALL, **LABELS)
    return config, tf.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})


def rt_detr():
    backbone = tf.RTDetrResNetConfig(**BACKBONE, out_indices=[2, 3, 4])
    widths = {"encoder_in_channels": [32] * 3, "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    config = tf.RTDetrConfig(backbone_config=backbone, num_queries=EVERY_CELL, **widths, **SMALL, **LABELS)
    return config, tf.RTDetrImageProcessor(size={"height": 96, "width": 128})


def d_fine():
    widths = {"stem_channels": [3, 8, 8], "stage_in_channels": [8] * 4, "stage_mid_channels": [8] * 4}
    sizes = {"stage_out_channels": [8] * 4, "hidden_sizes": [8] * 4, "stage_num_blocks": [1] * 4}
    backbone = tf.HGNetV2Config(**widths, **sizes, stage_numb_of_layers=[1] * 4, out_indices=[2, 3, 4])
    widths = {"encoder_in_channels": [8] * 3, "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    config = tf.DFineConfig(
        backbone_config=backbone, num_queries=EVERY_CELL, **widths, **{**SMALL, "decoder_layers": 2}, **LABELS
    )
    return config, tf.RTDetrImageProcessor(size={"height": 96, "width": 128})


def save_huggingface(family, folder):
    torch.manual_seed(0)
    config, processor = family()
    model = tf.AutoModelForObjectDetection.from_config(config)
    # As made, the signal dies out in the convolutions, and all that is left to compare is rounding.
    hooks = [each.register_forward_hook(_to_unit_variance) for each in model.modules() if type(each) is torch.nn.Conv2d]
    with torch.no_grad():
        model.eval()(torch.randn(1, 3, 96, 128))
    for hook in hooks:
        hook.remove()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder, model, processor


def _to_unit_variance(convolution, inputs, output):
    convolution.weight /= output.std()
    return output / output.std()


def save_faster_rcnn(path, classes=("person", "car")):
    torch.manual_seed(0)
    options = {"min_size": 96, "max_size": 128, "rpn_pre_nms_top_n_test": 150}
    network = on_resnet(18, 16, 32, len(classes) + 1, **options)
    torch.save({"model": network.state_dict(), "classes": classes, "options": options}, path)
    return network.eval()


def save_stills(folder, camera, indices):
    """Frames of a simulated camera as labelled source images."""
    images, annotations = [], []
    for index in indices:
        Image.fromarray(camera.frame(index).image).save(folder / f"{index}.jpg")
        images.append({"id": index, "file_name": f"{index}.jpg", "width": 384, "height": 288})
        boxes = xywh(as_boxes(region.box for region in camera.regions(index) if region.label)).tolist()
        annotations += [{"image_id": index, "category_id": 1, "bbox": box} for box in boxes]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "person"}]}
    (folder / "stills.json").write_text(json.dumps(coco))
    return folder / "stills.json"
