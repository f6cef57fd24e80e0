"""The files of SNLI, of MultiNLI, or of a dataset in a folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from data_prep.downloads import DataFolder
from data_prep.errors import InputError, nearest
from data_prep.readers.files import InputFile, files_under
from data_prep.readers.records import EXTENSIONS

# The first dev split is the one that picks the checkpoint.
_DEV_SPLITS = {"snli": ("dev",), "multinli": ("dev_matched", "dev_mismatched")}
_FILE_NAMES = {"train": "train", "dev": "dev|validation"}


def dataset_files(
    dataset: str, data: DataFolder, splits: Sequence[str] = ()
) -> dict[str, InputFile]:
    """The splits of `snli`, `multinli`, or a folder that holds train.* and dev.*; train first."""
    name = dataset.lower()
    if name in _DEV_SPLITS:
        stem = f"{name}_1.0/{name}_1.0"
        return {
            split: data.find(name, f"{stem}_{split}.jsonl", also=[f"{stem}_{split}.txt"])
            for split in splits or ("train", *_DEV_SPLITS[name])
        }
    if Path(dataset).is_file():
        raise InputError(f"{dataset} is a file: give it as --train (TRAIN=), with --dev (DEV=)")
    if not Path(dataset).is_dir():
        raise InputError(
            f"the dataset {dataset!r} is not snli, multinli, or a folder with a train and a dev "
            f"file; did you mean {nearest(name, _DEV_SPLITS)}?"
        )
    files, chosen = files_under(Path(dataset), *EXTENSIONS), {}
    for split, names in _FILE_NAMES.items():
        found = [f for f in files if re.match(rf"({names})(-\d+-of-[\w-]+)?\.", f.name.lower())]
        if len(found) != 1:
            raise InputError(
                f"{dataset} must hold one {split} file ({', '.join(EXTENSIONS)}), not "
                f"{len(found)}; or name the files with --train and --dev"
            )
        chosen[split] = found[0]
    return chosen
