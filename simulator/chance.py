"""Random series whose beginning does not depend on their length, so that the simulated plant can advance."""

from dataclasses import dataclass
from math import exp, sqrt
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Chance:
    """Each name has a stream of its own: the same seed and name give the same values, however many are drawn."""

    seed: int
    length: int

    def _stream(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(name.encode())])

    def uniform(self, name: str) -> Floats:
        return self._stream(name).random(self.length)

    def happens(self, name: str, probability: float | Floats) -> NDArray[np.bool_]:
        return self.uniform(name) < probability

    def normal(self, name: str, spread: float | Floats = 1.0) -> Floats:
        return self._stream(name).standard_normal(self.length) * spread

    def factor(self, name: str, spread: float) -> Floats:
        """A log-normal multiplier with a median of one."""
        return np.exp(self.normal(name, spread))

    def wander(self, name: str, spread: float, memory_steps: float) -> Floats:
        """Drift that starts at zero and keeps returning to it (Ornstein–Uhlenbeck)."""
        kept = exp(-1 / memory_steps)
        kicks = self.normal(name, spread * sqrt(1 - kept**2) / (1 - kept))
        kicks[:1] = 0
        return pd.Series(kicks).ewm(alpha=1 - kept, adjust=False).mean().to_numpy(float)

    def set_point(self, name: str, spread: float, held_steps: float) -> Floats:
        """An offset that someone chooses anew every `held_steps` on average."""
        return self.normal(name, spread)[self._latest(f"{name} changes", 1 / held_steps).clip(0)]

    def episodes(self, name: str, every_steps: float, shortest: int, longest: int) -> NDArray[np.bool_]:
        """True during spells that begin at random."""
        began = self._latest(name, 1 / every_steps)
        lasts = shortest + self.uniform(f"{name} lasts") * (longest - shortest)
        return (began >= 0) & (np.arange(self.length) - began < lasts[began])

    def _latest(self, name: str, probability: float) -> NDArray[np.intp]:
        """The position of the latest occurrence, or -1 before the first."""
        return np.maximum.accumulate(np.where(self.happens(name, probability), np.arange(self.length), -1))
