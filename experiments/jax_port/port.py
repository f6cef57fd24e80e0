"""DMAN in JAX, training many small variants side by side on one GPU.

    python port.py FOLDER CONFIG SEEDS OUT.npz ROW...

`export.py` fills FOLDER, and `check.py` holds this port to the Keras model.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

TRAIN_LENGTHS, DEV_BATCH = (10, 12, 14, 17, 21, 27, 36, 52), 128  # longer training text is cut
SWITCHES = ("encoder", "attends", "chars", "pos", "ner", "match")
ROWS = {
    "full": {},
    "none": {"encoder": 0},
    "random": {"pretrained": 0},
    "only": {"attends": 0},
    **{f"no_{name}": {name: 0} for name in SWITCHES[2:]},
    "lambda_1": {"ce_weight": 1},
    "lambda_0.2": {"ce_weight": 0.2},
}


def cell(z, previous):
    i, f, g, o = jnp.split(z, 4, -1)
    new = jax.nn.sigmoid(f) * previous + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(new), new


def at(array, t):
    return jax.lax.dynamic_index_in_dim(array, t, 1, False)


def put(array, value, t):
    return jax.lax.dynamic_update_index_in_dim(array, value, t, 1)


def recur_forward(projected, bias, kernel, mask):
    """[direction, time, sentence, 4 * units] to states, which are zero on padding."""

    def body(t, carry):
        h, c, states, zs, cells = carry
        z = at(projected, t) + bias[:, None] + h @ kernel
        h, new = (part * at(mask, t) for part in cell(z, c))
        return h, new, put(states, h, t), put(zs, z, t), put(cells, c, t)

    log = jnp.zeros((*projected.shape[:3], kernel.shape[1]))
    first = (log[:, 0], log[:, 0], log, jnp.zeros_like(projected), log)
    _, _, states, zs, cells = jax.lax.fori_loop(0, projected.shape[1], body, first)
    return states, (states, zs, cells, kernel, mask)


def recur_backward(kept, grad):
    states, zs, cells, kernel, mask = kept
    steps = zs.shape[1]

    def body(n, carry):
        t, (d_h, d_c, log) = steps - 1 - n, carry
        pull = jax.vjp(cell, at(zs, t), at(cells, t))[1]
        d_z, d_c = pull(((d_h + at(grad, t)) * at(mask, t), d_c * at(mask, t)))
        return jnp.einsum("dsz,dhz->dsh", d_z, kernel), d_c, put(log, d_z, t)

    zero = jnp.zeros_like(grad[:, 0])
    d_zs = jax.lax.fori_loop(0, steps, body, (zero, zero, jnp.zeros_like(zs)))[2]
    before = jnp.concatenate([zero[:, None], states[:, :-1]], 1)
    return d_zs, d_zs.sum((1, 2)), jnp.einsum("dtsh,dtsz->dhz", before, d_zs), None


recur = jax.custom_vjp(lambda *arguments: recur_forward(*arguments)[0])
recur.defvjp(recur_forward, recur_backward)


def bilstm(w, name, x, mask, frozen=None):
    def both(array):
        return jnp.stack([array, array[::-1]])

    x = x if frozen is None else jnp.concatenate([frozen, x], -1)
    projected = jnp.einsum("dtsi,diz->dtsz", both(x), w[f"{name}/kernel"])
    states = recur(projected, w[f"{name}/bias"], w[f"{name}/recurrent_kernel"], both(mask))
    return states[0], states[1, ::-1]


def mixed(bits):
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits ^ (bits >> 16)


def logits(c, w, on, tables, tokens, seed=None, keep=1.0):
    """`tokens` is [pairs, side, time, (word type, POS, NER, match bits)]."""
    pairs, sites = tokens.shape[0], iter(range(1, 99))
    tokens = tokens.transpose(3, 2, 1, 0).reshape(4, -1, 2 * pairs).astype(jnp.int32)
    word, pos, ner, match = tokens
    is_token = word > 0
    mask = is_token[..., None].astype(jnp.float32)

    def drop(x, rows=None):
        if seed is None:
            return x
        if rows is None:
            rows = jnp.arange(x.size // x.shape[-1]).reshape(x.shape[:-1])
        place = (rows[..., None] * x.shape[-1] + jnp.arange(x.shape[-1])).astype(jnp.uint32)
        draws = mixed(place * np.uint32(0x9E3779B1) + mixed(seed + np.uint32(next(sites))))
        return jnp.where((draws >> 8) < keep * 2**24, x / keep, 0)

    def lookup(name, ids):
        return jax.nn.one_hot(ids, len(w[name])) @ w[name]

    glove = tables["glove"][tables["word"][word]]
    forward, backward = bilstm(w, "encoder/bilstm", drop(glove, word), mask)
    pooled = jnp.where(mask > 0, jnp.concatenate([forward, backward], -1), -9).max(0)
    is_last = jnp.arange(len(word))[:, None] == is_token.sum(0) - 1
    r = jnp.concatenate([pooled, (forward * is_last[..., None]).sum(0), backward[0]], -1)
    r_p, r_h = jnp.split(r * on["encoder"], 2)

    letters = lookup("char_cnn/table", tables["spelling"][word])
    letters = letters.reshape(*word.shape, -1)
    starts = range(0, (c.word_characters - c.char_width + 1) * c.char_dim, c.char_dim)
    windows = jnp.stack([letters[..., s : s + c.char_width * c.char_dim] for s in starts])
    chars = jax.nn.relu((windows @ w["char_cnn/kernel"]).max(0) + w["char_cnn/bias"])
    tags = [lookup("pos/table", pos) * on["pos"], lookup("ner/table", ner) * on["ner"]]
    tags.append((match[..., None] >> jnp.arange(3) & 1) * on["match"])
    x = [drop(glove, word), drop(chars, word) * on["chars"], drop(jnp.concatenate(tags, -1))]
    x.append(jnp.zeros((*word.shape, w["encoding/kernel"].shape[1] - sum(p.shape[-1] for p in x))))
    x = drop(jnp.concatenate(bilstm(w, "encoding", jnp.concatenate(x, -1), mask), -1))

    p, u = jnp.split(x, 2, 1)
    r, width = jnp.concatenate([r_p, r_h], -1), x.shape[-1]
    if c.similarity == "gated":
        gate = 2 * jax.nn.sigmoid(r * (4 * width) ** -0.5 @ w["attention/gate"])
        a = jnp.einsum("nbd,mbd->bnm", p * gate, u)
    else:
        v_p, v_u, v_pu, v_r = jnp.split(w["attention/v1"], [width, 2 * width, 3 * width])
        a = jnp.einsum("nbd,mbd->bnm", p * v_pu, u) + (r * v_r).sum(-1)[:, None, None]
        a += (p * v_p).sum(-1).T[:, :, None] + (u * v_u).sum(-1).T[:, None]
    over_u = over_p = a
    if c.attention == "softmax":
        p_mask, u_mask = jnp.split(is_token.T, 2)
        over_u = jax.nn.softmax(jnp.where(u_mask[:, None], a, -1e30), 2)
        over_p = jax.nn.softmax(jnp.where(p_mask[:, :, None], a, -1e30), 1)
    y = [jnp.einsum("bnm,mbd->nbd", over_u, u), jnp.einsum("bnm,nbd->mbd", over_p, p)]
    y = jnp.concatenate(y, 1)
    w_x, w_y, w_difference, w_product = jnp.split(w["local_inference/kernel"], 4)
    kernel = jnp.concatenate([w_x + w_difference, w_y - w_difference, w_product])
    local = jax.nn.relu(jnp.concatenate([x, y, x * y], -1) @ kernel + w["local_inference/bias"])
    modeled = jnp.concatenate(bilstm(w, "modeling", drop(local), mask), -1)
    v = jnp.repeat(jnp.concatenate([w["pooling/v2"], w["pooling/v3"]], 1).T, pairs, 0)
    shares = jax.nn.softmax(jnp.where(is_token, (modeled * v).sum(-1), -1e30), 0)
    p_m, u_m = jnp.split((shares[..., None] * modeled).sum(0) * on["attends"], 2)
    features = drop(jnp.concatenate([p_m, u_m, p_m * u_m, r_p * r_h], -1))
    return features @ w["classifier/kernel"] + w["classifier/bias"]


def loss(c, w, on, tables, batch, step):
    tokens, labels, votes = batch
    seed = mixed(mixed(on["seed"].astype(jnp.uint32) + 1) + step.astype(jnp.uint32))
    keep = c.keep * c.keep_decay ** (step // c.keep_decay_steps)
    log_policy = jax.nn.log_softmax(logits(c, w, on, tables, tokens, seed, keep))
    entropy = -(log_policy * jax.nn.one_hot(labels, 3)).sum(1)
    if c.reward == "sampled":
        chosen = jax.nn.one_hot(jax.random.categorical(jax.random.key(seed), log_policy), 3)
        log_chosen = (chosen * log_policy).sum(1)
        reward = (chosen * votes).sum(1) * jnp.exp(log_chosen - jax.lax.stop_gradient(log_chosen))
    else:
        reward = (jnp.exp(log_policy) * votes).sum(1)
    return (on["ce_weight"] * entropy - (1 - on["ce_weight"]) * reward).mean()


def update(c, state, on, tables, batch, step):
    """`state` is the weights, the optimiser's two slots and, if it is kept, the running mean."""
    grads = jax.grad(partial(loss, c))(state[0], on, tables, batch, step)
    norm = jnp.sqrt(sum((grad**2).sum() for grad in grads.values()))
    new = [{} for _ in state]
    for name, grad in grads.items():
        grad = grad * c.clip_norm / jnp.maximum(norm, c.clip_norm)
        w, first, second, *means = (part[name] for part in state)
        if c.optimizer == "adam":
            first, second = 0.9 * first + 0.1 * grad, 0.999 * second + 0.001 * grad**2
            rate = c.learning_rate * jnp.sqrt(1 - 0.999 ** (step + 1)) / (1 - 0.9 ** (step + 1))
            w = w - rate * first / (jnp.sqrt(second) + c.epsilon)
        else:
            first = c.rho * first + (1 - c.rho) * grad**2
            change = jnp.sqrt(second + c.epsilon) * jax.lax.rsqrt(first + c.epsilon) * grad
            second = c.rho * second + (1 - c.rho) * change**2
            w = w - (c.learning_rate or 0.6) * change
        means = [mean + (w - mean) / (1 + c.averaging * step) for mean in means]
        for part, value in zip(new, (w, first, second, *means), strict=True):
            part[name] = value
    return new


def first_weights(c, start, on):
    """The Keras model's initialisers. `start` gives the shapes, the tag tables and the encoder."""
    random, w = np.random.default_rng(int(on["seed"])), dict(start)
    unused = (1 - on["chars"]) * c.char_filters + (1 - on["match"]) * 3
    unused += (1 - on["pos"]) * c.pos_dim + (1 - on["ner"]) * c.ner_dim
    inputs = c.word_dim + c.char_filters + c.pos_dim + c.ner_dim + 3 - unused
    fans = {"encoding/kernel": inputs, "classifier/kernel": (4 + 6 * on["attends"]) * c.hidden}
    for name, like in sorted(start.items()):
        if name.endswith("recurrent_kernel"):
            q, r = np.linalg.qr(random.standard_normal(like.mT.shape, np.float32))
            w[name] = (q * np.sign(np.diagonal(r, 0, 1, 2))[:, None]).mT
        elif name.endswith(("kernel", "v2", "v3")):
            limit = (6 / (fans.get(name, like.shape[-2]) + like.shape[-1])) ** 0.5
            w[name] = random.uniform(-limit, limit, like.shape)
        elif name == "char_cnn/table":
            w[name] = random.normal(0, 0.3, like.shape)
    w["encoder/bilstm/bias"] = start["encoding/bias"]
    if on["pretrained"]:
        w |= {name: value for name, value in start.items() if name.startswith("encoder/")}
    return {name: value.astype(np.float32) for name, value in w.items()}


def switches(c, row, seed):
    return (
        dict.fromkeys((*SWITCHES, "pretrained"), 1) | {"ce_weight": c.ce_weight, "seed": seed} | row
    )


def epoch_batches(c, longest, seeds, epoch):
    """[steps, models, batch]. Each seed has its own pairs, at a length that all share."""
    steps, batches = len(longest) // c.batch_size, {}
    for seed in set(seeds):
        rows = np.random.default_rng([seed, epoch]).permutation(len(longest))
        rows = rows[: steps * c.batch_size]
        pools = np.arange(len(rows)) // (c.batch_size * 50)
        batches[seed] = rows[np.lexsort((longest[rows], pools))].reshape(steps, -1)
    order = np.random.default_rng(epoch).permutation(steps)
    return np.stack([batches[seed] for seed in seeds], 1)[order].astype(np.int32)


def main(folder, name, seeds, out, *rows):
    began, folder = time.time(), Path(folder)
    c = SimpleNamespace(**json.loads((folder / f"{name}.json").read_text()))
    data, start = dict(np.load(folder / "data.npz")), dict(np.load(folder / f"{name}.npz"))
    models = [(row, seed) for row in rows for seed in range(int(seeds))]
    each = [switches(c, ROWS[row], seed) for row, seed in models]
    on = {key: jnp.array([one[key] for one in each], jnp.float32) for key in each[0]}
    tables = {key: jnp.array(data[key]) for key in ("glove", "word", "spelling")}
    train = [data["train"][:, :, : TRAIN_LENGTHS[-1]], data["train_labels"], data["train_votes"]]
    longest, train = (train[0][..., 0] > 0).sum(2).max(1), jax.device_put(train)

    dev_longest = (data["dev"][..., 0] > 0).sum(2).max(1)
    dev_lengths = np.array([14, 20, 30, max(31, dev_longest.max())])
    order = np.argsort(dev_longest)[::-1]
    dev = []
    for numbers in np.resize(order, (-(-len(order) // DEV_BATCH), DEV_BATCH)):
        length = dev_lengths[np.searchsorted(dev_lengths, dev_longest[numbers].max())]
        dev.append((numbers, jnp.array(data["dev"][numbers, :, :length])))

    def step_at(length, state, on, tables, train, rows, step):
        batch = (train[0][rows, :, :length], train[1][rows], train[2][rows])
        return jax.vmap(partial(update, c), (0, 0, None, 0, None))(state, on, tables, batch, step)

    def answers(w, on, tables, tokens):
        return jax.vmap(partial(logits, c), (0, 0, None, None))(w, on, tables, tokens).argmax(-1)

    shapes = {k: jax.ShapeDtypeStruct((len(each), *v.shape), np.float32) for k, v in start.items()}
    parts, some = 3 + bool(c.averaging), np.zeros((len(each), c.batch_size), np.int32)
    with ThreadPoolExecutor(16) as pool:
        trainers, scorers = [], {}
        for length in TRAIN_LENGTHS:
            jitted = jax.jit(partial(step_at, length), donate_argnums=0)
            lowered = jitted.lower([shapes] * parts, on, tables, train, some, np.int32(0))
            trainers.append(pool.submit(lowered.compile))
        for shape, tokens in {tokens.shape: tokens for _, tokens in dev}.items():
            scorers[shape] = pool.submit(jax.jit(answers).lower(shapes, on, tables, tokens).compile)
        weights = [first_weights(c, start, one) for one in each]
    state = [{key: jnp.array(np.stack([w[key] for w in weights])) for key in start}]
    state += [jax.tree.map(jnp.zeros_like, state[0]) for _ in range(parts - 1)]
    print(f"{len(models)} models ready after {time.time() - began:.0f} s", flush=True)

    step, steps, said = 0, [], []
    for epoch in range(c.epochs):
        batches = epoch_batches(c, longest, [seed for _, seed in models], epoch)
        kinds = np.searchsorted(TRAIN_LENGTHS, longest[batches].max((1, 2)))
        for batch, kind in zip(batches, kinds, strict=True):
            state = trainers[kind].result()(state, on, tables, train, batch, np.int32(step))
            step += 1
            if step == 200:
                jax.block_until_ready(state)
                print(f"200 steps after {time.time() - began:.1f} s", flush=True)
            if step % c.eval_steps and step % len(batches):
                continue
            w, labels = state[-1 if c.averaging else 0], np.empty((len(each), len(order)), np.uint8)
            found = [scorers[tokens.shape].result()(w, on, tables, tokens) for _, tokens in dev]
            for (numbers, _), chosen in zip(dev, found, strict=True):
                labels[:, numbers] = chosen
            steps.append(step)
            said.append(labels)
            facts = {"rows": rows, "steps": steps, "epoch_steps": len(batches)}
            np.savez(out, right=np.packbits(np.array(said) == data["dev_labels"], -1), **facts)
            by_row = 100 * (labels == data["dev_labels"]).reshape(len(rows), -1).mean(1)
            print(f"{step} steps, {time.time() - began:.0f} s:", by_row.round(2), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
