import pytest

from sightloop.core.verdict import Outcome, TrialScores, Verdict, describe
from sightloop.storage.schema import read_verdict

TRIALS = TrialScores(3, (90.0, 95.25, 80.0)), TrialScores(2, raises_false_alarms=True)


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        (Verdict(Outcome.STARTED), "the base"),
        (Verdict(Outcome.CHOSEN), "you chose the base"),
        (Verdict(Outcome.FAILED, 4, "it died"), "v4 failed: it died"),
        (
            Verdict(Outcome.ROLLED_BACK, 2, overruled=True),
            "your choice stands. The gate would have had: v2 rolled back",
        ),
        (
            Verdict(Outcome.PROMOTED, 3, trials=TRIALS),
            "v3 promoted. AP50 on mined labels: v3 90.0 alone, 95.2 at best, against the base's 80.0; "
            "v2 raises false alarms",
        ),
    ],
)
def test_wording(verdict, words):
    assert describe(verdict) == words


@pytest.mark.parametrize(
    ("words", "outcome"), [("not trained: no", Outcome.NOT_TRAINED), ("v1 refused", Outcome.UNKNOWN)]
)
def test_the_words_that_earlier_formats_stored_are_shown_as_they_were(words, outcome):
    assert (read_verdict(words).outcome, describe(read_verdict(words))) == (outcome, words)
