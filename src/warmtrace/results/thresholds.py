"""Score thresholds shared by recording, clustering and review."""

# Most tracks score below this and few of those are people, so less is stored and computed for them.
LOW_SCORE = 0.25
# A neighbor that scores less than this fraction of a track's score is clutter relative to it.
COMPARABLE_SCORE_RATIO = 0.4
# Evidence this much above the score of a rejected entry needs another review.
REOPEN_SCORE_MARGIN = 0.2
