"""Figures, gathered over rounds and printed as a table or JSON."""

import json
from collections import defaultdict
from statistics import median

from absl import logging
from rich.console import Console
from rich.table import Table


class Report:
    def __init__(self) -> None:
        self._figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, stage: str, **figures: float) -> None:
        logging.info(f"{stage}: {_text(figures)}")
        for name, value in figures.items():
            self._figures[stage][name].append(value)

    def medians(self) -> dict[str, dict[str, float]]:
        return {
            stage: {name: median(values) for name, values in figures.items()}
            for stage, figures in self._figures.items()
        }

    def print(self, as_json: bool) -> None:
        if as_json:
            print(json.dumps(self.medians(), indent=2))
            return
        table = Table("Stage", "Medians")
        for stage, figures in self.medians().items():
            table.add_row(stage, _text(figures))
        Console().print(table)


def _text(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:,.4g}" for name, value in figures.items())
