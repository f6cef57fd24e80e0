"""Skip-gram tables for POS and NER tags (Section 4.1)."""

import numpy as np

from data_prep.pairset import PairSet

_TOKENS_TO_SEE = 2_000_000  # ample for some fifty tags


def skip_gram(pairs: PairSet, field: int, width: int, seed: int) -> tuple[list[str], np.ndarray]:
    """The tags of one field, and a [tags, width] table learned from their sequences."""
    from gensim.models import Word2Vec  # slow to import, and prediction never needs it

    names = np.array(pairs.strings, object)
    sequences = [names[tags].tolist() for tags in pairs.sentence_tokens(field)]
    epochs = int(np.clip(_TOKENS_TO_SEE // sum(map(len, sequences)), 1, 5))
    # One worker keeps it repeatable. Subsampling is for rare words, and every tag is common.
    model = Word2Vec(
        sequences,
        vector_size=width,
        sg=1,
        min_count=1,
        sample=0,
        epochs=epochs,
        seed=seed,
        workers=1,
    )
    return list(model.wv.index_to_key), model.wv.vectors
