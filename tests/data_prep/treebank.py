"""Universal Dependencies files, and tiny Stanza models trained on them.

    python -m tests.data_prep.treebank FILE.conllu.gz FOLDER

lays the models out in FOLDER as Stanza's servers do.
"""

import gzip
import hashlib
import json
import os
import sys
from pathlib import Path

from data_prep.annotators.interface import Parsed


def read_sentences(path):
    """Each sentence's words, as rows of CoNLL-U's ten columns."""
    for block in gzip.decompress(Path(path).read_bytes()).decode().strip().split("\n\n"):
        rows = (line.split("\t") for line in block.splitlines())
        yield [row for row in rows if row[0].isdigit()]


def as_parsed(rows):
    _, words, _, _, pos, _, heads, relations, *_ = zip(*rows, strict=True)
    return Parsed(words, pos, [int(head) - 1 for head in heads], relations)


def _write_training_files(sentences):
    def text(rows):
        return "".join(row[1] + " " * ("SpaceAfter=No" not in row[9]) for row in rows).strip()

    def conllu(rows):
        lines = ["\t".join([*row[:8], "_", "_"]) for row in rows]
        return "\n".join([f"# text = {text(rows)}", *lines])

    def token_ends(rows):
        marks = ("0" * (len(r[1]) - 1) + "1" + "0" * ("SpaceAfter=No" not in r[9]) for r in rows)
        return "".join(marks).rstrip("0")[:-1] + "2"

    def entities(rows):  # UD has none, so proper nouns stand in
        return [{"text": r[1], "ner": "B-NAME" if r[3] == "PROPN" else "O"} for r in rows]

    for name, part in (("train", sentences), ("dev", sentences[:20])):
        for suffix, form in (("txt", text), ("conllu", conllu), ("labels", token_ends)):
            Path(f"{name}.{suffix}").write_text("".join(form(rows) + "\n\n" for rows in part))
        Path(f"{name}.json").write_text(json.dumps([entities(rows) for rows in part]))
    Path("mwt.json").write_text("[]")


def _train(treebank, folder):
    import torch
    from stanza import __resources_version__
    from stanza.models import lemmatizer, ner_tagger, parser, tagger, tokenizer
    from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab

    sentences = [rows for rows in read_sentences(treebank) if 4 < len(rows) < 16][:600]
    os.chdir(folder)
    _write_training_files(sentences)
    vocabulary = PretrainedWordVocab(
        sorted({r[1].lower() for s in sentences for r in s}), lower=True
    )
    table = torch.randn(len(vocabulary), 16, generator=torch.Generator().manual_seed(0))
    Path("en/pretrain").mkdir(parents=True)
    Pretrain(vocab=vocabulary, emb=table).save("en/pretrain/tiny.pt")

    files = "--train_file train.conllu --eval_file dev.conllu --output_file out.conllu"
    vectors = "--wordvec_pretrain_file en/pretrain/tiny.pt"
    small = f"{vectors} --no_char --hidden_dim 32 --num_layers 1 --dropout 0 --word_dropout 0"
    steps = "--max_steps 100 --eval_interval 100"
    commands = {
        "tokenize": (
            tokenizer,
            "--txt_file train.txt --label_file train.labels --dev_txt_file dev.txt "
            "--dev_label_file dev.labels --dev_conll_gold dev.conllu --mwt_json_file mwt.json "
            "--conll_file out.conllu --lang en --hidden_dim 16 --max_seqlen 60 --lr0 0.02 "
            "--steps 60 --eval_steps 60 --dropout 0",
        ),
        "pos": (
            tagger,
            f"{files} {small} {steps} --lang en --lr 0.02 --batch_size 40 --word_cutoff 1 "
            "--deep_biaff_hidden_dim 32 --composite_deep_biaff_hidden_dim 8",
        ),
        "lemma": (lemmatizer, f"{files} --dict_only"),
        "depparse": (
            parser,
            f"{files} {small} {steps} --lang en --optim adam --lr 0.01 --batch_size 300 "
            "--deep_biaff_hidden_dim 16 --no_checkpoint --no_second_optim",
        ),
        "ner": (
            ner_tagger,
            f"--train_file train.json --eval_file dev.json {small} {steps} --word_emb_dim 16 "
            "--optim adam --lr 0.03",
        ),
    }
    for name, (module, options) in commands.items():
        where = f"--shorthand en_tiny --save_dir en/{name} --save_name tiny.pt --mode train --cpu"
        module.main(f"{options} {where}".split())

    english = {
        "lang_name": "English",
        "packages": {"default_fast": dict.fromkeys(commands, "tiny")},
    }
    for name in (*commands, "pretrain"):
        entry = {"md5": hashlib.md5(Path(f"en/{name}/tiny.pt").read_bytes()).hexdigest()}
        if name in ("pos", "depparse", "ner"):
            entry["dependencies"] = [{"model": "pretrain", "package": "tiny"}]
        english[name] = {"tiny": entry}
    resources = {"en": english, "url": "unused"}
    Path(f"resources_{__resources_version__}.json").write_text(json.dumps(resources))


if __name__ == "__main__":
    _train(*sys.argv[1:])
