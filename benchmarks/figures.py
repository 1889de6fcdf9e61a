"""What a run has measured so far, and the targets that it is held to."""

import json
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

BUILD = Path("build").absolute()


@dataclass(frozen=True)
class Target:
    least: float = -math.inf
    most: float = math.inf
    note: str = ""

    def describe(self, value: float) -> str:
        bound = f"{self.most:,} or less" if self.most < math.inf else f"{self.least:,} or more"
        verdict = "met" if self.least <= value <= self.most else "missed"
        return f"{verdict:<8}{bound}{self.note}"


class Figures(dict[str, float]):
    def __init__(
        self, file: str, targets: Mapping[str, Target], ratios: Mapping[str, tuple[str, str]]
    ) -> None:
        """Each of the `ratios` is one figure over another, and is added when both exist."""
        BUILD.mkdir(exist_ok=True)
        self._file = BUILD / file
        self._targets = targets
        self._ratios = ratios

    def record(self, **found: float) -> None:
        """Writes the file at once: a run is long, and a later stage may fail."""
        self.update(found)
        for name, (above, below) in self._ratios.items():
            if above in self and below in self:
                self[name] = self[above] / self[below]
        rounded = {name: round(float(value), 3) for name, value in self.items()}
        self._file.write_text(json.dumps(rounded, indent=2) + "\n")
        for name in found:
            print(self._row(name), file=sys.stderr)

    def show(self) -> None:
        for name in self:
            print(self._row(name))

    def _row(self, name: str) -> str:
        target = self._targets[name].describe(self[name]) if name in self._targets else ""
        return f"{name:<32}{self[name]:>16,.2f}  {target}".rstrip()
