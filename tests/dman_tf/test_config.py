import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

from dman_tf import Config, InputError


def test_the_defaults_are_the_papers():
    c = Config.named("paper")
    assert c == Config()
    assert (c.hidden, c.pos_dim, c.ner_dim, c.batch_size, c.ce_weight) == (300, 30, 10, 36, 0.2)
    assert (c.keep, c.keep_decay, c.keep_decay_steps) == (0.9, 0.97, 5000)
    assert (c.dmp_learning_rate, c.dmp_epochs, c.dmp_dropout) == (0.1, 10, 0.2)
    assert (c.similarity, c.attention, c.annotator) == ("paper", "raw", "stanza")


def test_settings_are_parsed_by_their_types():
    settings = ["epochs=2 use_pos=False,keep=1", "labels=yes,no, data=my files"]
    expected = Config(
        epochs=np.int64(2), use_pos=False, keep=1, labels=["yes", "no"], data=Path("my files")
    )
    assert Config().with_settings(settings) == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=2", "did you mean epochs"),
        ("optimizer=adan", "did you mean adam"),
        ("annotator=stanze", "did you mean stanza"),
        ("ce_weight=1.5", "nearest valid value is 1"),
        ("batch_size=0", "nearest valid value is 1"),
        ("epochs=2.5", "whole number"),
        ("keep=nan", "a number"),
        ("use_pos=maybe", "true or false"),
        ("epochs", "KEY=VALUE"),
        ("only_encoder=true encoder=none", "needs an encoder"),
        ("labels=yes,Yes", "different labels"),
    ],
)
def test_a_bad_setting_is_refused_with_the_nearest_good_one(setting, message):
    with pytest.raises(InputError, match=message):
        Config().with_settings([setting])


def test_every_key_is_documented():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert {field.name for field in dataclasses.fields(Config)} <= set(
        re.findall(r"`(\w+)`", manual)
    )
