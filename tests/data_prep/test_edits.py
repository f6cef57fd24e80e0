import numpy as np
import pytest

from data_prep.edits import Editor
from data_prep.errors import InputError
from data_prep.holding_out import hold_out
from data_prep.readers.files import InputFile
from data_prep.readers.glove import load_glove
from data_prep.readers.nli import Pair


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "vectors.txt").write_text("paris 1 0\nrome 1 0.1\nlocked 0 1\nunlocked 0 1\n")
    return load_glove(InputFile(tmp_path / "vectors.txt"))


@pytest.mark.parametrize(
    ("edit", "text", "results"),
    [
        ("negated", "It is here.", {"It is not here.", "It is never here.", "It isn't here."}),
        ("negated", "It isn't here.", {"It is here."}),
        ("negated", "No dog can't run.", {"Some dog can't run.", "No dog can run."}),
        ("negated", "Dogs run.", {"Dogs run."}),
        (
            "with_opposite",
            "Approved, and locked.",
            {"Rejected, and locked.", "Approved, and unlocked."},
        ),
        (
            "with_other_name",
            "Paris beat Rome",
            {f"Paris beat {w}" for w in ("Paris", "Locked", "Unlocked")},
        ),
        ("with_other_number", "Add 5", {f"Add {n}" for n in (3, 4, 5, 6, 7, 10, 15)}),
        (
            "cut",
            "Men in hats sit on a wall, tired.",
            {"Men in hats sit.", "Men in hats sit on a wall."},
        ),
    ],
)
def test_each_edit_changes_one_thing(glove, edit, text, results):
    editor = Editor(glove, 0)
    assert {getattr(editor, edit)(text) for _ in range(100)} == results


def test_variants_are_new_unlabelled_and_follow_the_seed(glove):
    pair = Pair("Two men are in Rome for a week.", "The door is locked.", 1, (0, 1, 0))
    first, again, other = (list(Editor(glove, seed).variants([pair], 5)) for seed in (0, 0, 1))
    assert first == again != other
    texts = {(new.premise, new.hypothesis) for new, _ in first}
    assert len(texts - {(pair.premise, pair.hypothesis)}) == 5
    assert {new.label for new, _ in first} == {None}


@pytest.mark.parametrize("seed", range(5))
def test_no_premise_is_on_both_sides_of_a_split(seed):
    random = np.random.default_rng(seed)
    forms = ("A dog {}.", "a dog {} .")
    pairs = [Pair(forms[n % 2].format(random.integers(80)), f"{n}") for n in range(300)]
    train, dev = hold_out(pairs, 0.1, seed)
    numbers = [{pair.premise.split()[2].strip(".") for pair in side} for side in (train, dev)]
    assert numbers[0].isdisjoint(numbers[1])
    assert (set(train + dev), 30 <= len(dev) < 45) == (set(pairs), True)
    assert set(hold_out(pairs[::-1], 0.1, seed)[1]) == set(dev) != set(hold_out(pairs, 0.1, 9)[1])
    with pytest.raises(InputError, match="one premise"):
        hold_out([Pair("a", "b"), Pair("A.", "c")], 0.1, seed)
