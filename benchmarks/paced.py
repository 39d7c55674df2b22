"""What a live user gets from a new camera: how soon `watch` learns a looped clip over RTSP. It needs mediamtx."""

import tempfile
from pathlib import Path

from benchmarks.commands import scored, sightloop
from benchmarks.scene import SCENES, parser
from testbed.rtsp import Camera, rtsp_server

SECONDS = {"courtyard-thermal": 120, "campus-day": 300}


def watch(arguments, scene, seconds):
    """The cells of one row. What serves at the end is scored on the held-out clip."""
    video = arguments.shared / "scenes" / scene / "adapt.mp4"
    with tempfile.TemporaryDirectory() as scratch, rtsp_server() as server, Camera(server, "yard") as camera:
        run, options = Path(scratch, "run"), ("--classes", SCENES[scene][0], "--duration", seconds)
        (status,) = sightloop("watch", camera.start(video).url, "--run", run, *options)["cameras"]
        swaps = [f"{point['seconds']:.0f}" for point in status["history"] if point["version_fast"]]
        answering, episodes = status["answering"], status["episodes"]
        return (
            ", ".join(swaps) or "none",
            f"v{answering['version']} as `{answering['tier']}`",
            scored(arguments, scene, run, answering["tier"])["ap50"],
            f"{episodes['labelled']}, {episodes['waiting']}, {episodes['dropped']}",
        )


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SECONDS), choices=SCENES)
    options.add_argument("--seconds", type=int)
    arguments = options.parse_args()
    print("| scene | seconds | swaps at | then serving | its AP50 | episodes labelled, waiting, dropped |")
    print("| --- " * 6 + "|")
    for scene in arguments.scenes:
        seconds = arguments.seconds or SECONDS.get(scene, 300)
        print("|", " | ".join(map(str, (scene, seconds, *watch(arguments, scene, seconds)))), "|", flush=True)


if __name__ == "__main__":
    main()
