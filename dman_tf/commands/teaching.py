"""`dman teach`."""

import json
from argparse import Namespace

from data_prep.errors import InputError
from dman_tf.commands.arguments import reading
from dman_tf.config import Config, parse_settings
from dman_tf.teaching import lessons

_SETTINGS = ("numbered_labels", "vote_lists", "word_vectors", "seed")


def teach(arguments: Namespace) -> None:
    given = parse_settings(arguments.set)
    if given.keys() - set(_SETTINGS):
        raise InputError(f"for teach, --set takes only {', '.join(_SETTINGS)}")
    inputs = (arguments.file, arguments.teacher, arguments.out, arguments.variants)
    config = Config(data=arguments.data, **given)
    print(json.dumps(lessons.teach(*inputs, arguments.exclude, config, **reading(arguments))))
