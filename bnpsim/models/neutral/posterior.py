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
from bnpsim.models.neutral.cells import Cells, make_cells
from bnpsim.models.neutral.diffuse import diffuse_paths
from bnpsim.models.neutral.guess import DiscreteGuess, as_guess, nearest_atom
from bnpsim.models.neutral.jumps import beta_jumps, weighted_jumps
from bnpsim.models.neutral.pieces import Pieces, Stops, make_pieces, make_stops, power_of_two_above
from bnpsim.posterior import Posterior

if TYPE_CHECKING:
    from bnpsim.models.neutral.prior import NeutralToTheRight

MAX_JUMPS = 2_000_000_000
MAX_LEVEL = 1e100
# This far past the data on the guess's scale, the mean of S under the beta family is below exp(-this).
_NOBODY_LEFT = 1024.0


class Update:
    """A prior and the data's cells: everything about the posterior that is not random."""

    def __init__(self, prior: "NeutralToTheRight", data: SurvivalData | None) -> None:
        self.prior, self.guess = prior, as_guess(prior.guess)
        self.cells: Cells = make_cells(data)
        self.event_cells = np.flatnonzero(self.cells.deaths)
        self.event_times = self.cells.ends[self.event_cells]
        self._pieces: dict[float, Pieces] = {}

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

    def stops(self, levels: Floats, draws: int, bounded: bool) -> tuple[Pieces, Stops]:
        pieces = self.pieces(levels[-1])
        stops = make_stops(pieces, levels)
        # The integrated hazard needs every jump above rounding error.
        jumps = 40 * pieces.shape.sum() * bounded + (levels[-1] if self.prior.beta_family else 0)
        if self.prior.vanishes and not bounded:
            jumps = min(jumps, _NOBODY_LEFT)
        if jumps * draws > MAX_JUMPS:
            raise InputError(
                f"these paths need about {jumps * draws:.1e} jumps, and the limit is {MAX_JUMPS:.0e}: the guess's "
                f"cumulative hazard reaches {levels[-1]:.3g}. Check its unit of time, or ask for earlier times"
            )
        return pieces, stops

    def beta_factors(self, until: float) -> tuple[Floats, Floats, Floats]:
        """For the beta family: the fixed times at which S is multiplied by Beta(surviving, dying), and those two."""
        deaths = self.cells.deaths[self.event_cells]
        if not isinstance(self.guess, DiscreteGuess):
            survivors = self.cells.at_risk[self.event_cells] - deaths
            return self.event_times, self.event_concentration + survivors, deaths.astype(float)
        times, log_mass, log_beyond = self.guess.atoms(max(until, self.event_times.max(initial=0)))
        atom = nearest_atom(times, self.event_times)
        times[atom] = self.event_times
        dying = np.bincount(atom, deaths, len(times))
        survivors = self.cells.at_risk[np.searchsorted(self.cells.ends, times)] - dying
        log_reached = np.logaddexp(log_mass, log_beyond)
        c = self.prior.concentration(times, -log_reached)
        return times, c * np.exp(log_beyond - log_reached) + survivors, c * np.exp(log_mass - log_reached) + dying

    def paths(self, keys: Keys, times: Floats, bounded: bool, weighed: tuple[Floats, ...] | None = None) -> Floats:
        """H, or if `bounded` the integrated hazard, as (draw, time). `weighed` is from `cells.weigh`, by draw."""
        paths = self._fixed_jumps(keys, times, bounded, weighed)
        if isinstance(self.guess, DiscreteGuess):
            return paths
        levels = self.levels(times)
        reach = self.last_level + _NOBODY_LEFT if self.prior.vanishes and not bounded else MAX_LEVEL
        finite = np.searchsorted(levels, reach, "right")
        paths[:, finite:] = np.inf
        if finite:
            pieces, stops = self.stops(levels[:finite], len(keys), bounded)
            risk = self.cells.at_risk[None].astype(float) if weighed is None else weighed[1]
            paths[:, :finite] += diffuse_paths(keys, pieces, risk, stops, self.prior.beta_family, bounded)
        return paths

    def _fixed_jumps(self, keys: Keys, times: Floats, bounded: bool, weighed: tuple[Floats, ...] | None) -> Floats:
        if weighed is None and self.prior.beta_family:
            jump_times, surviving, dying = self.beta_factors(times[-1])
            return beta_jumps(keys, dying, surviving, np.searchsorted(jump_times, times, "right"), bounded)
        first, deaths = self.cells.first[self.event_cells], self.cells.deaths[self.event_cells]
        weights, survivors = np.empty((0, 0)), (self.cells.at_risk[self.event_cells] - deaths)[None]
        if weighed is not None:
            weights, _, survivors = weighed
        b, counts = self.event_concentration + survivors, np.searchsorted(self.event_times, times, "right")
        return weighted_jumps(keys, weights, first, deaths, b, counts, self.prior.beta_family, bounded)


@dataclass(frozen=True, eq=False, repr=False)
class NeutralPosterior(Posterior):
    """Exact independent paths. A draw is stored as the key from which it is replayed."""

    @cached_property
    def _update(self) -> Update:
        return Update(self.model, self.data)

    def _cumulative_hazard(self, times: Floats) -> Floats:
        return self._update.paths(self._keys, times, bounded=False)

    def _survival(self, times: Floats) -> Floats:
        update = self._update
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
        return self._update.paths(self._keys, times, bounded=True)

    @property
    def _keys(self) -> Keys:
        return np.array(self.arrays["keys"]).ravel()

    def integrated_hazard(self, times: ArrayLike, covariates: Any = None) -> xr.DataArray:
        """The integral of dF(u) / S(u-) over [0, t], which Nelson-Aalen estimates. S is its product integral."""
        return self.curve("integrated_hazard", times, covariates)
