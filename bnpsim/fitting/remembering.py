"""One pass over a posterior for all the times that a fit's summary and figure need."""

from dataclasses import dataclass

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.posterior import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class _Remembered(Posterior):
    """`model` is the posterior that it stands for. `arrays` has some times, and the cumulative hazard at them."""

    def _cumulative_hazard(self, times: Floats) -> Floats:
        known = self.arrays["times"]
        place = np.minimum(np.searchsorted(known, times), len(known) - 1)
        values, new = self.arrays["values"].take(place, axis=-1), known[place] != times
        if new.any():
            values[..., new] = self.model.values("cumulative_hazard", times[new])
        return values

    def _hazard(self, times: Floats) -> Floats:
        return self.model.values("hazard", times)


class _RememberedSmooth(_Remembered):
    has_density = True


def remember(posterior: Posterior, *times: Floats) -> Posterior:
    """The same draws, which now give these times for free. A call's cost is mostly in the data, not in its times."""
    known = np.unique(np.concatenate(times))
    arrays = {"times": known, "values": posterior.values("cumulative_hazard", known)}
    kind = _RememberedSmooth if posterior.has_density else _Remembered
    return kind(posterior, posterior.data, posterior.chains, posterior.draws, arrays)
