"""The Lloyd loop. Python runs it where a pass is shared among threads or done in NumPy.

For a pass too short to share, the same function is compiled, so that a small fit pays nothing
for Python between its iterations.
"""

from typing import Any

from vqtools.native.arguments import Doubles1

LONGEST_STRIDE = 1.9  # At 2, a step no longer lowers the error.
COLLAPSE = 1e-6  # An error that falls to this share leaves a tally that is largely rounding.


def iterate(
    assign: Any, update: Any, context: Any, tol: float, stride: float, errors: Doubles1
) -> int:
    """Run until the centroids settle or the error collapses, for at most `len(errors)` iterations.

    Writes each iteration's error. Returns how many ran, negated if they ended settled.
    `stride` is the first iteration's; later ones adapt.
    """
    gain, taken = 0.0, stride
    for iteration in range(len(errors)):
        assign(context)
        errors[iteration], latest = update(context, stride)
        if not latest > tol * errors[iteration] or errors[iteration] <= COLLAPSE * errors[0]:
            return -1 - iteration
        following = stride
        if iteration:
            # Rows that follow a moving centroid pull it further, by the share `pull` of its move.
            # Going 1 / (1 - pull) times as far skips the steps in between.
            saved = errors[iteration - 1] - errors[iteration]
            pull = (saved / gain - taken * (2 - taken)) / (taken * taken)
            following = 1 / (1 - min(max(pull, 0.0), 1 - 1 / LONGEST_STRIDE))
        gain, taken, stride = latest, stride, following
    return len(errors)
