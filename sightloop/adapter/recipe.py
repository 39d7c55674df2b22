"""What the settings mean for learning: how frames are picked and labelled, and what a method is given."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sightloop.adapter.mining.hard_positives import HardPositives
from sightloop.adapter.mining.label_rules import LabelRules
from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.adapter.rounds import LONG_ROUND, REPLAY_ROUND
from sightloop.adapter.training import TrainingJob
from sightloop.adapter.training.soft_labels import relabel
from sightloop.adapter.training.stills import SourceScores, Stills
from sightloop.config import Settings
from sightloop.core.batch import Batch
from sightloop.core.types import Checkpoint
from sightloop.models.bases.base import load_base
from sightloop.models.compute import CPU, Compute
from sightloop.serving.background import Background


@dataclass
class Recipe:
    base: str
    classes: Sequence[str]
    settings: Settings
    compute: Compute = CPU
    heartbeat: Callable[[], object] = lambda: None
    """Called often while the base looks at source images."""
    live: bool = True
    """False in a replay."""

    def round_length(self, is_long: bool) -> float:
        """In ordinary rounds."""
        if is_long:
            return LONG_ROUND
        return 1 if self.live else REPLAY_ROUND

    def recorder(self, background: Background | None, keyframes: int) -> EpisodeRecorder:
        return EpisodeRecorder(background, keyframes, every_frame=self.settings.labels != "mined")

    def rules(self) -> LabelRules | HardPositives:
        if self.settings.labels == "mined":
            return LabelRules(len(self.classes))
        threshold = self.settings.threshold
        return HardPositives(len(self.classes), self._source_scores if threshold == "auto" else threshold)

    def training_job(
        self, batches: Sequence[Batch], previous: Checkpoint | None, is_long: bool, seed: int
    ) -> TrainingJob:
        settings = self.settings
        batches = relabel(batches, settings, self._source_scores.scores if settings.soft_labels == "remap" else ())
        effort = settings.effort * self.round_length(is_long)
        return TrainingJob(
            batches,
            self.base,
            self.classes,
            previous,
            effort,
            seed,
            source=self._source,
            adversary=settings.adversary,
            mined=settings.labels == "mined",
            manifold=settings.manifold,
            device=self.compute.device,
        )

    @functools.cached_property
    def _source(self) -> Stills | None:
        return Stills(self.settings.source, self.classes) if self.settings.source else None

    @functools.cached_property
    def _source_scores(self) -> SourceScores:
        assert self._source
        return self._source.score(load_base(self.base, self.classes, self.compute).published, self.heartbeat)
