# sightloop watch rtsp://camera.example/stream1 --config configs/faces.yaml --run runs/faces

classes: [face]

# OpenCV's YuNet, from its makers' hub page. A folder that holds its .onnx file, or the file itself, works too.
# It can't be fine-tuned, so it teaches a specialist.
base: opencv/face_detection_yunet
