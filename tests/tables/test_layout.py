import io

import pandas as pd
import pytest

from tabmill.tables.load import load_cells

NAMES = ["shop", "town", "sales", "staff"]
ROWS = [(f"s{n}", ["Ely", "Rye"][n % 2], f"{n * 7 % 40}.5", str(n % 5 + 1)) for n in range(12)]
HEADER = ",".join(NAMES) + "\n"
BODY = "".join(",".join(row) + "\n" for row in ROWS)


def read(text, **options):
    return load_cells(text.encode(), **options)


@pytest.mark.parametrize("expected", [(), ["sales"], NAMES])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Sales\n\n", ""),
        ("Sales by shop, March,,\n,,,\n", ""),
        ("Source,CRM\nMeasure,sales\n", ""),
        ("# made by: a, b, c, d\n", ""),
        ("Place,,Figures,\n", ""),
        (",X1,X2,Y\n", ""),
        ("", ",,EUR,(people)\n"),
        ("", ",,-,-\n"),
        ("", "----,----,-----,-----\n"),
    ],
)
def test_rows_around_the_names_are_skipped_with_a_notice(above, below, expected):
    cells = read(above + HEADER + below + BODY, expected=expected)
    assert cells.frame.columns == NAMES
    assert cells.frame.rows() == ROWS
    assert cells.row_number(0) == 2 + (above + below).count("\n")
    assert "Skipped" in cells.notices[0].message


@pytest.mark.parametrize(
    "foot",
    [
        "Total,,228,33\n",
        "\nGrand total:,,,\n",
        "\nSource: the tills\nAll in euros\n",
        "(12 rows)\n",
    ],
)
def test_totals_and_notes_at_the_foot_are_dropped_with_a_notice(foot):
    cells = read(HEADER + BODY + foot)
    assert cells.frame.rows() == ROWS
    assert "at the foot" in cells.notices[0].message


@pytest.mark.parametrize(
    "row",
    [
        "Total,Ely,3.5,2",
        "Total,,3.5,2",
        "s99,,,",
        "s99,Ely,pending,unknown",
        "s99,,-,-",
        "s9,,N/A,?",
    ],
)
def test_a_record_that_looks_odd_stays_first_or_last(row):
    row = row.replace("Total,,", "Total,7,")
    for text in (HEADER + row + "\n" + BODY, HEADER + BODY + row):
        cells = read(text)
        assert (cells.frame.columns, cells.frame.height, cells.notices) == (NAMES, 13, ())


def test_metadata_above_a_table_of_two_columns():
    cells = read("Report,Sales\nMade,2024-01-05\n\nx,y\n1,2\n3,4\n5,7\n")
    assert cells.frame.to_dict(as_series=False) == {"x": ["1", "3", "5"], "y": ["2", "4", "7"]}


def test_groups_tell_repeated_names_apart():
    frame = read("id,Heat,,Rain,\n,min,max,min,max\n1,2,3,4,5\n2,3,9,0,1\n3,1,2,2,6\n").frame
    assert frame.columns == ["id", "Heat min", "Heat max", "Rain min", "Rain max"]
    assert frame.height == 3


def test_a_file_without_names():
    cells = read(BODY)
    assert cells.frame.columns == ["column_1", "column_2", "column_3", "column_4"]
    assert cells.frame.rows() == ROWS
    assert "--header 1" in cells.notices[0].message
    assert read("s0,Ely,,\n", expected=["column_2", "column_4"]).frame.row(0)[:2] == ("s0", "Ely")


def test_a_word_in_a_column_of_codes_does_not_make_a_row_of_names():
    rows = [f"{n},{n % 2},{f'PC {n}' if n % 5 == 0 else 3000 + n}\n" for n in range(30)]
    assert read("".join(rows)).frame.height == 30


@pytest.mark.parametrize("names", ["land,2019,2020,2021", "0,1,2,3", "0,1,2,target"])
def test_numbers_can_be_names(names):
    body = "".join(f"{n * 3},{n}.5,{n % 4},7\n" for n in range(9))
    assert read(f"{names}\n{body}").frame.columns == names.split(",")


def test_header_says_which_row_holds_the_names():
    assert read("a,b\n\nc,d\n1,2\n", header=3).frame.to_dicts() == [{"c": "1", "d": "2"}]
    assert read("a,b\n1,2\n", header=0).frame.rows() == [("a", "b"), ("1", "2")]
    assert read("5,6\n1,2\n", header=1).frame.columns == ["5", "6"]


def test_expected_names_settle_a_table_that_is_all_text():
    frame = read("Made by,Finance\nname,town\nAnn,Ely\n", expected=["Name", "Town"]).frame
    assert frame.to_dicts() == [{"name": "Ann", "town": "Ely"}]


def test_an_expected_name_among_the_cells_is_no_header():
    assert read(HEADER + BODY, expected=["Rye"]).frame.rows() == ROWS


def test_empty_rows_and_names_that_come_again_keep_row_numbers_true():
    cells = read("a,b\n1,2\n\n , \n3,4\na,b\n5,6\n,\n")
    assert cells.frame["a"].to_list() == ["1", "3", "5"]
    assert [cells.row_number(index) for index in range(3)] == [2, 5, 7]


def test_only_unnamed_empty_columns_are_dropped():
    assert read(",a,,b,,\n,1,,,,x\n,2,,,,\n").frame.columns == ["a", "b", "Unnamed: 5"]


@pytest.mark.parametrize(
    ("index", "kept"),
    [
        ([0, 1, 2, 3], False),
        ([917, 4, 380, 52], False),
        (["fiat", "ford", "kia", "seat"], True),
        (["0071", "0072", "0090", "0104"], True),
        ([1, 1, 2, 1], True),
    ],
)
def test_an_unnamed_index_reads_alike_by_path_and_through_pandas(index, kept):
    text = pd.DataFrame({"a": [5, 3, 8, 1], "b": list("wxyz")}, index=index).to_csv()
    through_pandas = pd.read_csv(io.StringIO(text), dtype={0: type(index[0])})
    for cells in (read(text), load_cells(through_pandas)):
        assert cells.frame.columns == ["Unnamed: 0"] * kept + ["a", "b"]
        assert len(cells.notices) == (not kept)
    assert "Unnamed: 0" in read(text, expected=["Unnamed: 0"]).frame


@pytest.mark.parametrize(
    "names", ["w,w,w", "w,w,w.1", "w.1,w,w", "*,^a$,size [cm]", "a,,Unnamed: 1"]
)
def test_names_are_those_that_pandas_makes(names):
    text = f"{names}\n1,x,3\n4,y,6\n"
    assert read(text).frame.columns == list(pd.read_csv(io.StringIO(text)).columns)


def test_rows_of_empty_cells_can_be_kept_except_at_the_foot():
    cells = read("a,b\n,\n1,2\n\n , \n3,4\n,\n\nSource: the tills\n,\n", keep_empty=True)
    assert cells.frame.rows() == [(None, None), ("1", "2"), (None, None), ("3", "4")]
    assert [cells.row_number(index) for index in range(4)] == [2, 3, 5, 6]


def test_stray_cells_are_left_out_but_a_sparse_column_beside_the_table_stays():
    lines = [f"{line},,,," for line in (HEADER + BODY).splitlines()]
    lines[3] += "check"
    cells = read("\n".join(lines) + "\n" * 40 + ",7\n")
    assert cells.frame.rows() == ROWS
    assert ["stray cells" in notice.message for notice in cells.notices] == [True, True]
    assert read("a,b,\n1,x,\n2,y,check\n5,z,\n").frame.width == 3


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("tags", [0, 1])
def test_questions_and_tags_under_the_names_of_a_survey(tags, count):
    head = "ResponseId,Finished,Q1,Q2,Q3\nResponse ID,Finished,Your age?,Happy?,Tell us more\n"
    head += (",".join(f'"{{""ImportId"":""{key}""}}"' for key in "abcde") + "\n") * tags
    body = "".join(f"R_{n},True,{20 + n},{'Yes' if n % 2 else 'No'},ok\n" for n in range(count))
    frame = read(head + body, expected=["Q2"][: 1 - tags]).frame
    assert (frame.columns[2:], frame.height) == (["Q1", "Q2", "Q3"], count)


@pytest.mark.parametrize("expected", [(), ["Age"]])
def test_a_survey_with_a_column_for_each_answer(expected):
    head = "Respondent,Age,Pets,,,Rooms,\n,Open-Ended Response,Cat,Dog,Other,1-2,3\n"
    body = "".join(
        f"{900 + n},{20 + n},{'Cat' * (n % 2)},{'Dog' * (n % 3 > 0)},{'x' * (n % 4)},"
        + ("1-2,\n" if n % 5 else ",3\n")
        for n in range(20)
    )
    cells = read(head + body, expected=expected)
    pets = ["Pets Cat", "Pets Dog", "Pets Other"]
    assert cells.frame.columns == ["Respondent", "Age", *pets, "Rooms 1-2", "Rooms 3"]
    assert (cells.frame.height, cells.row_number(0)) == (20, 3)


def test_a_survey_with_one_column_for_each_question():
    body = "".join(f"{900 + n},{['Bus', 'Car'][n % 2]},{['Yes', 'No'][n % 2]}\n" for n in range(9))
    frame = read("Nummer,Anreise,Zufrieden\n,Antwort,Antwort\n" + body).frame
    assert (frame.columns, frame.height) == (["Nummer", "Anreise", "Zufrieden"], 9)


def test_the_row_of_answers_is_no_data_whichever_names_are_used():
    body = "".join(f"{900 + n},2024-02-01,{20 + n}\n" for n in range(9))
    assert read("Respondent,Started,Age\n,,Response\n" + body).frame.height == 9
    body = "".join(f"{900 + n},{['Tea,', ',Coffee'][n % 2]}\n" for n in range(9))
    frame = read("Respondent,Drink,\n,Tea,Coffee\n" + body, expected=["Drink"]).frame
    assert frame["Drink"].to_list() == ["Tea", None] * 4 + ["Tea"]
