"""How often each move is tried, and how boldly. These numbers affect speed only: any values sample exactly."""

import math
from collections.abc import Sequence

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard.chain import Effort
from bnpsim.models.mixture_hazard.combs import Combs
from bnpsim.models.mixture_hazard.large_atoms import (
    ALONE,
    BIRTH,
    DEATH,
    ONE_FIXED,
    ONE_MOVING,
    RESIZE,
    SHIFT,
    SHIFT_AND_RESIZE,
    STRETCH,
    TWO_FIXED,
    Proposals,
)
from bnpsim.models.mixture_hazard.state import Records, State
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain
from bnpsim.models.mixture_hazard.terrain import Terrain

# Each birth is matched by a death with the same helpers.
_STEP_SHARES = {
    (BIRTH, ALONE): 1,
    (BIRTH, ONE_FIXED): 2,
    (BIRTH, ONE_MOVING): 1,
    (BIRTH, TWO_FIXED): 3,
    (SHIFT, ALONE): 2,
    (SHIFT, ONE_MOVING): 2,
    (SHIFT, TWO_FIXED): 5,
    (STRETCH, ALONE): 1,
    (RESIZE, ALONE): 1,
    (RESIZE, ONE_FIXED): 5,
    (RESIZE, TWO_FIXED): 3,
}
_SMOOTH_SHARES = {
    (BIRTH, ALONE): 1,
    (BIRTH, ONE_MOVING): 2,
    (BIRTH, TWO_FIXED): 1,
    (SHIFT_AND_RESIZE, ALONE): 4,
    (SHIFT_AND_RESIZE, ONE_MOVING): 9,
    (SHIFT_AND_RESIZE, TWO_FIXED): 3,
    (RESIZE, ALONE): 1,
}
_MOVES_PER_ATOM = 20
_REGROUPING_SHARE = 0.12


class Tuner:
    def __init__(self, terrain: Terrain) -> None:
        self._terrain, self._step_kernel = terrain, isinstance(terrain, StepTerrain)
        self._birth_quantiles, self._location_steps = terrain.birth_quantiles(), terrain.location_steps()
        self._highest_threshold = terrain.threshold.least + terrain.threshold.slope * math.sqrt(
            terrain.cells.exposure.max()
        )
        self.expected_urn = min(float(terrain.small_events().sum()), terrain.events)

    def __call__(self, states: Sequence[State], warming_up: bool) -> tuple[Proposals, Effort]:
        """Settings that suit the chains' present states."""
        atoms = np.concatenate([state.atoms[: state.tally["atoms"][0]] for state in states])
        urn_size = float(np.mean([state.tally["members"][0] for state in states]))
        proposals = self._proposals(atoms, warming_up)
        return proposals, self._effort(len(atoms) / len(states), max(urn_size, self.expected_urn / 2), warming_up)

    def _proposals(self, atoms: Records, warming_up: bool) -> Proposals:
        sizes = atoms["jump"] * atoms["size_per_jump"]

        def typical(values: np.ndarray) -> float:
            return float(np.average(values, weights=sizes)) if len(atoms) else 1.0

        explained = 2 + typical(atoms["jump"] * atoms["exposure"])
        # Under a smooth kernel one or two giants hold most of the size, and the lesser atoms shape the tail.
        full_attention = max(
            1.0, typical(sizes) * (1 + self._terrain.measure.sigma) / (5 if self._step_kernel else 150)
        )
        # Drivers are often passed over, so deaths must be tried more often to keep pace with births.
        attention = np.sqrt(sizes / full_attention + self._terrain.thin_exposure / atoms["exposure"])
        deaths_per_birth = round(1 / np.append(np.minimum(attention, 1), 1).mean())
        shares = {}
        for (kind, helping), share in (_STEP_SHARES if self._step_kernel else _SMOOTH_SHARES).items():
            shares[DEATH if kind == BIRTH else kind, helping] = share * deaths_per_birth
            if kind == BIRTH:
                shares[kind, helping] = share
        largest = float(max(sizes.max(initial=10), warming_up * self._terrain.events / self._highest_threshold))
        period = float(self._terrain.comb_period or 1.0)
        return Proposals(
            recipes=np.repeat(list(shares), list(shares.values()), axis=0),
            deaths_per_birth=float(deaths_per_birth),
            birth_quantiles=self._birth_quantiles,
            largest_birth=largest,
            log_size_span=math.log(largest),
            full_attention=full_attention,
            thin_exposure=self._terrain.thin_exposure,
            location_steps=self._location_steps,
            jump_steps=self._jump_steps(explained),
            highest_bar=0.7 if self._step_kernel else 1.3,
            combs=Combs(
                period,
                tolerances=period / np.geomspace(8, 30, 8),
                steps=period / np.geomspace(5, 5 + explained / 100, 32),
                typical_jump=typical(atoms["jump"]),
                typical_size=typical(sizes),
            ),
        )

    def _jump_steps(self, explained: float) -> Floats:
        """Paired with the location steps. The shortest suits an atom that alone explains this many events."""
        if not self._step_kernel:
            return 1.5 * (self._location_steps / self._location_steps[0])
        usual = np.geomspace(1.5, 1.5 / explained**0.3, len(self._location_steps) - 6)
        return np.append(usual, np.geomspace(usual[-1], 1 / explained**0.5, 6))

    def _effort(self, atoms: float, urn_size: float, warming_up: bool) -> Effort:
        events = self._terrain.events
        large_moves = int(_MOVES_PER_ATOM * max(1 + atoms, events ** (1 / 3) / 2))
        comb_moves = int(large_moves * min(2.0, self._highest_threshold / 4)) if self._terrain.comb_period else 0
        # The urn gets more sweeps the more of the hazard it holds. In warm-up it must fill, and a cluster takes about
        # as many sweeps to grow as it has members.
        sweeps = min(3.0 if events < 1000 else 1.0, 0.1 + 4 * math.sqrt((3 + urn_size) / (1 + events)))
        if warming_up:
            sweeps = max(sweeps, 1 + self._highest_threshold / 5)
        urn_moves = int(sweeps * (3 + urn_size) + large_moves / 8) if events else 0
        regrouping_cost = 1 + events * min(1 + atoms, 30) / (30 if self._step_kernel else 5)
        return Effort(
            large_moves,
            comb_moves,
            urn_moves,
            min(1.0, _REGROUPING_SHARE * (large_moves + urn_moves) / regrouping_cost),
        )
