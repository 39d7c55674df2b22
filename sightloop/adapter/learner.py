"""All of learning: label an episode, or train a candidate and let the gate judge it, one step at a time."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from sightloop.adapter.mining.recorder import FIRST_KEYFRAMES
from sightloop.adapter.mining.teacher import Teacher
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.rounds import has_model, next_round, request_round
from sightloop.adapter.trainer import Trainer
from sightloop.adapter.training import Method, load_method
from sightloop.core.episode import Episode
from sightloop.core.verdict import Outcome, Verdict
from sightloop.models.bases.base import Base
from sightloop.serving.background import stored_background
from sightloop.storage.activity import Activity
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_controls, why_not_learning
from sightloop.storage.episodes import EpisodeStore, WaitingEpisode
from sightloop.storage.rounds import Round, RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

_log = logging.getLogger(__name__)

Task = Round | WaitingEpisode
_HEAD_START = 72
"""Keyframes by which a camera with no model may get ahead. One that can't be learned then stops holding others up."""
_JUDGING_SECONDS = 5.0
"""A guess, for the time that is shown."""


class Learner:
    """For all the cameras of a run. Its work waits in the run's records, so a kill loses at most one step.

    What it learns depends on the episodes, the order of the calls and the seed, and never on the clock.
    """

    def __init__(
        self,
        run: Run,
        base: Base,
        recipe: Recipe,
        seed: int = 0,
        report: Callable[[Activity], object] = lambda _: None,
        methods: Callable[[str], Method] = load_method,
        is_own: Callable[[Camera], bool] = lambda _: True,
    ) -> None:
        """`report` is called every few seconds during a step. `is_own` leaves some cameras to other learners."""
        self._is_own = is_own
        self._run, self._base, self._recipe, self._report = run, base, recipe, report
        self._settings = recipe.settings
        self._trainer = Trainer(run, recipe, seed, methods, base.cheaper_looks)
        self._teachers: dict[Camera, tuple[int, Teacher]] = {}
        self._newest_labelled: dict[Camera, int] = {}
        self._activity = Activity()

    def add(self, camera: Camera, episode: Episode) -> None:
        """Call within a transaction. A process that only records adds to the `EpisodeStore` itself."""
        EpisodeStore(self._run, camera).add(episode, self._settings.episode_bytes)

    def step(self) -> bool:
        """Does the next task. False if there was none."""
        task = self.next_task()
        if task:
            self.do(task)
        else:
            self.rest()
        return task is not None

    def do(self, task: Task) -> None:
        if isinstance(task, Round):
            self._train(task)
        else:
            self._label(task)

    def rest(self) -> None:
        """Reports that there is nothing to do."""
        self._tell(step="waiting", camera=None)

    def drain(self) -> None:
        """Steps until nothing is left to do."""
        while self.step():
            pass

    def next_task(self) -> Task | None:
        """A round that is due, or else the most useful episode of the camera that needs one most."""
        run = self._run
        if round := next_round(run, self._is_own):
            return round
        episodes = filter(None, (EpisodeStore(run, camera).most_useful() for camera in self._cameras()))
        allowed = [episode for episode in episodes if not why_not_learning(run, episode.camera)]
        return min(allowed, key=lambda episode: self._place_in_line(episode.camera), default=None)

    def _place_in_line(self, camera: Camera) -> tuple[int, int]:
        """New cameras get their first rounds one after another, since each that is learned frees the base for the rest.

        After that, the fewer keyframes a camera has had labelled the sooner it comes. One with a model waits.
        """
        keyframes = ReplayBuffer(self._run, camera).keyframes
        if not RoundLog(self._run, camera).latest_request(None)[0]:
            return 0, -keyframes
        return 1, keyframes + _HEAD_START * has_model(self._run, camera)

    def give_up(self, task: Task, why: str) -> None:
        with self._run.transaction():
            if isinstance(task, Round):
                RoundLog(self._run, task.camera).finish(task, Verdict(Outcome.FAILED, task.number, why))
            else:
                EpisodeStore(self._run, task.camera).drop(task)

    def request_long_round(self, camera: Camera) -> None:
        """On all that has been labelled, unless that has had one. Call when a camera's video has ended."""
        for method in self._settings.method:
            request_round(self._run, camera, method, ReplayBuffer(self._run, camera).keyframes, is_long=True)

    def use_spare_time(self) -> None:
        """A live camera's video never ends, so it gets its long round once its first keyframes are labelled."""
        for camera in self._cameras():
            if (
                ReplayBuffer(self._run, camera).keyframes >= FIRST_KEYFRAMES
                and not RoundLog(self._run, camera).had_long_round()
            ):
                self.request_long_round(camera)

    def _cameras(self) -> list[Camera]:
        return [camera for camera in self._run.cameras() if self._is_own(camera)]

    def _label(self, waiting: WaitingEpisode) -> None:
        run, camera, started = self._run, waiting.camera, time.monotonic()
        store, buffer = EpisodeStore(run, camera), ReplayBuffer(run, camera)
        self._tell(step="labelling", camera=camera.id)
        if not (episode := store.read(waiting)):
            self.give_up(waiting, "it is damaged")
            return
        batch = self._teacher_of(camera).label(episode)

        with run.transaction():
            if store.mark_labelled(waiting):
                on_trial = ModelStore(run, camera).kept_out()
                buffer.add(batch, int(self._settings.buffer_megabytes * 1e6), waiting.recorded_at, on_trial)
                if waiting.id > self._newest_labelled.get(camera, 0):
                    self._newest_labelled[camera] = waiting.id
                    buffer.set_background(batch.background)
                for method in self._settings.method:
                    request_round(run, camera, method, buffer.keyframes)
        _log.debug(f"labelled {batch.keyframes} keyframes of {camera.name} in {time.monotonic() - started:.1f} s")
        # The first episode includes loading the base, so a quicker pace is believed at once.
        measured = (time.monotonic() - started) / waiting.keyframes
        self._tell(keyframe_seconds=min(measured, 0.7 * self._activity.keyframe_seconds + 0.3 * measured))

    def _teacher_of(self, camera: Camera) -> Teacher:
        """A new one after an erasure, since the old one holds a background from before it."""
        erasures = read_controls(self._run, camera).erasures
        if camera not in self._teachers or self._teachers[camera][0] != erasures:
            background = stored_background(self._run, camera)
            self._teachers[camera] = erasures, Teacher(self._base, self._recipe.rules(), background, self._tell)
        return self._teachers[camera][1]

    def _train(self, round: Round) -> None:
        started, length = time.monotonic(), self._recipe.round_length(round.is_long)
        expected = self._activity.round_seconds * length

        def progress(share: float) -> None:
            elapsed = time.monotonic() - started
            total = elapsed / share if share >= 0.1 else expected
            left = max(total - elapsed, 0) + _JUDGING_SECONDS
            self._tell(step="training" if share < 1 else "judging", share=share, seconds_left=left)

        self._tell(step="training", camera=round.camera.id, share=0.0, seconds_left=expected)
        self._trainer.do(round, progress)
        _log.debug(
            f"round {round.number} ({round.method}) of {round.camera.name} took {time.monotonic() - started:.1f} s"
        )
        if round.number in self._run.versions(round.camera):
            self._tell(round_seconds=(time.monotonic() - started) / length)

    def _tell(self, **changes: object) -> None:
        self._activity = replace(self._activity, **changes)  # type: ignore[arg-type]
        self._report(self._activity)
