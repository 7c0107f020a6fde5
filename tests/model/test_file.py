"""A model file is used only if it is whole, and holds no more than scoring needs."""

import hashlib
import io
import json
import pickle
import struct
import zipfile

import numpy as np
import polars as pl
import pytest
from messy import labelled
from saved import case_of, opened, path_of

import tabmill
from tabmill import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

MANIFEST = "manifest.json"


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def flipped(content, rng):
    changed = bytearray(content)
    changed[rng.integers(len(content))] ^= 1 << rng.integers(8)
    return bytes(changed)


def flipped_in_the_directory(content, rng):
    start = content.index(b"PK\x01\x02")
    return content[:start] + flipped(content[start:], rng)


def cut(content, rng):
    start, end = sorted(rng.integers(len(content), size=2))
    return [content[:start], content[end:], content[:start] + content[end:]][rng.integers(3)]


def rezipped_with_a_change(content, rng):
    parts = members(content)
    name, other = map(str, rng.choice(list(parts), 2, replace=False))
    name = MANIFEST if rng.random() < 0.3 else name
    held = parts.pop(name)
    changes = [
        {},
        {name + "x": held},
        {name: b""},
        {name: flipped(held, rng)},
        {name: held.replace(b"\n", b"\r\n")},
        {name: parts.get(other, b""), other: held},
    ]
    return zipped(parts | changes[rng.integers(len(changes))])


def with_an_edited_manifest(content, rng):
    parts = members(content)
    manifest = json.loads(parts[MANIFEST])
    holder = manifest if rng.random() < 0.5 else manifest["sha256"]
    key = str(rng.choice(list(holder)))
    del holder[key]
    if rng.random() < 0.7:
        holder[key] = [None, 0, -1, 99, "0" * 64, [], {}][rng.integers(7)]
    return zipped(parts | {MANIFEST: json.dumps(manifest)})


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (tmp_path / "model.tabmill").write_bytes(content)
        return tabmill.load(tmp_path / "model.tabmill")

    return load_bytes


@pytest.mark.parametrize("name", ["booster", "segmented_trees", "history"])
@pytest.mark.parametrize(
    "alter",
    [flipped, flipped_in_the_directory, cut, rezipped_with_a_change, with_an_edited_manifest],
)
def test_an_altered_file_is_refused_or_predicts_the_same(load, name, alter):
    content, records = path_of(name).read_bytes(), case_of(name)["records"]
    expected, refused = list(map(opened(name).predict_one, records)), 0
    for seed in range(25):
        try:
            model = load(alter(content, np.random.default_rng(seed)))
        except InputError as fault:
            assert "model.tabmill" in str(fault)
            refused += 1
        else:
            assert list(map(model.predict_one, records)) == expected
    assert refused >= 5


def test_a_booster_with_other_line_ends_is_damaged(load):
    parts = members(path_of("booster").read_bytes())
    boosters = {n: text.replace(b"\n", b"\r\n") for n, text in parts.items() if b"Tree=0" in text}
    assert boosters
    with pytest.raises(InputError, match="damaged"):
        load(zipped(parts | boosters))


def test_a_huge_declared_size_is_refused_unread(load):
    content = bytearray(path_of("booster").read_bytes())
    first = content.index(b"PK\x01\x02")
    for entry in (first, content.index(b"PK\x01\x02", first + 1)):
        struct.pack_into("<I", content, entry + 24, 2**32 - 2)
    with pytest.raises(InputError, match=r"unpacks to 8\.0 GiB; the limit is 4 GiB"):
        load(content)


def test_a_newer_format_asks_for_an_upgrade(load):
    parts = members(path_of("linear").read_bytes())
    with pytest.raises(InputError, match=r"newer tabmill.*Upgrade"):
        load(zipped(parts | {MANIFEST: json.dumps({"format_version": 2, "sha256": "elsewhere"})}))


def test_no_pickle_is_ever_loaded(load):
    with pytest.raises(InputError, match="not a tabmill model"):
        load(pickle.dumps(opened("linear")))
    parts, buffer = members(path_of("linear").read_bytes()), io.BytesIO()
    np.save(buffer, np.array([{}]), allow_pickle=True)
    name, manifest = next(n for n in parts if n.endswith(".npy")), json.loads(parts[MANIFEST])
    manifest["sha256"][name] = hashlib.sha256(buffer.getvalue()).hexdigest()
    with pytest.raises(InputError, match="damaged"):
        load(zipped(parts | {name: buffer.getvalue(), MANIFEST: json.dumps(manifest)}))


def test_saving_a_loaded_model_loses_nothing(load, tmp_path):
    opened("related").save(tmp_path / "once")
    load((tmp_path / "once").read_bytes()).save(tmp_path / "twice")
    assert (tmp_path / "once").read_bytes() == (tmp_path / "twice").read_bytes()


def test_cells_that_scoring_does_not_need_are_not_saved(tmp_path):
    table = labelled("binary").with_columns(
        customer_id=pl.format("plantedid{}", pl.row_index()),
        email=pl.format("planted{}@example.com", pl.row_index() % 5),
    )
    table[3, "amount"], table[4, "opened"] = "plantedamount", "planteddate"
    table[5, "note"] = "paid the fee for plantedword and moved"
    options = {"learners": ["linear", "lightgbm"], "folds": 2, "drop": ["email"]}
    tabmill.train(table, target="y", **options).save(tmp_path / "model")
    held = b"".join(members((tmp_path / "model").read_bytes()).values()).lower()
    assert b"rent" in held
    assert b"planted" not in held
    assert not any(note.encode() in held for note in table["note"])


def test_a_model_opens_from_the_home_folder_as_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    opened("linear").save("~/model.tabmill")
    assert tabmill.load("~/model.tabmill").summary == opened("linear").summary
