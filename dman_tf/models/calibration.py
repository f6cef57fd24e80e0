"""Making probabilities mean what they say."""

import numpy as np

_TEMPERATURES = (0.2, 20.0)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits that gives held-out labels the highest likelihood.

    The targets are smoothed as Platt's are, or a small dev set with no errors would ask for
    certainty.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and prediction never needs it
    from scipy.special import log_softmax

    pairs, classes = logits.shape
    targets = (pairs * np.eye(classes)[labels] + 1) / (pairs + classes)

    def loss(log_temperature: float) -> float:
        return -np.sum(targets * log_softmax(logits / np.exp(np.float64(log_temperature)), 1))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES)).x))
