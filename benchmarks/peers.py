"""Times another project's detector on a video's first frames, in an environment of its own. It prints milliseconds.

ultralytics is under the AGPL and OpenCV 4 clashes with ours, so neither is ever installed beside sightloop. Its export
needs `torch.jit.trace`, which the latest PyTorch lacks.

    python -m venv /tmp/yolo && /tmp/yolo/bin/pip install ultralytics openvino nncf torch==2.11.0
    python -m venv /tmp/opencv4 && /tmp/opencv4/bin/pip install "opencv-python-headless<5"
"""

import functools
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2


def yolo(frames, int8=False):
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=".", YOLO_VERBOSE="false", NNCF_CI="1"
    )
    sys.modules["openvino_telemetry"] = None
    from ultralytics import YOLO

    # Untrained weights take as long. 640×480 is quicker than the square that it is exported at by default.
    folder = YOLO("yolo26n.yaml").export(format="openvino", imgsz=(480, 640))
    if int8:
        import nncf
        import openvino

        path = next(Path(folder).glob("*.xml"))
        samples = nncf.Dataset([cv2.dnn.blobFromImage(frame, 1 / 255, (640, 480)) for frame in frames[:4]])
        quantised = nncf.quantize(
            openvino.Core().read_model(path, path.with_suffix(".bin").rename("whole.bin")), samples
        )
        openvino.save_model(quantised, path)
    model = YOLO(folder, task="detect")
    return lambda image: model.predict(image, imgsz=(480, 640), verbose=False)


def hog(frames):
    detector = cv2.HOGDescriptor()
    detector.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    # Enlarged until it finds the same smallest people as ours.
    return lambda image: detector.detectMultiScale(cv2.resize(image, (1536, 1152)), winStride=(8, 8), scale=1.12)


def main():
    video = cv2.VideoCapture(sys.argv[2])
    frames = [video.read()[1] for _ in range(int(sys.argv[3]))]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        detect = {"yolo": yolo, "yolo-int8": functools.partial(yolo, int8=True), "hog": hog}[sys.argv[1]](frames)
        detect(frames[0])
        print("ready", flush=True)
        for _ in sys.stdin:  # A pass for each line, so that the caller can take turns with it.
            start = time.perf_counter()
            for frame in frames:
                detect(frame)
            print(1000 * (time.perf_counter() - start) / len(frames), flush=True)


if __name__ == "__main__":
    main()
