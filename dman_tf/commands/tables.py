"""Reports as tables on a terminal. Users' text is never markup or an escape code."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_report(report: dict[str, Any], models: Sequence[str]) -> None:
    if "comparison" in report:
        for model, scores in zip(models, (report["against"], report), strict=True):
            Console().print(_plain(model))
            print_scores(scores)
        _print_comparison(**report["comparison"])
    else:
        print_scores(report)
    if "threshold" in report:
        _print_threshold(report["threshold"])
    if mistakes := report.get("mistakes"):
        print("The most confident mistakes:")
        keys = ("row", "premise", "hypothesis", "gold_label", "label")
        rows = ([*(str(m[key]) for key in keys), _share(m["probability"])] for m in mistakes)
        print_table(("Row", "Premise", "Hypothesis", "Gold label", "Given", "Probability"), rows)


def print_scores(report: dict[str, Any]) -> None:
    print(f"Accuracy {report['accuracy']:.2%} on {report['pairs']:,} pairs")
    if merged := report.get("two_way"):
        print(
            f"Accuracy {merged['accuracy']:.2%} as entailment against the rest: no pair is a "
            "contradiction, so neutral may mean not entailed"
        )
    print(f"Expected calibration error {report['calibration_error']:.4f}")
    if report["vote_divergence"] is not None:
        print(f"KL divergence from the annotators' votes {report['vote_divergence']:.4f}")
    labels = report["labels"]
    keys = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    print_table(
        ("Label", "Pairs", *keys.values()),
        [
            (name, f"{s['pairs']:,}", *(_share(s[key]) for key in keys))
            for name, s in labels.items()
        ],
    )
    print("For each gold label, how often each label was given:")
    print_table(
        ("Gold label", *labels),
        [(name, *map("{:,}".format, row.values())) for name, row in report["confusion"].items()],
    )
    for title, key in (("Genre", "genres"), ("Words in premise", "premise_words")):
        if rows := [_cells(name, s) for name, s in report[key].items() if s["pairs"]]:
            print_table((title, "Pairs", "Accuracy"), rows)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(show_header=any(header))
    for name in header:
        table.add_column(_plain(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    Console().print(table)


def _cells(name: str, scores: dict[str, Any]) -> tuple[str, str, str]:
    return name, f"{scores['pairs']:,}", _share(scores["accuracy"])


def _plain(text: str) -> Text:
    return Text(text if text.isprintable() else repr(text))


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def _print_threshold(found: dict[str, Any]) -> None:
    if found["threshold"] is None:
        print("No threshold gives {label} a precision of {wanted_precision:.2%}".format(**found))
    else:
        print(
            "With --threshold {threshold:.6f}, {label} has a precision of {precision:.2%} and a "
            "recall of {recall:.2%}, on the {accepted:,} pairs that reach it".format(**found)
        )


def _print_comparison(
    gain: float, interval: list[float], only_first_right: int, only_second_right: int
) -> None:
    low, high = (100 * end for end in interval)
    verdict = "better" if low > 0 else "worse" if high < 0 else "not clearly better or worse"
    print(
        f"The second model is {verdict}: it gains {100 * gain:.2f} points, with a 95% interval of "
        f"{low:.2f} to {high:.2f}. It alone is right on {only_second_right:,} pairs, and the first "
        f"alone on {only_first_right:,}"
    )
