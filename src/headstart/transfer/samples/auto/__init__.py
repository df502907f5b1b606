"""The default method: one model of the fleet, in which the target is one more unit.

The model is fitted to the sources, and each source's part of it is tried on the target's rows
(`evidence`). Sources may differ from the target in any smooth way, since the model learns that.
Three things it cannot learn from so few rows, and they are settled first:

1. `relabelling` matches a source's action labels to the target's.
2. `regions` confines a source that agrees with the target only in places.
3. `evidence` tells which sources are related to the target at all.

Then the target joins the model. `rebuild` rewrites the kept rows as the target would have logged
them, for the learners that need no model, and `explain` puts it all into words.
"""

from headstart.transfer.samples.auto.method import Auto

__all__ = ["Auto"]
