"""Whatever pandas or Hugging Face wrote or holds is read as the same pairs."""

import csv
import gzip
import io
import json
import resource
import subprocess
import sys
import zipfile

import datasets
import pandas as pd
import pyarrow as pa
import pytest

from data_prep.errors import InputError
from data_prep.readers.files import InputFile
from data_prep.readers.labels import LABELS
from data_prep.readers.nli import labels_of, read_labelled_pairs, read_pairs
from data_prep.readers.records import as_source

ROWS = [
    ('The guide said "wait here" twice.', "n/a, or so", "entailment"),
    ("Tea\t3\nCake\t4", '"Go"', "contradiction"),
    ("Café.", "", "neutral"),
]
FRAME = pd.DataFrame(ROWS, columns=["premise", "hypothesis", "label"])
EXPECTED = [(" ".join(p.split()), h, LABELS.index(label)) for p, h, label in ROWS]


def read(pairs):
    return [
        (p.premise, p.hypothesis, p.label) for p in read_labelled_pairs(as_source(pairs, "pairs"))
    ]


WRITERS = {
    **dict.fromkeys(
        (f"a.csv{end}" for end in ("", ".gz", ".bz2", ".xz", ".zip", ".zst")), FRAME.to_csv
    ),
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t"),
    "all.tsv": lambda path: FRAME.to_csv(path, sep="\t", quoting=csv.QUOTE_ALL),
    "glue.tsv": lambda path: (
        FRAME.set_axis(["sentence1", "sentence2", "label"], axis=1)
        .reset_index()
        .to_csv(path, sep="\t", index=False)
    ),
    **{
        f"{orient}.json.gz": lambda path, orient=orient: FRAME.to_json(path, orient=orient)
        for orient in ("columns", "index", "records", "split", "table")
    },
    "indented.json": lambda path: FRAME.to_json(path, indent=2),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.parquet": FRAME.astype({"label": "category"}).to_parquet,
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_or_a_pipe_as_pandas_writes_it(name, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert read("-") == EXPECTED


def test_two_readers_of_one_pipe_each_get_every_row(monkeypatch):
    rows = "".join(
        json.dumps({"premise": f"{n} " * 30, "hypothesis": "b"}) + "\n" for n in range(999)
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows.encode())))
    file = InputFile.given("-")
    first = read_pairs(file)
    head, whole = next(first), list(read_pairs(file))
    assert len(whole) == 999 and [head, *first] == whole


@pytest.mark.parametrize(
    "pairs",
    [
        FRAME,
        FRAME.replace("", None).set_axis(["Sentence 1", "Sentence 2", "gold"], axis=1),
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        FRAME.to_numpy(),
        pa.Table.from_pandas(FRAME),
        iter(ROWS),
    ],
    ids=lambda pairs: type(pairs).__name__,
)
def test_pairs_in_python(pairs):
    assert read(pairs) == EXPECTED


def test_a_frame_is_never_read_as_its_column_names():
    with pytest.raises(InputError, match="no column 'premise' among 'ab', 'cd'"):
        read(pd.DataFrame({"ab": ["x"], "cd": ["y"]}))
    named = as_source(
        {"ab": ["x"], "cd": ["y"]}, "pairs", columns={"premise": "cd", "hypothesis": "ab"}
    )
    assert [(pair.premise, pair.hypothesis) for pair in read_pairs(named)] == [("y", "x")]


def test_hugging_faces_stored_names_give_numbers_their_order(tmp_path):
    names = datasets.ClassLabel(names=["entailment", "contradiction", "neutral"])  # as in CB
    rows = datasets.Dataset.from_pandas(FRAME.assign(label=[0, 1, 2])).cast_column("label", names)
    rows.to_parquet(tmp_path / "cb.parquet")
    assert read(tmp_path / "cb.parquet") == read(rows) == EXPECTED
    assert read(rows.select([2, 0])) == EXPECTED[::-2]
    assert labels_of(InputFile(tmp_path / "cb.parquet")) == LABELS
    FRAME.assign(label=[0, 1, 2]).to_parquet(tmp_path / "bare.parquet")
    with pytest.raises(InputError, match="numbered_labels"):
        read(tmp_path / "bare.parquet")


def test_a_long_unused_cell_and_a_very_large_id_are_no_fault(write):
    row = {"premise": "a", "hypothesis": "b", "page": "x" * 500_000, "id": 10**30}
    [pair] = read_pairs(write(json.dumps([row])))
    assert pair.id == 10**30
    [pair] = read_pairs(write(pd.DataFrame([row]).to_csv()))
    assert pair.id == str(10**30)


def test_pairs_on_two_sheets_are_refused_and_a_sheet_of_notes_is_not(tmp_path):
    for other, name in ((pd.DataFrame({"note": ["x"]}), "notes.xlsx"), (FRAME, "two.xlsx")):
        with pd.ExcelWriter(tmp_path / name) as book:
            other.to_excel(book, sheet_name="first")
            FRAME.to_excel(book, sheet_name="second")
    assert read(tmp_path / "notes.xlsx") == EXPECTED
    with pytest.raises(InputError, match="'first' and 'second'"):
        read(tmp_path / "two.xlsx")


@pytest.mark.parametrize(
    ("name", "writer", "kind"),
    [
        ("a.pkl", FRAME.to_pickle, "a Python pickle"),
        ("a.feather", FRAME.to_feather, "an Arrow file"),
        ("a.csv.tar.gz", FRAME.to_csv, "an archive"),
        ("a.xls", lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0\0\0"), "Office file"),
        ("a.parquet", FRAME.to_csv, "as Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_for_what_it_is(tmp_path, name, writer, kind):
    writer(tmp_path / name)
    with pytest.raises(InputError, match=kind):
        read(tmp_path / name)


def test_bombs_are_refused_under_a_cap_of_a_gigabyte(tmp_path):
    def repeated(name, start, part, times):
        (tmp_path / name).write_bytes(gzip.compress(start) + gzip.compress(part * 10**6) * times)

    repeated("deep.json", b'[{"x":', b"[", 1)
    repeated("deep.jsonl", b'{"premise":"a","hypothesis":"b"}\n{"x":', b"[", 1)
    repeated("string.json", b'[{"premise":"', b"a", 2_000)
    repeated("values.json", b'[{"x":[', b"[],", 1_000)
    repeated("line.csv", b"premise,hypothesis\n", b"a", 2_000)
    repeated("cell.csv", b'premise,hypothesis\n"', b"a\n", 1_000)
    pd.DataFrame({"premise": ["a" * 25 * 10**6], "hypothesis": ["b"]}).to_parquet(
        tmp_path / "a.parquet"
    )
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", "")
        book.writestr("xl/sharedStrings.xml", "<a>" * 10**7)
    script = """
import sys
from data_prep.errors import InputError
from data_prep.readers.nli import read_pairs
from data_prep.readers.records import as_source
for path in sys.argv[1:]:
    try:
        list(read_pairs(as_source(path, "")))
    except InputError as error:
        print(error)
"""
    files = sorted(tmp_path.iterdir())
    result = subprocess.run(
        [sys.executable, "-c", script, *files],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )
    limits = [
        "20,000,000",
        "too large",
        "never ends",
        "100 deep",
        "deeply",
        "20,000,000",
        "20,000,000",
        "too large",
    ]
    for line, limit in zip(result.stdout.splitlines(), limits, strict=True):
        assert limit in line, result.stderr
