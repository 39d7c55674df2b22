"""A small Faster R-CNN for people, trained on the labelled stills from timm's ImageNet ResNet-18."""

import numpy as np
import timm
import torch

from sightloop.adapter.training.finetune.pictures import Picture, draw
from sightloop.adapter.training.finetune.proposals import ProposalStudent
from sightloop.adapter.training.stills import Stills
from sightloop.models.bases.faster_rcnn import FasterRcnn, on_resnet
from sightloop.models.devices import choose_devices

OPTIONS = {"min_size": 384, "max_size": 512, "rpn_pre_nms_top_n_test": 300, "rpn_post_nms_top_n_test": 150}
STEPS = 2000
REGIONS = 256


def provide(stills, cache):
    """The path of the trained model, which is made if `cache` lacks it."""
    if not (path := cache / "small-rcnn.pth").exists():
        cache.mkdir(parents=True, exist_ok=True)
        train(stills, path)
    return path


def train(stills, path):
    torch.manual_seed(0)
    network = on_resnet(18, 64, 256, 2)
    imagenet = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()
    network.backbone.body.load_state_dict({name: value for name, value in imagenet.items() if "fc." not in name})
    start = path.with_name("untrained.pth")
    torch.save({"model": network.state_dict(), "classes": ["person"], "options": OPTIONS}, start)

    device = choose_devices("auto", most_gpus=1).compute().device
    student = ProposalStudent(FasterRcnn(str(start)), ["person"], (320, 240), 2 / 3, device)
    student.network.roi_heads.fg_bg_sampler.batch_size_per_image = REGIONS
    # As in Detectron, the earliest layers keep ImageNet's weights.
    student.network.backbone.body.conv1.requires_grad_(False)
    student.network.backbone.body.layer1.requires_grad_(False)
    pools = [Stills(stills / name / "train.json", ["person"]) for name in ("inria", "inria", "inria", "coco")]
    optimiser = torch.optim.AdamW(student.network.parameters(), 3e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / 100, 1, 1.4 * (1 - n / STEPS)))
    losses = []
    for step in range(STEPS):
        drawn = (draw(pools[(2 * step + at) % len(pools)], student.canvas, [step, at]) for at in range(2))
        loss = student.learn([Picture(*(part.to(device) for part in picture)) for picture in drawn]).loss
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(student.network.parameters(), 1)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 200 == 0:
            print(f"step {step} of {STEPS}: loss {np.mean(losses[-200:]):.3f}", flush=True)
    torch.save({"model": student.network.state_dict(), "classes": ["person"], "options": OPTIONS}, path)
    start.unlink()
