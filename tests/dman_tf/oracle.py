"""Eq. 1-16 in NumPy, written from the paper: one pair and one token at a time, in float64."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def lstm(w, name, xs):
    kernel, recurrent, bias = (
        w[f"{name}/lstm_cell/{part}"] for part in ("kernel", "recurrent_kernel", "bias")
    )
    h = c = np.zeros(len(recurrent))
    states = []
    for x in xs:
        i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return np.array(states)


def bilstm(w, name, xs):
    return lstm(w, f"{name}/forward", xs), lstm(w, f"{name}/backward", xs[::-1])[::-1]


def sentence_vector(w, words):
    forward, backward = bilstm(w, "encoder/bilstm", w["glove/table"][words])  # Eq. 1
    return np.concatenate([forward.max(0), backward.max(0), forward[-1], backward[0]])  # Eq. 2-3


def dmp(w, first, second):
    r1, r2 = sentence_vector(w, first["words"]), sentence_vector(w, second["words"])
    r = np.concatenate([r1, r2, r1 + r2, r1 * r2])  # Eq. 4
    return softmax(r @ w["classifier/kernel"] + w["classifier/bias"])


def char_cnn(w, characters, width):
    embedded = w["char_cnn/table"][characters]
    windows = [embedded[k : k + width].ravel() for k in range(len(characters) - width + 1)]
    return np.maximum(windows @ w["char_cnn/kernel"] + w["char_cnn/bias"], 0).max(0)


def representation(w, config, side, t):
    parts = [w["glove/table"][side["words"][t]]]
    if config.use_chars:
        parts.append(char_cnn(w, side["characters"][t], config.char_width))
    if config.use_pos:
        parts.append(w["pos/table"][side["pos"][t]])
    if config.use_ner:
        parts.append(w["ner/table"][side["ner"][t]])
    if config.use_match:
        parts.append(side["match"][t])
    return np.concatenate(parts)


def dman(w, config, premise, hypothesis):
    r_p = r_h = np.zeros(4 * config.hidden)
    if config.encoder != "none":
        r_p, r_h = sentence_vector(w, premise["words"]), sentence_vector(w, hypothesis["words"])
    if config.only_encoder:
        return softmax((r_p * r_h) @ w["classifier/kernel"] + w["classifier/bias"])

    def encode(side):  # Eq. 5
        tokens = [representation(w, config, side, t) for t in range(len(side["words"]))]
        return np.hstack(bilstm(w, "encoding", tokens))

    def similarity(p_i, u_j):  # Eq. 6
        if config.similarity == "dot":
            return p_i @ u_j
        if config.similarity == "gated":
            r = np.concatenate([r_p, r_h])
            return np.sum(2 * sigmoid(r @ w["attention/gate"] / np.sqrt(len(r))) * p_i * u_j)
        return w["attention/v1"] @ np.concatenate([p_i, u_j, p_i * u_j, r_p, r_h])

    def compose(x, attended, v):
        joined = np.hstack([x, attended, x - attended, x * attended])
        local = joined @ w["local_inference/kernel"] + w["local_inference/bias"]
        modeled = np.hstack(bilstm(w, "modeling", np.maximum(local, 0)))  # Eq. 9-10
        return softmax(modeled @ w[v][:, 0]) @ modeled  # Eq. 11

    p, u = encode(premise), encode(hypothesis)
    a = np.array([[similarity(p_i, u_j) for u_j in u] for p_i in p])
    rows, columns = (softmax(a, 1), softmax(a, 0)) if config.attention == "softmax" else (a, a)
    p_m = compose(p, rows @ u, "pooling/v2")  # Eq. 7
    u_m = compose(u, columns.T @ p, "pooling/v3")  # Eq. 8
    features = np.concatenate([p_m, u_m, p_m * u_m, r_p * r_h])
    return softmax(features @ w["classifier/kernel"] + w["classifier/bias"])  # Eq. 12


def objective(distributions, labels, annotations, weight):
    """`annotations` lists, for each pair, the label that each annotator chose."""
    entropy = -np.mean([np.log(d[label]) for d, label in zip(distributions, labels, strict=True)])
    rewards = [
        sum(d[label] * chosen.count(label) / len(chosen) for label in range(len(d)))  # Eq. 15
        for d, chosen in zip(distributions, annotations, strict=True)
    ]
    return weight * entropy + (1 - weight) * -np.mean(rewards)  # Eq. 13, 14, 16
