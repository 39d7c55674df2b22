"""Why a round ended as it did, or why what serves changed. Code reads the fields, and people get `describe`."""

from enum import StrEnum, auto

from msgspec import Struct

from sightloop.core.deployment import version_name


class Outcome(StrEnum):
    STARTED = auto()
    """A new camera is served by the base."""
    PROMOTED = auto()
    UNPROVEN = auto()
    """It doesn't serve, but is no worse than those before it, so training goes on from it."""
    REFUSED = auto()
    ROLLED_BACK = auto()
    NOT_TRAINED = auto()
    FAILED = auto()
    CHOSEN = auto()
    """By the owner."""
    UNKNOWN = auto()
    """Run formats before 4 stored only words, which are then the reason."""


class TrialScores(Struct, frozen=True):
    """One version's AP50 on mined labels, in percent: alone, in its best fusion, and the base's on the same frames."""

    version: int
    ap50: tuple[float, float, float] | None = None
    """None if the trial had too few objects."""
    raises_false_alarms: bool = False


class Verdict(Struct, frozen=True, omit_defaults=True):
    outcome: Outcome
    version: int = 0
    reason: str = ""
    trials: tuple[TrialScores, ...] = ()
    overruled: bool = False
    """The owner's choice stood, so the outcome is only what the gate would have done."""
    damaged_batches: int = 0


def describe(verdict: Verdict) -> str:
    name = version_name(verdict.version)
    openings = {
        Outcome.STARTED: name,
        Outcome.CHOSEN: f"you chose {name}",
        Outcome.UNPROVEN: f"{name} not shown to be better",
        Outcome.NOT_TRAINED: "not trained",
        Outcome.UNKNOWN: "",
    }
    opening = openings.get(verdict.outcome, f"{name} {verdict.outcome.replace('_', ' ')}")
    words = ": ".join(filter(None, [opening, verdict.reason]))
    if verdict.trials:
        words += f". AP50 on mined labels: {'; '.join(map(_describe_trial, verdict.trials))}"
    if verdict.overruled:
        words = f"your choice stands. The gate would have had: {words}"
    if verdict.damaged_batches:
        words += f". Damaged batches dropped from the buffer: {verdict.damaged_batches}"
    return words


def _describe_trial(trial: TrialScores) -> str:
    if trial.ap50:
        alone, fused, base = trial.ap50
        return f"v{trial.version} {alone:.1f} alone, {fused:.1f} at best, against the base's {base:.1f}"
    finding = "raises false alarms" if trial.raises_false_alarms else "met too few objects in views that it knows"
    return f"v{trial.version} {finding}"
