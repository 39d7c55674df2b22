# sightloop watch --config configs/one-camera.yaml --run runs/gate
# Every setting but the camera is shown at its default.

cameras:
  - name: gate
    source: rtsp://camera.example:554/stream1
    user: admin
    # Taken from the environment. It needs no percent-encoding.
    password: ${CAMERA_PASSWORD}

# Any of the base's classes, or "vehicle" for car, bus and truck together.
classes: [person]

# The generic detector: a hub id, a folder or a file.
base: facebook/detr-resnet-50

# auto takes a GPU if there is one that works. Or: cpu, cuda, cuda:1.
device: auto

# By default the specialist, and with a GPU the base too.
# method: [specialist, finetune]

# The most that the replay buffer holds for each camera.
buffer_megabytes: 500

# How soft the mined labels are: 0 makes every label 1, and 1 uses the base's own scores.
softness: 0.3

# Scales the training steps of every round.
effort: 1

# For recordings whose timestamps are wrong, such as raw H.264 and MJPEG files.
# fps: 12.5
