"""The version of run folders and `.keras` files, and all that is known of the older ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from data_prep.errors import InputError
from data_prep.readers.labels import LABELS
from dman_tf.config import Config

FORMAT = 4
# How formats 1 and 2 read the paper: settings that they lack, and defaults that have since changed.
_SETTINGS_BEFORE_3 = {"first_weights": "glorot", "dropout_at": "every_layer", "averaging": 0.0}
_DEFAULTS_BEFORE_3 = {"reward": "sampled", "clip_norm": 1.0}
_ANNOTATORS_BEFORE_4 = {"fast": "stanza", "demo": "spacy:blank"}


def check_format(version: int, subject: str) -> None:
    if version not in range(1, FORMAT + 1):
        raise InputError(f"{subject} is in format {version}, and needs a newer dman_tf to open it")


def stored_config(settings: Mapping[str, Any], version: int) -> Config:
    if version >= 3:
        return Config(**settings)
    return with_old_annotator(Config(**{**_SETTINGS_BEFORE_3, **settings}))


def stored_facts(facts: dict[str, Any], version: int) -> dict[str, Any]:
    """`first_format` stays with a run that is resumed, and so written in today's format."""
    if version >= 3:
        return facts if version == FORMAT else {"first_format": version} | facts
    annotator = facts["annotator"] | {"name": _old_annotator(facts["annotator"]["name"])}
    # Format 1 knew its files by their dates.
    inputs = facts["inputs"] if isinstance(facts.get("inputs"), dict) else {}
    return facts | {"annotator": annotator, "inputs": inputs, "first_format": version}


def first_format(facts: Mapping[str, Any]) -> int:
    return facts.get("first_format", FORMAT)


def began_before_3(facts: Mapping[str, Any]) -> bool:
    """Such a run cut tokenised marker pairs a second time, and its files have no checksums."""
    return first_format(facts) < 3


def preset(name: str, version: int) -> Config:
    """What a command that is repeated, to resume a run, meant when the run began."""
    config = Config.named(name)
    if version < 4:
        config = config.replace(annotator=_ANNOTATORS_BEFORE_4.get(name, config.annotator))
    if version < 3 and name != "fast":
        config = config.replace(**_SETTINGS_BEFORE_3 | _DEFAULTS_BEFORE_3)
    return config


def with_old_annotator(config: Config) -> Config:
    return config.replace(annotator=_old_annotator(config.annotator))


def was_implied(facts: Mapping[str, Any], key: str, old: Any, new: Any) -> bool:
    """Before format 3, Hugging Face's order of labels was assumed and not recorded."""
    return began_before_3(facts) and (key, old, new) == ("numbered_labels", (), LABELS)


def with_temperature(arrays: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Format 1 has none."""
    return {key: np.ones((), np.float32), **arrays}


def are_strangers(facts: Mapping[str, Any], weights: Mapping[str, Any]) -> bool:
    """With no checksums, only the results can show that the best weights are another run's."""
    results = facts.get("results", {})
    recorded = {"step": results.get("best_step"), "temperature": results.get("temperature")}
    return began_before_3(facts) and any(
        value is not None and key in weights and weights[key] != value
        for key, value in recorded.items()
    )


def _old_annotator(name: str) -> str:
    return "stanza:default" if name == "stanza" else name
