"""Choosing which stretches of a camera's video to learn from. It goes by the video alone, and runs no detector."""

from collections.abc import Iterable, Iterator

import numpy as np

from sightloop.adapter.mining.motion import MotionDetector
from sightloop.core.episode import MOST_BYTES, MOST_FRAMES, Episode, EpisodeFrame
from sightloop.core.pictures import compress, resized_within
from sightloop.core.types import LONGEST_GAP, Frame
from sightloop.serving import view
from sightloop.serving.background import BACKGROUND_SIDE, Background

FIRST_KEYFRAMES = 192
"""A new camera records all that moves until it has this many."""
KEYFRAMES_A_SECOND = 0.125
"""After that it earns them at this rate, so a busy camera can't keep the teacher busy for ever."""
_EAGER_SECONDS, _REST = 36.0, 4.0
"""Once it has recorded this long, each episode is followed by a rest so many times its length, for more variety."""
_MOST_SAVED = 72
"""Keyframes that a quiet camera saves up: enough for a crossing of ten seconds."""
_RESERVE = 36
"""Saved keyframes that only movement in an unusual place may spend."""
_EPISODE_KEYFRAMES = 12

_PROBE_SECONDS = 0.25
"""Between the frames that are checked for movement while nothing is being recorded."""
_SPACING = (0.03, 0.1)
"""Seconds between stored frames: for objects that are quick for their size, and for any others."""
_SLOW_STEP = 0.3
"""If frames are further apart than this, each is a keyframe. Otherwise every other one is."""
_STILL_SECONDS = 1.5
"""An episode ends when nothing has moved for this long."""
_EMPTY_SCENE_SECONDS = 120.0
"""How often a still scene is recorded, to teach what is no object, and what was always there."""

_UPKEEP_SECONDS = 2.0
_FEWEST_OBSERVATIONS = 8
"""A background with fewer can't tell the scene from what is in it, as when the camera pans."""
_YOUNG_OBSERVATIONS = 32
"""A background with fewer learns from every stored frame, so that it settles within the first episodes."""
_LONGEST_SIDE = 1280


class EpisodeRecorder:
    """For one camera. Give it frames in order, and store the episodes that it returns."""

    def __init__(self, background: Background | None = None, keyframes: int = 0, every_frame: bool = False) -> None:
        """`keyframes` is how many the camera has yielded before. `every_frame` records all, each as a keyframe."""
        self._background, self._every_frame = background, every_frame
        self._motion = MotionDetector()
        self._credit: float = _RESERVE + max(FIRST_KEYFRAMES - keyframes, _EPISODE_KEYFRAMES)
        self._charged = keyframes
        self._frames: list[EpisodeFrame] = []
        self._seconds_recorded = self._rest = 0.0
        self._last: Frame | None = None
        self._moved_at = self._upkept_at = -np.inf
        self._since_episode = np.inf
        """Seconds of video, over any number of recordings or connections."""

    def wants(self, segment: int, time: float) -> bool:
        """False for a frame that `add` would pass over, which needn't then be converted to pixels."""
        if self._every_frame or self._last is None or self._last.segment != segment:
            return True
        # One episode may follow another without a gap.
        recording = bool(self._frames) or self._since_episode == 0
        return time - self._last.time >= (_SPACING[0] if recording else _PROBE_SECONDS)

    def add(self, frame: Frame) -> list[Episode]:
        """Returns the episodes that this frame completes, usually none."""
        if frame.damaged or not self.wants(frame.segment, frame.time):
            return []
        episodes = []
        if not self._continues(frame):
            episodes += self.flush()
        elif self._frames and not self._is_worth_storing(frame):
            return []
        self._advance_to(frame)

        moving_cells = self._motion.detect(frame)
        if moving_cells.any():
            self._moved_at = frame.time
        starting = not self._frames and self._should_start(moving_cells)
        if self._frames or starting or frame.time - self._upkept_at >= _UPKEEP_SECONDS:
            episodes += self._keep_up_background(frame)
        if self._frames or starting:
            self._store(frame)
            self._motion.note_recorded(moving_cells)
            if self._is_complete():
                episodes += self.flush()
        return episodes

    def record(self, frames: Iterable[Frame]) -> Iterator[Episode]:
        """All the episodes of these frames, the last one too."""
        for frame in frames:
            yield from self.add(frame)
        yield from self.flush()

    def flush(self) -> list[Episode]:
        """Ends the episode that is being recorded, if there is one, and returns it."""
        frames, self._frames = self._frames, []
        usefulness = self._motion.end_episode()
        if not frames or not self._last or not self._background:
            return []
        if self._background.observations < _FEWEST_OBSERVATIONS:
            return []
        if not frames[-1].is_keyframe:
            frames.pop()
        episode = Episode(tuple(frames), self._last.size, compress(self._background.image), usefulness)
        self._since_episode = 0
        self._charged += episode.keyframes
        if usefulness:
            self._credit -= episode.keyframes
            seconds = frames[-1].time - frames[0].time
            self._seconds_recorded += seconds
            if self._credit > _MOST_SAVED and self._seconds_recorded > _EAGER_SECONDS:
                self._rest = _REST * seconds
        return [episode]

    def refund(self, keyframes: int) -> None:
        """Gives back what was recorded beyond these, which are all that the teacher has found worth its looks."""
        if (spared := self._charged - keyframes) <= 0:
            return
        most = max(_RESERVE + FIRST_KEYFRAMES - keyframes, _MOST_SAVED, self._credit)
        self._credit = min(self._credit + spared, most)
        self._seconds_recorded *= keyframes / self._charged
        self._charged = keyframes

    def _continues(self, frame: Frame) -> bool:
        last = self._last
        if last is None or (frame.segment, frame.size) != (last.segment, last.size):
            return False
        return 0 < frame.time - last.time <= LONGEST_GAP

    def _is_worth_storing(self, frame: Frame) -> bool:
        if self._every_frame or frame.time - self._frames[-1].time >= _SPACING[1] - 1e-3:
            return True
        return self._background is not None and self._motion.has_moved_far(frame, self._background.image)

    def _advance_to(self, frame: Frame) -> None:
        if self._last and self._last.segment == frame.segment:
            elapsed = max(frame.time - self._last.time, 0)
            earned = min(self._credit + elapsed * KEYFRAMES_A_SECOND, _MOST_SAVED)
            self._credit = max(self._credit, earned)
            self._rest -= elapsed
            self._since_episode += elapsed
            self._motion.advance(elapsed)
        else:
            self._moved_at, self._upkept_at = frame.time, -np.inf
            if self._background:
                self._background.loosen(16)
        self._last = frame

    def _should_start(self, moving_cells: np.ndarray) -> bool:
        if self._every_frame:
            return True
        spare = self._credit - _EPISODE_KEYFRAMES
        moving_cells = self._motion.without_restless(moving_cells)
        if not moving_cells.any():
            return spare >= _RESERVE and self._since_episode >= _EMPTY_SCENE_SECONDS
        if self._motion.is_unusual(moving_cells):
            return spare >= 0
        return spare >= _RESERVE and self._rest <= 0

    def _keep_up_background(self, frame: Frame) -> list[Episode]:
        """A disturbance ends the episode, which is then returned, and starts a new background."""
        episodes = []
        if self._background is None or not self._background.fits(view.shrunk(frame)):
            episodes = self.flush()
            self._background = Background(frame.image)
        young = self._background.observations < _YOUNG_OBSERVATIONS
        if young or frame.time - self._upkept_at >= _UPKEEP_SECONDS:
            self._background.update(resized_within(frame, BACKGROUND_SIDE), frame.size, np.zeros((0, 4), np.float32))
            self._upkept_at = frame.time
        return episodes

    def _store(self, frame: Frame) -> None:
        before = self._frames[-1] if self._frames else None
        is_between = before is not None and before.is_keyframe and frame.time - before.time < _SLOW_STEP
        jpeg = compress(resized_within(frame, _LONGEST_SIDE))
        self._frames.append(EpisodeFrame(jpeg, frame.index, frame.time, self._every_frame or not is_between))

    def _is_complete(self) -> bool:
        frames = self._frames
        if not frames[-1].is_keyframe:
            return False
        if len(frames) >= MOST_FRAMES or sum(len(frame.jpeg) for frame in frames) > MOST_BYTES:
            return True
        if self._every_frame:
            return False
        is_still = frames[-1].time - max(self._moved_at, frames[0].time) >= _STILL_SECONDS
        return is_still or sum(frame.is_keyframe for frame in frames) >= _EPISODE_KEYFRAMES
