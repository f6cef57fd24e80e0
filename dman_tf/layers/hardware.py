"""Which LSTM kernel and precision suit this machine, and what stays on its CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import tensorflow as tf

from dman_tf.config import Config


@dataclass(frozen=True)
class Hardware:
    kernel: str  # "packed" or "padded"
    precision: str  # of the large matrix products

    @classmethod
    def choose(cls, config: Config) -> Self:
        """bfloat16 is never chosen unasked: docs/performance.md shows it losing on a CPU."""
        kernel = "padded" if gpu_count() else "packed"
        return cls(
            kernel if config.kernel == "auto" else config.kernel,
            "float32" if config.precision == "auto" else config.precision,
        )

    def __str__(self) -> str:
        gpus = gpu_count()
        kernel = "cuDNN" if gpus and self.kernel == "padded" else self.kernel
        return f"{f'{gpus} GPU(s)' if gpus else 'CPU'}, {kernel} BiLSTM, {self.precision} products"


def gpu_count() -> int:
    return len(tf.config.get_visible_devices("GPU"))


def on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """Place a function's operations on the CPU."""

    @wraps(function)
    def placed(*arguments: Any, **options: Any) -> Any:
        with tf.device("/device:CPU:0"):
            return function(*arguments, **options)

    return placed
