"""What an experiment found: tables and a picture, with the tests behind their verdicts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from dman_tf.inference.decisions import gain_and_error, interval
from dman_tf.plotting import save_figure

Row = dict[str, Any]


@dataclass
class Findings:
    rows: list[Row]
    figure: Figure | None = None

    def write(self, stem: Path, method: dict[str, Any]) -> str:
        """Write STEM.json, STEM.md and any STEM.png. Returns the Markdown."""
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        cells = [[_text(row.get(column)) for column in columns] for row in self.rows]
        table = (f"| {' | '.join(line)} |" for line in (columns, ["---"] * len(columns), *cells))
        caption = "; ".join(f"{name}: {value}" for name, value in method.items())
        markdown = "\n".join([*table, "", caption, ""])
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".md").write_text(markdown, "utf-8")
        stem.with_suffix(".json").write_text(json.dumps({**method, "rows": self.rows}, indent=1))
        if self.figure:
            save_figure(self.figure, stem.with_suffix(".png"))
        return markdown


def percent(share: Any) -> float:
    return round(100 * float(share), 2)


def accuracy(correct: np.ndarray) -> Row:
    """Of [seeds, pairs]: the mean, and the standard deviation over seeds."""
    by_seed = correct.mean(1)
    spread = percent(by_seed.std(ddof=1)) if len(by_seed) > 1 else None
    return {"Accuracy": percent(by_seed.mean()), "SD": spread}


def gain_over(full: np.ndarray, lesser: np.ndarray, claimed: float | None) -> Row:
    """With a paired interval, and whether that bears the paper out."""
    gain, error = (100 * value for value in gain_and_error(full, lesser))
    low, high = interval(gain, error)
    is_ruled_out = high < (claimed or 0)
    return {
        "Gain": round(float(gain), 2),
        "95% interval": f"{low:.2f} to {high:.2f}",
        "p": float(f"{2 * norm.sf(abs(gain) / error):.2g}") or "under 1e-300",
        "Paper's gain": claimed,
        "Verdict": "confirmed"
        if low > 0
        else "not confirmed"
        if is_ruled_out
        else "too small to tell",
    }


def _text(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", "\\|")
