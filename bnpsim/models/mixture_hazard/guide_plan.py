"""Two passes for a guide: a rough table finds where the posterior lies, and a fine one is kept to that band."""

from collections.abc import Iterator

import numpy as np

from bnpsim.arrays import Ints
from bnpsim.models.mixture_hazard.guide_grid import Coarseness, GuideGrid, make_grid, waiting_if_flat
from bnpsim.models.mixture_hazard.guide_spread import likely_nodes
from bnpsim.models.mixture_hazard.guide_table import (
    BLOCKS_IN_STAGE,
    Guide,
    plan_stages,
    room_for_band,
    tabulate_guide,
    tabulate_sizes,
)
from bnpsim.models.mixture_hazard.state import Records
from bnpsim.models.mixture_hazard.step_terrain import StepTerrain

_ROUGH = Coarseness(nodes=1.0, events=1.0, clusters=0.4)
_FINE = (Coarseness(0.23, 0.09, 0.025), Coarseness(0.2, 0.035, 0.01), Coarseness(0.15, 0.016, 0.005))
_SLIGHT_SHARE = 0.2
# The rough table first allows this many times the events that would wait under a flat hazard, plus some spare.
_MARGINS, _SPARE = (2.5, 10.0, np.inf), 60
# A fine table keeps the nodes that have this chance in the rough one, and pads them with rough nodes and some events.
_ROUGHLY_NEGLIGIBLE, _PADDINGS, _EVENTS_IN_PADDING = 1e-11, (1, 4, 16), 5
_NEGLIGIBLE = 1e-7
# For all the tables, in products of two numbers: a second or two, which is wasted if the split sampler must take over.
_MOST_WORK = 2e9
# Past this many events the split sampler is slower too, so the work may grow, up to twofold.
_MANY_EVENTS = 250_000


class Planner:
    def __init__(self, terrain: StepTerrain) -> None:
        self._terrain, self._work = terrain, 0.0
        self._waiting = waiting_if_flat(terrain.event_times, float(terrain.window.decay))
        self._sizes = tabulate_sizes(terrain.measure.sigma, terrain.events)

    def guides(self) -> Iterator[Guide]:
        """Finer and finer ones, until they would take too long, or no band is seen to hold the posterior."""
        rough = make_grid(self._terrain, self._waiting, _ROUGH)
        if rough is None or (spans := self._rough_spans(rough)) is None:
            return
        paddings = list(_PADDINGS)
        for coarseness in _FINE:
            fine, found = make_grid(self._terrain, self._waiting, coarseness), None
            while fine and paddings and not found:
                stages = plan_stages(fine, *_likely_range(rough, spans, paddings[0], fine), _SLIGHT_SHARE)
                if not (found := self._tabulate(fine, stages, _NEGLIGIBLE)):
                    paddings.pop(0)
            if not found:
                return
            yield found[0]

    def _rough_spans(self, grid: GuideGrid) -> Ints | None:
        first, last = grid.blocks["first"], grid.blocks["last"]
        for margin in _MARGINS:
            stages = plan_stages(grid, first, last + margin * (self._waiting[first] + _SPARE), slight_share=0)
            if found := self._tabulate(grid, stages, _ROUGHLY_NEGLIGIBLE):
                return found[1]
        return None

    def _tabulate(self, grid: GuideGrid, stages: Records, least: float) -> tuple[Guide, Ints] | None:
        """A table and its `likely_nodes`, unless it costs too much or they reach a place where a band was cut short."""
        widths = stages["high"] - stages["low"]
        self._work += BLOCKS_IN_STAGE * np.sum(widths * (widths / 2 + 100))
        if self._work > _MOST_WORK * np.clip(self._terrain.events / _MANY_EVENTS, 1, 2):
            return None
        guide = tabulate_guide(grid, self._sizes, stages)
        spans = likely_nodes(guide, room_for_band(guide), least)
        low, high = (np.repeat(stages[side], BLOCKS_IN_STAGE)[: len(spans)] for side in ("low", "high"))
        clear_below = (spans[:, 0] > low) | (grid.nodes[low] <= grid.blocks["first"])
        clear_above = (spans[:, 1] < high - 1) | (high == len(grid.nodes))
        return (guide, spans) if np.all(clear_below & clear_above) else None


def _likely_range(rough: GuideGrid, spans: Ints, padding: int, fine: GuideGrid) -> tuple[Ints, Ints]:
    """Of the unclaimed events in each fine block."""
    # A walk leaves a block where it enters the one before.
    starts, lowest = rough.blocks["start"], np.append(0, spans[:-1, 0])
    fewest = rough.nodes.take(lowest - padding, mode="clip") - _EVENTS_IN_PADDING * padding
    most = rough.nodes.take(spans[:, 1] + padding, mode="clip") + _EVENTS_IN_PADDING * padding
    at_start, at_end = (
        np.searchsorted(starts, fine.blocks["start"], "right"),
        np.searchsorted(starts, fine.blocks["end"]),
    )
    return np.maximum(fewest[at_start - 1], fine.blocks["first"]), most[at_end - 1]
