"""A workbook's formulas, as LibreOffice computes them."""

import shutil
import subprocess

import openpyxl
import polars as pl
import pytest
from examples import QUICK, loans
from exports import hard_rows, largest_error, mixed_table

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

TARGETS = ("risk", "grade", "price", "sales")
MODELS = {"scorecard": "risk", "additive": "price", "classes": "grade"}
APPLICANTS = 4


def labelled(sheet):
    """The cells of column B by their labels. A term comes after the input of the same name."""
    return {row[0].value: row[1] for row in reversed(list(sheet.iter_rows()))}


def fill(source, record, path):
    book = openpyxl.load_workbook(source)
    for name, cell in labelled(book["Applicant"]).items():
        if name in record:
            cell.value = record[name]
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    book.save(path)
    return book


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    """Each model, its rows, and the folder of workbooks that LibreOffice has recomputed."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed, so no workbook was recomputed")
    folder, made = tmp_path_factory.mktemp("books"), {}
    for name, target in MODELS.items():
        table = mixed_table().drop(own for own in TARGETS if own != target)
        learner = "scorecard" if name == "scorecard" else "additive"
        model = tabmill.train(table, target, learners=learner, portable=True, budget=0.3, folds=2)
        model.export(folder / f"{name}.xlsx")
        rows = hard_rows(model, mixed_table(APPLICANTS, seed=3))
        # A spreadsheet keeps 15 digits, so it cannot hold the neighbours of an edge.
        rows = rows.with_columns(pl.col(pl.Float64).round_sig_figs(12))
        odd = pl.Series(["RENT", "r?nt", "=1+1", None])
        rows = tabmill.read(rows, like=model).with_columns(town=odd)
        for place, record in enumerate(rows.iter_rows(named=True)):
            fill(folder / f"{name}.xlsx", record, folder / f"{name}-{place}.xlsx")
        # Cleaning would take RENT for rent, and an export must not.
        made[name] = model, rows.with_columns(pl.col("town").replace("RENT", "elsewhere"))

    book = openpyxl.load_workbook(folder / "scorecard.xlsx")
    for row in book["Points"].iter_rows(min_row=2):
        row[2].value += 1
    book.save(folder / "edited.xlsx")
    fill(folder / "scorecard.xlsx", {"income": "a lot"}, folder / "wrong.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run([*command, *folder.glob("*.xlsx")], check=True, capture_output=True)
    return made, folder / "out"


def results(path):
    sheet = openpyxl.load_workbook(path, data_only=True)["Applicant"]
    return {name: cell.value for name, cell in labelled(sheet).items()}


@pytest.mark.parametrize("name", MODELS)
def test_the_formulas_score_an_applicant_as_the_model_does(name, computed):
    (model, rows), folder = computed[0][name], computed[1]
    wanted = model.predict_table(rows)
    names = wanted.columns[rows.width : -1]
    every = [results(folder / f"{name}-{place}.xlsx") for place in range(APPLICANTS)]
    found = pl.DataFrame({name: [own[name] for own in every] for name in names})
    assert largest_error(found, wanted) < 1e-6
    if name == "scorecard":
        assert found["points"].to_list() == wanted["points"].to_list()


def test_the_card_is_listed_and_the_formulas_follow_it(computed):
    card, folder = computed[0]["scorecard"][0].scorecard(), computed[1]
    sheet = openpyxl.load_workbook(folder / "scorecard.xlsx")["Points"]
    listed = [(row[0], row[1] or "", row[2]) for row in sheet.iter_rows(2, values_only=True)]
    assert listed == card.select("column", "bin", "points").rows()
    assert not any(cell.data_type == "f" for row in sheet.iter_rows() for cell in row)
    before, after = (results(folder / f"{name}.xlsx")["points"] for name in ("scorecard", "edited"))
    assert after == before + card["column"].n_unique()


def test_text_in_a_numbers_cell_gives_no_score(computed):
    found = results(computed[1] / "wrong.xlsx")
    assert (found["points"], found["prediction"]) == ("#VALUE!", "#VALUE!")


def test_another_model_is_refused(tmp_path):
    with pytest.raises(tabmill.InputError, match="one scorecard or one additive model"):
        tabmill.train(loans(), "risk", **QUICK).export(tmp_path / "m.xlsx")
    assert not list(tmp_path.iterdir())
