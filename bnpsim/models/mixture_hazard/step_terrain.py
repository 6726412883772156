"""Set-up for a step kernel. Times are on the kernel's clock."""

import numpy as np
from scipy import special

from bnpsim.arrays import Floats, Ints
from bnpsim.data import SurvivalData
from bnpsim.kernels import StepKernel
from bnpsim.measures import GeneralizedGamma
from bnpsim.models.mixture_hazard.jumps import OMITTED_VARIANCE, strips_for
from bnpsim.models.mixture_hazard.knots import tabulate_knots
from bnpsim.models.mixture_hazard.quantiles import mixture_quantiles
from bnpsim.models.mixture_hazard.remainder import AFFORDABLE_JUMPS, Cells, plan_remainder
from bnpsim.models.mixture_hazard.state import ATOM, Records, Threshold
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood, locate
from bnpsim.models.mixture_hazard.subdivision import subdivide_through
from bnpsim.models.mixture_hazard.terrain import Terrain
from bnpsim.numerics.jit import compiled

# log b moves by at most this in a cell, so the midpoint rule is good to about 4e-5.
CELL_TOLERANCE = 0.03
# Narrow near 0, where h has had little room to vary.
_FIRST_EDGES = np.concatenate([[0], 2.0 ** np.arange(-8, 0), np.arange(1, 65)]) / 64


class StepTerrain(Terrain):
    def __init__(self, kernel: StepKernel, measure: GeneralizedGamma, data: SurvivalData) -> None:
        self.measure, self.window = measure, kernel.window
        height, decay, lead, lag = map(float, self.window)
        self.event_times = kernel.clock(np.sort(data.time[data.event]))
        self.events = len(self.event_times)
        entries = kernel.clock(np.zeros(len(data)) if data.entry is None else np.sort(data.entry))
        self.last_locations = self.event_times + lead  # that cover each event
        self.knots = knots = tabulate_knots(kernel.clock(np.sort(data.time)), entries, self.event_times, decay)
        last, self.knot_times = knots.end, knots.rows["time"]
        empty_urn = np.zeros(self.events // 64 + 1, np.uint64), np.zeros(self.events // 64 + 1, np.int64)
        self._likelihood = StepLikelihood(
            height,
            decay,
            lead,
            lag,
            last / 2,
            bool(decay * last < 1100),
            self.event_times,
            knots,
            np.zeros(0),
            *empty_urn,
        )
        # With delayed entry the exposure can rise and fall wherever an end of the window passes a knot.
        turns = np.empty(0) if data.entry is None else np.append(self.knot_times + lead, self.knot_times - lag)
        edges = subdivide_through(turns, _FIRST_EDGES * (last + lead or 1.0), self.rate_at, CELL_TOLERANCE)
        middles = (edges[:-1] + edges[1:]) / 2
        self.cells = Cells(edges, np.ones(len(middles)), _exposure(self._likelihood, middles), self.rate_at(middles))
        # How far an atom is felt.
        self._span = min(1 / decay if decay else lead + lag, edges[-1])
        sample = self.event_times[:: max(1, self.events // 200)]
        self.crowd = float(np.median(self.events_in(sample - self._span, sample + self._span))) if self.events else 0
        # Sigma fills the urn, which a high threshold slows. But in a crowded window its large atoms cost more still.
        factors = np.array([0.33, 0.7, 0.7, 1.2]) / (
            1 + measure.sigma * np.array([1, 1, 0, 0] if self.comb_period else [1, 1, 2, 2])
        )
        least = max(0.8 - 0.6 * measure.sigma, 0.5)
        if self.events > 10_000:  # Its urn gets too few moves to shape the tail.
            least = 0.5 if self.comb_period else 0.1
        # With no combs, sweeps make large atoms cheap.
        factors *= 1 if self.comb_period else 0.6
        most = 0.5 + np.interp(self.crowd, (1500, 5000, 50_000, 500_000), factors) * self.crowd ** (1 / 3)
        self.threshold = self.choose_threshold(least, max(most, least), self.events, self.cells)

    def rate_at(self, locations: Floats) -> Floats:
        return self.measure.gamma_at(locations) + _exposure(self._likelihood, locations)

    def events_in(self, low: Floats, high: Floats) -> Ints:
        return np.searchsorted(self.event_times, high, "right") - np.searchsorted(self.event_times, low)

    def to_x(self, locations: Floats) -> Floats:
        return locations

    def new_likelihood(self) -> StepLikelihood:
        bits, before = self._likelihood.urn_bits.copy(), self._likelihood.urn_before.copy()
        return self._likelihood._replace(cell_edges=self.cells.edges, urn_bits=bits, urn_before=before)

    def birth_quantiles(self) -> Floats:
        edges, widths = self.cells.edges, np.diff(self.cells.edges)
        reached = self.events_in(edges[:-1] - self.window.lead, edges[:-1] + self._span) / self._span
        near = np.minimum(reached, self.events_in(edges[:-1] - self._span / 8, edges[1:] + self._span / 8) / self._span)
        # A step function needs steps in proportion to the cube root of the events' density.
        prior = self.prior_births()
        tail = prior * (self.cells.exposure < self.thin_exposure)
        start = widths / edges[1:] * (edges[1:] < edges[-1] / 64)
        return mixture_quantiles(edges, (0.32, prior), (0.5, widths * np.cbrt(near)), (0.15, tail), (0.03, start))

    def birth_quantiles_after(self, start: float) -> Floats:
        return mixture_quantiles(self.cells.edges, (1, self.prior_births() * (self.cells.edges[1:] > start)))

    def location_steps(self) -> Floats:
        spread = float(np.ptp(np.quantile(self.event_times, [0.05, 0.95]))) if self.events else 0.0
        longest = min(self._span, spread or self._span)
        # Most suit the crowded middle. A few suit the sparse tail, and a few a sharp rise.
        usual = 1.8 * longest / (1 + self.crowd) ** (0.28 - 0.06 * self.measure.sigma)
        short = usual / (1.3 * (1 + self.crowd) ** (1 / 12))
        ladders = [(longest, usual, 4), (usual, short, 26), (short / 3, short / (6 + 3 * self.crowd) ** 0.5, 2)]
        return 2.8 * np.concatenate([np.geomspace(*ladder) for ladder in ladders])

    @property
    def comb_period(self) -> float:
        return self.window.lead + self.window.lag if np.isfinite(self.window.lag) else 0.0

    def remainder_plan(self, threshold: Threshold) -> Records:
        """Each cell is drawn in the number of parts that makes it cheapest."""
        parts = 4 ** np.arange(6)[:, None]
        strips, cells = self._strips_needed(parts), np.arange(len(self.cells.rate))
        best = np.argmin(2 * parts + strips * self._jumps_per_strip, axis=0)
        return plan_remainder(self.cells, self.measure.sigma, threshold, strips[best, cells], parts[best, 0])

    def pooling_floors(self) -> Floats:
        return strips_for(self.measure.sigma).floors[self._strips_needed(1) - 1] / self.cells.rate

    @property
    def _jumps_per_strip(self) -> Floats:
        return self.measure.mean_mass * self.cells.jumps_per_strip(self.measure.sigma)

    def _strips_needed(self, parts: Ints | int) -> Ints:
        """Down to the highest floor at which spreading the dust costs h a negligible share of its variance.

        In units of 1 / b, that costs at most a quarter of the dust's variance in one part. Given the allocation, h has
        a variance of at least 1 - sigma for each event that shares these atoms, and the remainder's over the span.
        """
        sigma, (edges, _, _, rate) = self.measure.sigma, self.cells
        starts, ends, floors = edges[:-1], edges[1:], strips_for(sigma).floors
        before, after = self.events_in(starts - self._span, starts), self.events_in(ends, ends + self._span)
        density = self.measure.mean_mass * rate**sigma
        variance = np.minimum(before, after) + density * np.minimum(starts, self._span) / 2
        dust_share = np.clip(4 * OMITTED_VARIANCE * variance * parts / (density * (ends - starts)), OMITTED_VARIANCE, 1)
        needed = np.searchsorted(-special.gammainc(2 - sigma, floors), -dust_share) + 1
        affordable = self._jumps_per_strip * len(floors) <= AFFORDABLE_JUMPS
        return np.where(affordable, len(floors), np.minimum(needed, len(floors)))


@compiled
def _exposure(likelihood: StepLikelihood, locations: Floats) -> Floats:
    exposure, probe = np.zeros(len(locations)), np.empty(1, ATOM)
    for index in range(len(locations)):
        if locate(likelihood, probe[0], locations[index]):
            exposure[index] = probe[0].exposure
    return exposure
