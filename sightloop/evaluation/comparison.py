"""Training each of several methods and label schemes once, and scoring each model by itself, with no gate."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from sightloop.adapter.learner import Learner
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.trainer import sample_entries
from sightloop.adapter.training import NoCandidate, load_method
from sightloop.adapter.training.base_answers import with_base_answers
from sightloop.config import Settings
from sightloop.core.batch import Batch
from sightloop.core.codec import digest
from sightloop.core.deployment import TierPolicy
from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically
from sightloop.core.pictures import decompress
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.summary import Result
from sightloop.models.bases.base import Base, load_base, open_base, split_class_names
from sightloop.models.bases.cache import by_content, with_disk_cache
from sightloop.models.compute import Compute
from sightloop.models.trained import load_detector
from sightloop.serving.background import Background
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.predictor import Predictor
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import own_run
from sightloop.stream.recording import CutShort, Recording


@dataclass(frozen=True)
class Experiment:
    name: str
    method: str
    settings: Settings


class Comparison:
    """The base's answers and every finished result are kept in `folder`, named by all that they depend on."""

    def __init__(
        self,
        folder: Path,
        base: str,
        classes: Sequence[str],
        recordings: Sequence[Recording],
        heldout: HeldOut,
        say: Callable[[str], None],
        compute: Compute,
    ) -> None:
        self._folder, self._name, self._classes = folder, base, classes
        self._recordings, self._heldout, self._say = recordings, heldout, say
        files = _changed(getattr(open_base(base), "folder", Path(split_class_names(base)[0])))
        self._compute = compute
        self._base = load_base(base, classes, compute)
        self._model = metadata.version("sightloop"), base, files, classes
        self.cut_short: set[str] = set()
        """What was wrong with the recordings that couldn't be read to their end."""
        self._labelled: dict[str, list[Batch]] = {}
        self._recipe = functools.lru_cache(1)(functools.partial(Recipe, base, classes, compute=compute))

    def baseline(self) -> Result:
        self._say("scoring the base")
        return self._kept((), lambda: Result.of(self._heldout.precision(self._base.published.detect)))

    def result(self, experiment: Experiment, seed: int) -> Result | None:
        """None if the scheme leaves nothing to learn from."""
        settings, videos = experiment.settings, [recording.fingerprint() for recording in self._recordings]
        chosen = settings.model_dump_json(exclude={"cameras", "method", "base", "classes", "device", "scout"})
        chosen += "" if self._compute.device == "cpu" else " on a GPU"  # It fine-tunes differently.
        key = experiment.method, chosen, settings.source and _changed(settings.source), videos, seed
        return self._kept(key, lambda: self._train(experiment, seed))

    def _kept(self, key: object, work: Callable[[], Result | None]) -> Any:
        path = self._folder / f"{digest(self._model, self._heldout.key, key)}.json"
        if not path.exists():
            write_atomically(path, msgspec.json.encode(work()))
        return msgspec.json.decode(path.read_bytes(), type=Result | None)

    def _train(self, experiment: Experiment, seed: int) -> Result | None:
        recipe = self._recipe(experiment.settings)
        labelling = experiment.settings.labelling
        if labelling not in self._labelled:
            self._labelled[labelling] = self._label(recipe)
        job = recipe.training_job(self._labelled[labelling], None, is_long=True, seed=seed)
        if not any(batch.objects for batch in job.batches):
            return None
        try:
            trained = load_method(experiment.method)(
                job, lambda at: self._say(f"{experiment.name}, seed {seed}: {at:.0%}")
            )
        except NoCandidate:
            return None
        version = LoadedVersion(TierPolicy(1), trained.method, load_detector(trained, self._compute), trained.views)
        background = Background.stored(decompress(self._labelled[labelling][-1].background))
        predictor = Predictor(self._base, Tier.CANDIDATE, {Tier.CANDIDATE: version}, background)
        return Result.of(self._heldout.precision(lambda frame: predictor.predict(frame).found))

    def _label(self, recipe: Recipe) -> list[Batch]:
        """As much as one round of a replay would get."""
        base = self._teaching_base(recipe)
        with (
            tempfile.TemporaryDirectory(prefix="sightloop-") as scratch,
            own_run(Path(scratch), self._name, self._classes) as run,
        ):
            camera, recorder = run.register("camera", None), recipe.recorder(None, 0)
            # With no method, no round falls due and the learner only labels.
            only_labelling = replace(recipe, settings=recipe.settings.model_copy(update={"method": ()}))
            learner = Learner(run, base, only_labelling)
            for recording in self._recordings:
                for episode in recorder.record(self._readable(recording)):
                    self._say(f"labelling {recording.path.name}: frame {episode.frames[0].index}")
                    learner.add(camera, episode)
                    learner.drain()
            buffer = ReplayBuffer(run, camera)
            batches = buffer.read(sample_entries(buffer.entries(), np.random.default_rng(0)))
        looks = base.cheaper_looks
        return with_base_answers(batches, looks, lambda: None) if looks else batches

    def _teaching_base(self, recipe: Recipe) -> Base:
        base = with_disk_cache(self._folder / digest(self._model), self._base, by_content)
        # The paper's labels use one look, and no gate is here to need the other.
        return base if recipe.settings.labels == "mined" else Base(base.published, base.published)

    def _readable(self, recording: Recording) -> Iterator[Frame]:
        try:
            yield from recording
        except CutShort as error:
            self.cut_short.add(str(error))


@contextmanager
def own_folder(folder: Path) -> Iterator[None]:
    """Makes it if need be, and keeps other comparisons out."""
    lock = folder / "compare.lock"
    if folder.exists() and not lock.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} holds something other than a comparison; give a new or empty folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(lock, blocking=False):
            yield
    except Timeout:
        raise InputError(f"{folder} is in use by another comparison") from None


def _changed(path: Path) -> list[int]:
    return [file.stat().st_mtime_ns for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.exists()]
