"""Which kernel and precision suit this machine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import tensorflow as tf

from dman_tf.config import Config


@dataclass(frozen=True)
class Hardware:
    kernel: str  # "packed" or "padded"
    precision: str  # of the large matrix products

    @classmethod
    def choose(cls, config: Config) -> Self:
        on_gpu = gpu_count() > 0
        kernel = "padded" if on_gpu else "packed"
        precision = "bfloat16" if not on_gpu and cpu_has_bfloat16() else "float32"
        return cls(
            kernel if config.kernel == "auto" else config.kernel,
            precision if config.precision == "auto" else config.precision,
        )

    def __str__(self) -> str:
        gpus = gpu_count()
        kernel = "cuDNN" if gpus and self.kernel == "padded" else self.kernel
        return f"{f'{gpus} GPU(s)' if gpus else 'CPU'}, {kernel} BiLSTM, {self.precision} products"


def gpu_count() -> int:
    return len(tf.config.get_visible_devices("GPU"))


def cpu_has_bfloat16() -> bool:
    """Without these instructions, or without oneDNN to use them, bfloat16 is far slower."""
    info = Path("/proc/cpuinfo")
    if not info.exists() or not {"avx512_bf16", "amx_bf16"} & set(info.read_text().split()):
        return False
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
