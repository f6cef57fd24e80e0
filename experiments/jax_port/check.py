"""Five updates in the port against five in the Keras model: python check.py FOLDER"""

import pickle
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import port

folder = Path(sys.argv[1])
data = dict(np.load(folder / "data.npz"))
tables = {key: jnp.array(data[key]) for key in ("glove", "word", "spelling")}
for name in ("paper", "fast"):
    settings, rows, before, losses, after, logits = pickle.loads(
        (folder / f"{name}.check").read_bytes()
    )
    c = SimpleNamespace(**settings)
    on = jax.tree.map(jnp.float32, port.switches(c, {}, 0))
    batch = (data["dev"][rows], data["dev_labels"][rows], data["dev_votes"][rows])
    state = [before, *[jax.tree.map(np.zeros_like, before)] * (2 + bool(c.averaging))]
    loss, update = (jax.jit(partial(function, c)) for function in (port.loss, port.update))
    for step, expected in enumerate(losses):
        np.testing.assert_allclose(loss(state[0], on, tables, batch, step), expected, atol=1e-4)
        state = update(state, on, tables, batch, step)
    w = state[-1 if c.averaging else 0]
    errors = {
        key: float(np.linalg.norm(w[key] - after[key]) / np.linalg.norm(after[key] - before[key]))
        for key in after
    }
    gap = np.abs(port.logits(c, w, on, tables, batch[0]) - logits).max()
    print(
        name, losses, f"logits differ by {gap:.1e}, changes by {max(errors.values()):.1e} of theirs"
    )
    assert gap < 1e-3 and max(errors.values()) < 1e-2, errors
