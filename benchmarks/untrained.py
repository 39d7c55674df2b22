"""A detector of the default base's shape, for timing where no model hub can be reached."""

import torch
import transformers

from sightloop.models.runtimes.agreement import busy_picture

_CLASSES = 91


def save_untrained_detr(folder):
    """DETR with a ResNet-50. As made, its signal dies out, so each layer is scaled to keep it."""
    torch.manual_seed(0)
    names = ["n/a", "person", *(f"class {number}" for number in range(2, _CLASSES))]
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(id2label=dict(enumerate(names)))).eval()
    torch.nn.init.normal_(model.model.query_position_embeddings.weight)
    layers = [each for each in model.modules() if isinstance(each, torch.nn.Conv2d | torch.nn.Linear)]
    hooks = [layer.register_forward_hook(_to_unit_variance) for layer in layers]
    processor = transformers.DetrImageProcessor()
    with torch.no_grad():
        model(**processor(images=busy_picture(384, 288), do_resize=False, return_tensors="pt"))
    for hook in hooks:
        hook.remove()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _to_unit_variance(layer, inputs, output):
    deviation = float(output.std()) or 1
    layer.weight /= deviation
    return output / deviation
