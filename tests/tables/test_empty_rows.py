import openpyxl
import pytest

import tabmill

ROWS = [["size", "town"], [3, "Ely"], [None, None], [40, "Rye"], [None, None]]


@pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
def test_predictions_line_up_with_the_rows_of_a_file(tmp_path):
    seen = [{"size": n, "town": ["Ely", "Rye"][n % 2], "rent": 9 * n + n % 7} for n in range(80)]
    model = tabmill.train(seen, target="rent", learners="linear", threads=1)
    wanted = model.predict([dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:4]])
    (tmp_path / "new.csv").write_text("size,town\n3,Ely\n,\n\n40,Rye\n,\n")
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    for name in ("new.csv", "new.xlsx"):
        assert model.predict(tmp_path / name) == pytest.approx(wanted)
        [streamed] = model.predict_tables(tmp_path / name)
        assert streamed["prediction"].to_list() == pytest.approx(wanted)
