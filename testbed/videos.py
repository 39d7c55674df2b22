"""Making videos to measure on, and timing commands on them."""

import subprocess
import sys
import time

import av
import psutil


def encode(images, path, size, fps, codec="libx264"):
    """Like a camera: no B-frames, and a keyframe every two seconds."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            options = {"g": str(2 * fps), "bf": "0", "preset": "veryfast"}
            options |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
            stream = container.add_stream(codec, fps, options)
            stream.cctx.width, stream.cctx.height = size
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())
    return path


def packets_for_ever(source):
    """Of a video, looped, with the seconds at which each is due."""
    offset = 0
    while True:
        with av.open(source) as container:
            for packet in container.demux(video=0):
                if packet.size:
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    yield float(packet.dts * packet.time_base), packet
            offset += container.streams.video[0].duration


def loop(source, path, frames):
    with av.open(source) as model, av.open(path, "w") as container:
        stream = container.add_stream_from_template(model.streams.video[0])
        for _, (_, packet) in zip(range(frames), packets_for_ever(source), strict=False):
            packet.stream = stream
            container.mux(packet)
    return path


def megabytes(process):
    """With its descendants. A page that they share counts once."""
    total = 0
    try:
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_full_info().pss
    except psutil.Error:
        pass
    return total / 1e6


def timed(*arguments, watch_memory=False):
    """A sightloop command's seconds, and its peak memory."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", "sightloop", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while watch_memory and process.poll() is None:
            peak = max(peak, megabytes(process))
            time.sleep(0.25)
    assert not process.returncode, arguments
    return time.perf_counter() - start, peak
