# The pedestrian setting of RoyChowdhury et al. (CVPR 2019), with their constrained hard examples.
# sightloop replay recordings/ --config configs/paper-pedestrians.yaml --source stills/labels.json --run runs/paper
# sightloop compare takes it too, and its --schemes then replace `labels` and `soft_labels`.

classes: [person]

# torchvision's name for its weights, which are downloaded once. A file of your own works too.
base: FasterRCNN_ResNet50_FPN_Weights.COCO_V1
method: finetune

# det: confident detections. track: only what the detector missed. hp: both, along tracklets of 0.3 s or more.
labels: hp

# The score that counts as a detection, or "auto" to map a precision of 0.95 over from the source images.
threshold: 0.8

# hard, smooth (by `softness`), constrained, or remap (which needs source images).
soft_labels: constrained

# The paper's rivals, da-im and da-im-roi, learn from the source images and hide the camera's difference from them.
# adversary: da-im
