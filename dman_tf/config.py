"""The one configuration of the API, the command line and saved models."""

import dataclasses
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from data_prep.annotators.names import PLAIN, full_name
from data_prep.errors import InputError, nearest
from data_prep.markers.rules import MARKERS
from data_prep.readers.labels import LABELS

NO_ENCODER, RANDOM_ENCODER = "none", "random"
BUILTIN = "builtin"  # names the model that comes with the package, or its word vectors
PRETRAINED = "runs/pretrain"  # where the commands leave and look for an encoder

Similarity = Literal["paper", "dot", "gated"]  # Eq. 6
Attention = Literal["raw", "softmax"]  # Eq. 7-8


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every setting of a model and its training. The defaults are the paper's.

        Config(epochs=2, use_pos=False)
        Config.named("fast").replace(encoder="none")

    The settings that most people change are below. docs/configuration.md has them all.

    Args:
        data: the folder that holds SNLI, MultiNLI and GloVe, or that they are downloaded to.
        annotator: what tokenises and tags text: "stanza", "spacy", or "plain" for no tags.
        word_vectors: "glove", a text file of vectors, "builtin" or "random".
        encoder: a pre-training run, "none" for no encoder, or "random" for an untrained one.
        labels: the names of the labels, if they are not those of NLI.
        numbered_labels: the names that 0, 1, ... stand for, in pairs whose labels are numbers.
        limit: train on a seeded sample of this many pairs; 0 for all.
        hidden: the width of each LSTM direction.
        epochs, batch_size, optimizer, learning_rate: of NLI training. Those of pre-training
            start with `dmp_`.
        ce_weight: the share of the loss that is cross-entropy. The rest is the reward.
        seed: for first weights, shuffling and dropout.
    """

    # Inputs
    data: str = "data"
    annotator: str = "stanza"
    word_vectors: str = "glove"  # or "builtin", "random", or a file in GloVe's format
    encoder: str = ""  # a pre-training run, "none" or "random"; training needs a choice
    init: str = ""  # a trained model to fine-tune, or "builtin"
    labels: tuple[str, ...] = LABELS
    numbered_labels: tuple[str, ...] = ()
    vote_lists: Literal["auto", "counts", "labels"] = "auto"
    common_words: int = 200_000
    limit: int = 0
    dev_share: float = 0.1  # held out where no dev set is given
    seed: int = 0
    member: int = 0  # of an ensemble: another seed for training, on the same data

    # Sizes
    hidden: int = 300
    word_dim: int = 300
    word_characters: int = 16
    char_dim: int = 8
    char_filters: int = 100
    char_width: int = 5
    pos_dim: int = 30
    ner_dim: int = 10

    # Table 5. Its other rows are encoder="none" and ce_weight=1.
    only_encoder: bool = False
    use_chars: bool = True
    use_pos: bool = True
    use_ner: bool = True
    use_match: bool = True

    # Eq. 6-8
    similarity: Similarity = "paper"
    attention: Attention = "raw"
    first_weights: Literal["comparing", "glorot"] = "comparing"

    # NLI training
    ce_weight: float = 0.2  # lambda in Eq. 16
    ce_target: Literal["label", "votes"] = "label"
    balance: bool = False
    reward: Literal["sampled", "exact"] = "exact"
    optimizer: Literal["adadelta", "adam"] = "adadelta"
    learning_rate: float = 0.0  # 0 stands for the optimiser's own: 0.6 or 4e-4
    averaging: float = 0.1
    rho: float = 0.95
    epsilon: float = 1e-8
    clip_norm: float = 0.0
    batch_size: int = 36
    dropout_at: Literal["output", "every_layer"] = "output"
    keep: float = 0.9
    keep_decay: float = 0.97
    keep_decay_steps: int = 5_000
    keep_floor: float = 0.0
    epochs: int = 20
    eval_steps: int = 2_500
    patience_steps: int = 35_000
    patience_epochs: int = 3
    snli_share: float = 0.0
    freeze_encoder: bool = False

    # Marker pre-training
    dmp_optimizer: Literal["sgd", "adam"] = "sgd"
    dmp_learning_rate: float = 0.1
    dmp_clip_norm: float = 5.0
    dmp_batch_size: int = 64
    dmp_dropout: float = 0.2
    dmp_epochs: int = 10
    dmp_without: str = ""  # a marker to leave out, as in Figure 2

    # Hardware
    kernel: Literal["auto", "packed", "padded"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def __new__(cls, **settings: Any) -> Self:
        for key in settings:
            _field(key)  # before `__init__` can refuse it with no suggestion
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field.name, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, value)
        self._check_together()

    @classmethod
    def named(cls, name: str) -> "Config":
        """`paper`, `fast`, `quick` or `demo`. `PRESETS` says what each is for."""
        if name not in PRESETS:
            raise InputError(f"unknown config {name!r}; did you mean {nearest(name, PRESETS)}?")
        return PRESETS[name].config

    @property
    def has_pretrained_encoder(self) -> bool:
        """Whether one must be fetched. A model that is fine-tuned brings its own."""
        return not self.init and self.encoder not in ("", NO_ENCODER, RANDOM_ENCODER)

    @property
    def is_plain(self) -> bool:
        """Such a model has no tables of tags, and can read raw text inside a graph."""
        return self.annotator == PLAIN

    @property
    def training_seed(self) -> int:
        """For first weights, shuffling, dropout and sampled labels."""
        return (self.seed + 1_000_003 * self.member) % 2**31

    def settings_of(self, kind: str) -> dict[str, Any]:
        """Those that bear on pre-training (`dmp`) or on NLI training (`dman`)."""
        return {
            key: value
            for key, value in self.to_dict().items()
            if key in _BOTH_STAGES or key.startswith("dmp_") == (kind == "dmp")
        }

    def changes_from(self, other: Self, kind: str) -> list[str]:
        """As KEY=VALUE, the way that `--set` takes them."""
        return [
            f"{key}={','.join(value) if isinstance(value, tuple) else value}"
            for key, value in self.settings_of(kind).items()
            if value != getattr(other, key)
        ]

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_settings(self, settings: Iterable[str]) -> Self:
        return self.replace(**parse_settings(settings))

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def _check_together(self) -> None:
        full_name(self.annotator)
        if self.char_width > self.word_characters:
            raise InputError(f"char_width can be word_characters ({self.word_characters}) at most")
        if self.only_encoder and self.encoder == NO_ENCODER:
            raise InputError("only_encoder needs an encoder: name a pre-training run, or random")
        if len(self.labels) < 2 or len(set(map(str.lower, self.labels))) < len(self.labels):
            raise InputError("labels must name two or more different labels")
        if self.freeze_encoder and self.encoder == NO_ENCODER:
            raise InputError("freeze_encoder needs an encoder: name a pre-training run, or random")
        if self.dmp_without not in ("", *MARKERS):
            raise InputError(f"dmp_without must be one of {', '.join(MARKERS)}")
        if self.dmp_optimizer == "adam" and self.dmp_learning_rate >= 0.1:
            raise InputError("that dmp_learning_rate is for SGD; with Adam, try 1e-3")


# What fixes a trained model's weights and their meaning.
ARCHITECTURE = (
    *("hidden", "word_dim", "word_characters", "char_dim", "char_filters", "char_width"),
    *("pos_dim", "ner_dim", "only_encoder", "use_chars", "use_pos", "use_ner", "use_match"),
    *("similarity", "attention", "encoder"),
)
_BOTH_STAGES = (
    *("data", "annotator", "word_vectors", "common_words", "limit", "seed", "member"),
    *("hidden", "word_dim", "eval_steps", "kernel", "precision"),
)

# Numbers must be positive, unless they have a range here.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("common_words", "limit", "member", "learning_rate"), (0, math.inf)),
    **dict.fromkeys(("clip_norm", "dmp_clip_norm"), (0, math.inf)),
    **dict.fromkeys(("ce_weight", "rho", "keep_floor", "snli_share", "averaging"), (0, 1)),
    **dict.fromkeys(("keep", "keep_decay"), (0.01, 1)),
    "dev_share": (0.001, 0.5),
    "dmp_dropout": (0, 0.99),
    "seed": (0, 2**31 - 1),
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Read text such as `epochs=2 optimizer=adam`. Commas may part the settings too."""
    parts = (part for text in settings for part in re.split(r"[,\s]+(?=[\w-]+=)", text.strip()))
    return dict(_parse(part) for part in parts if part)


def _field(key: str) -> dataclasses.Field:
    known = {field.name: field for field in dataclasses.fields(Config)}
    if key not in known:
        raise InputError(f"unknown setting {key!r}; did you mean {nearest(key, known)}?")
    return known[key]


def _parse(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"a setting is written KEY=VALUE, not {setting!r}")
    kind = _field(key).type
    if get_origin(kind) is tuple:
        return key, [name.strip() for name in text.split(",") if name.strip()]
    if kind is bool:
        return key, {"true": True, "false": False, "1": True, "0": False}.get(text.lower(), text)
    try:
        return key, int(text) if kind is int else float(text) if kind is float else text
    except ValueError:
        return key, text  # refused, with its kind, by _checked


def _checked(key: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is Literal:
        if value not in (choices := get_args(kind)):
            raise InputError(
                f"{key} is one of {', '.join(choices)}, not {value!r}; "
                f"did you mean {nearest(str(value), choices)}?"
            )
        return value
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) for v in value):
            raise InputError(f"{key} must be a list of names, not {value!r}")
        return tuple(value)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "item"):  # a NumPy number, as in a parameter sweep
        value = value.item()
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        raise InputError(f"{key} must be {_KINDS[kind]}, not {value!r}")
    if kind in (int, float):
        low, high = _RANGES.get(key, (1 if kind is int else 1e-12, math.inf))
        if not low <= value <= high:
            closest = min(max(value, low), high)
            raise InputError(f"{key} cannot be {value}; the nearest valid value is {closest}")
    return value


class Preset(NamedTuple):
    purpose: str
    config: Config


# These suit the short runs of the other recipes.
_SHORT = Config(first_weights="glorot", dropout_at="every_layer", clip_norm=1, averaging=0)
PRESETS = {
    "paper": Preset("The paper's recipe, for reproducing it", Config()),
    "softmax": Preset(
        "The paper's recipe with a softmax in Eq. 7-8, which it does not print",
        Config(attention="softmax"),
    ),
    "fast": Preset(
        "The best recipe that we found: take it for your own pairs",
        _SHORT.replace(
            annotator=PLAIN,
            hidden=200,
            similarity="gated",
            attention="softmax",
            ce_weight=0.5,
            optimizer="adam",
            learning_rate=1.5e-3,
            batch_size=96,
            averaging=0.1,
            keep=0.8,
            epochs=6,
            eval_steps=750,
            dmp_optimizer="adam",
            dmp_learning_rate=2e-3,
            dmp_epochs=3,
        ),
    ),
    "quick": Preset(
        "A small model with no reward, for a first look at new pairs",
        _SHORT.replace(
            hidden=100,
            similarity="dot",
            attention="softmax",
            ce_weight=1,
            optimizer="adam",
            learning_rate=1e-3,
            epochs=3,
            dmp_epochs=3,
        ),
    ),
    "demo": Preset(
        "A tiny model for the synthetic sample of `dman demo`",
        _SHORT.replace(
            annotator=PLAIN,
            hidden=32,
            word_dim=32,
            char_filters=16,
            epsilon=1e-5,
            epochs=4,
            dmp_learning_rate=0.5,
            dmp_epochs=4,
        ),
    ),
}
