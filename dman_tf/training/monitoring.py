"""What a user watches during a run: metrics.jsonl, TensorBoard's logs and the learning curve."""

import shutil
from typing import Any

import tensorflow as tf

from dman_tf.runs.folder import Run


class Monitor:
    def __init__(self, run: Run) -> None:
        self._run, self._logged = run, 0
        # The history is logged anew, so that steps lost in a crash leave no second curve.
        shutil.rmtree(run.folder / "tensorboard", ignore_errors=True)

    def update(self, entries: list[dict[str, Any]]) -> None:
        self._run.write_metrics(entries)
        logs = self._run.folder / "tensorboard"
        try:
            writer = tf.summary.create_file_writer(str(logs))
            with writer.as_default():
                for entry in entries[self._logged :]:
                    for name in entry.keys() - {"step"}:
                        tf.summary.scalar(name, entry[name], entry["step"])
            writer.close()
        except tf.errors.OpError as error:
            raise OSError(f"cannot write {logs}: {error.message}") from error
        self._logged = len(entries)
        self._draw(entries)

    def _draw(self, entries: list[dict[str, Any]]) -> None:
        from dman_tf.plotting import Figure, save_figure  # Matplotlib would delay the first step

        figure = Figure((9, 3.5), layout="constrained")
        epochs = [entry["epoch"] for entry in entries]
        titles = {"loss": "Training loss", "dev_accuracy": "Dev accuracy"}
        for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            axes.plot(epochs, [entry.get(key) for entry in entries], marker=".")
            axes.set(title=title, xlabel="Epoch")
            axes.grid(alpha=0.3)
        save_figure(figure, self._run.folder / "learning_curve.png")
