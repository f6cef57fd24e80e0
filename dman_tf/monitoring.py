"""What a user watches during a run: metrics.jsonl, TensorBoard's logs and the learning curve."""

import shutil
from typing import Any

import tensorflow as tf

from dman_tf.runs import Run


class Monitor:
    def __init__(self, run: Run) -> None:
        self._run, self._logged = run, 0
        # The history is logged anew, so that steps lost in a crash leave no second curve.
        shutil.rmtree(run.folder / "tensorboard", ignore_errors=True)

    def update(self, entries: list[dict[str, Any]]) -> None:
        from dman_tf.plots import draw_learning_curve  # Matplotlib would delay the first step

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
        draw_learning_curve(entries, self._run.folder / "learning_curve.png")
