"""The neutral-to-the-right update, and the paths that it gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim.arrays import Floats, Keys
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.models.neutral.cells import Cells, make_cells, weigh
from bnpsim.models.neutral.diffuse import diffuse_paths
from bnpsim.models.neutral.guess import DiscreteGuess, as_guess, nearest_atom
from bnpsim.models.neutral.jumps import beta_jumps, weighted_jumps
from bnpsim.models.neutral.pieces import Pieces, Stops, make_pieces, make_stops, power_of_two_above
from bnpsim.posterior import Posterior

if TYPE_CHECKING:
    from bnpsim.models.neutral.prior import NeutralToTheRight

MAX_JUMPS = 300_000_000
MAX_LEVEL = 1e100
# This far past the data on the guess's scale, the mean of S under the beta family is below exp(-this).
_NOBODY_LEFT = 1024.0
_WEIGHTS_AT_ONCE = 30_000


class Update:
    """A prior and the data's cells: everything about the posterior that is not random."""

    def __init__(self, prior: NeutralToTheRight, data: SurvivalData | None) -> None:
        self.prior, self.guess = prior, as_guess(prior.guess)
        self.cells: Cells = make_cells(data)
        self.event_cells = np.flatnonzero(self.cells.deaths)
        self.event_times = self.cells.ends[self.event_cells]
        self.event_first, self.deaths = self.cells.first[self.event_cells], self.cells.deaths[self.event_cells]
        self._pieces: dict[float, Pieces] = {}

    def check(self) -> None:
        """Meet any fault in the prior, such as a negative c, now and not when a curve is first asked for."""
        if isinstance(self.guess, DiscreteGuess):
            self.beta_factors(0.0)
        else:
            self.pieces(0.0)

    def levels(self, times: Floats) -> Floats:
        """The guess's cumulative hazard at increasing times."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.maximum.accumulate(self.guess.cumulative_hazard(times))

    @cached_property
    def cell_levels(self) -> Floats:
        return np.append(self.levels(self.cells.ends[:-1]), np.inf)

    @cached_property
    def last_level(self) -> float:
        return float(self.cell_levels[:-1].max(initial=0))

    @cached_property
    def event_concentration(self) -> Floats:
        return self.prior.concentration(self.event_times, self.cell_levels[self.event_cells])

    def pieces(self, level: float) -> Pieces:
        """Pieces that reach at least to `level`."""
        horizon = power_of_two_above(self.last_level)
        top = max(horizon, power_of_two_above(level))
        if top not in self._pieces:
            self._pieces[top] = make_pieces(self.prior.knots(top), self.cell_levels, self.cells.at_risk, horizon)
        return self._pieces[top]

    def beta_factors(self, until: float) -> tuple[Floats, Floats, Floats]:
        """For the beta family: the fixed times at which S is multiplied by Beta(surviving, dying), and those two."""
        if not isinstance(self.guess, DiscreteGuess):
            outliving = self.cells.at_risk[self.event_cells] - self.deaths
            return self.event_times, self.event_concentration + outliving, self.deaths.astype(float)
        times, log_mass, log_beyond = self.guess.atoms(max(until, self.event_times.max(initial=0)))
        atom = nearest_atom(times, self.event_times)
        times[atom] = self.event_times
        dying = np.bincount(atom, self.deaths, len(times))
        survivors = self.cells.at_risk[np.searchsorted(self.cells.ends, times)] - dying
        log_reached = np.logaddexp(log_mass, log_beyond)
        c = self.prior.concentration(times, -log_reached)
        return times, c * np.exp(log_beyond - log_reached) + survivors, c * np.exp(log_mass - log_reached) + dying

    def paths(self, keys: Keys, times: Floats, bounded: bool) -> Floats:
        """H, or if `bounded` the integrated hazard, as (draw, time), for subjects of weight 1."""
        if self.prior.beta_family:
            jump_times, surviving, dying = self.beta_factors(times[-1])
            paths = beta_jumps(keys, dying, surviving, np.searchsorted(jump_times, times, "right"), bounded)
        else:
            survivors = (self.cells.at_risk - self.cells.deaths)[None, self.event_cells]
            paths = self._weighted_jumps(keys, times, np.empty((0, 0)), survivors, bounded)
        if not isinstance(self.guess, DiscreteGuess):
            self._add_diffuse(
                paths, keys, self.cells.at_risk[None].astype(float), self._stops(times, keys, bounded), bounded
            )
        return paths

    def weighted_paths(self, keys: Keys, times: Floats, betas: Floats, covariates: Floats) -> Floats:
        """H for a subject of weight 1, where each draw gives the data's rows the weights exp(covariates @ beta)."""
        columns = np.ascontiguousarray(covariates[self.cells.order].T)
        paths, stops = np.empty((len(keys), len(times))), self._stops(times, keys, False)
        batch = max(1, _WEIGHTS_AT_ONCE // len(covariates))
        for rows in (slice(first, first + batch) for first in range(0, len(keys), batch)):
            weights, risk, survivors = weigh(self.cells, betas[rows] @ columns, self.event_cells)
            paths[rows] = self._weighted_jumps(keys[rows], times, weights, survivors, False)
            self._add_diffuse(paths[rows], keys[rows], risk, stops, False)
        return paths

    def _weighted_jumps(
        self, keys: Keys, times: Floats, weights: Floats, survivors: np.ndarray, bounded: bool
    ) -> Floats:
        b, counts = self.event_concentration + survivors, np.searchsorted(self.event_times, times, "right")
        return weighted_jumps(keys, weights, self.event_first, self.deaths, b, counts, self.prior.beta_family, bounded)

    def _add_diffuse(self, paths: Floats, keys: Keys, risk: Floats, stops: Stops, bounded: bool) -> None:
        finite = len(stops.level)
        paths[:, finite:] = np.inf
        if finite:
            pieces = self.pieces(stops.level[-1])
            paths[:, :finite] += diffuse_paths(keys, pieces, risk, stops, self.prior.beta_family, bounded)

    def _stops(self, times: Floats, keys: Keys, bounded: bool) -> Stops:
        """The stops for those times at which the paths are finite."""
        levels, soon_infinite = self.levels(times), self.prior.vanishes and not bounded
        levels = levels[levels <= (self.last_level + _NOBODY_LEFT if soon_infinite else MAX_LEVEL)]
        top = levels.max(initial=0)
        pieces = self.pieces(top)
        # The beta family has up to one large jump for each level, and the integrated hazard needs every small one.
        jumps = top * (self.prior.beta_family and not soon_infinite) + 40 * pieces.shape.sum() * bounded
        if jumps * len(keys) > MAX_JUMPS:
            raise InputError(
                f"these paths need about {jumps * len(keys):.1e} jumps, and the limit is {MAX_JUMPS:.0e}; the guess's "
                f"cumulative hazard reaches {top:.3g}, so check its unit of time, or ask for earlier times"
            )
        return make_stops(pieces, levels)


@dataclass(frozen=True, eq=False, repr=False)
class NeutralPosterior(Posterior):
    """Exact independent paths. A draw is stored as the key from which it is replayed."""

    @cached_property
    def update(self) -> Update:
        return Update(self.model, self.data)

    def _cumulative_hazard(self, times: Floats) -> Floats:
        return self.update.paths(self._keys, times, bounded=False)

    def _survival(self, times: Floats) -> Floats:
        update = self.update
        # Paths cost in proportion to how far they go, so stop where S is 0 in floating point.
        alive = len(times)
        if self.model.beta_family and not isinstance(update.guess, DiscreteGuess):
            alive = int(np.searchsorted(update.levels(times), update.last_level + _NOBODY_LEFT, "right"))
        if alive == len(times):
            return super()._survival(times)
        survival = np.zeros((len(self._keys), len(times)))
        if alive:
            survival[:, :alive] = super()._survival(times[:alive])
        return survival

    def _integrated_hazard(self, times: Floats) -> Floats:
        return self.update.paths(self._keys, times, bounded=True)

    @property
    def _keys(self) -> Keys:
        return np.array(self.arrays["keys"]).ravel()

    def integrated_hazard(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        """The integral of dF(u) / S(u-) over [0, t], which Nelson-Aalen estimates. S is its product integral."""
        return self.curve("integrated_hazard", times, covariates)
