"""Time and peak memory of the commands as the input grows, on campus-day made larger, longer, or cut into clips.

`replay` has the HOG base and a twentieth of its training here, so that what shows is the pipeline's own cost.
"""

import tempfile
from pathlib import Path

from benchmarks.scene import parser
from sightloop.stream.recording import Recording
from testbed.videos import encode, loop, timed


def inputs(frames, folder):
    """Each with its name and its frames. All are at 5 frames a second."""

    def made(name, size, codec="libx264", images=None):
        return encode(images or (frame.image for frame in frames[:60]), folder / f"{name}.mp4", size, 5, codec)

    small = made("small", (320, 240))
    for name, source, length in (
        ("320×240, a minute", small, 300),
        ("320×240, 10 minutes", small, 3000),
        ("320×240, an hour", small, 18000),
        ("1440×1080, a minute", made("hd", (1440, 1080)), 300),
        ("1440×1080 in H.265, a minute", made("hevc", (1440, 1080), "libx265"), 300),
        ("3840×2880, a minute", made("4k", (3840, 2880)), 300),
    ):
        yield name, loop(source, folder / f"{source.stem}-{length}.mp4", length), length
    for count in 100, 1000:
        (clips := folder / f"clips-{count}").mkdir(exist_ok=True)
        content = loop(small, folder / "clip.mp4", 10).read_bytes()
        for number in range(count):  # A trailing box makes each a different recording.
            (clips / f"{number}.mp4").write_bytes(content + b"\0\0\0\x0cfree" + number.to_bytes(4))
        yield f"{count} clips of 2 s", clips, 10 * count


def main():
    options = parser(__doc__)
    options.add_argument("--no-replay", action="store_true", help="it takes most of the time")
    arguments = options.parse_args()
    frames = list(Recording(arguments.shared / "scenes" / "campus-day" / "adapt.mp4"))
    hog = arguments.runs / "manifold-campus-day" / "hog.safetensors"
    print("| input | `detect --tier fast`: s, MB | `eval`, every tenth frame | `replay` |")
    for name, source, length in inputs(frames, arguments.runs / "videos"):
        with tempfile.TemporaryDirectory() as scratch:
            folder, fast = Path(scratch), ("--run", arguments.runs / "campus-day", "--tier", "fast")
            (folder / "quick.yaml").write_text("effort: 0.05")
            (folder / "gt.txt").write_text("".join(f"{at},1,9,9,9,9\n" for at in range(1, length, 10)))
            quick = "--base", hog, "--config", folder / "quick.yaml"
            commands = [
                ("detect", source, *fast, "--output", folder / "found"),
                source.is_file() and ("eval", source, *fast, "--labels", folder / "gt.txt"),
                not arguments.no_replay and ("replay", source, "--run", folder / "run", *quick),
            ]
            cells = ["{:.1f}, {:.0f}".format(*timed(*each, watch_memory=True)) if each else "-" for each in commands]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
