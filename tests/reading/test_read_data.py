import pandas as pd
import pytest

import bnpsim as bs
from bnpsim import data as data_module
from bnpsim.reading import tables

CLEAN = "time,status,arm\n0.8,1,Zürich\n1.25,0,Bern\n1212.5,1,Zürich\n7,1,Bern\n"
EXPECTED = {"Bern": ([1.25, 7], [False, True]), "Zürich": ([0.8, 1212.5], [True, True])}
TABLE = pd.DataFrame({"time": [0.8, 1.25, 1212.5, 7], "status": [1, 0, 1, 1], "arm": ["Zürich", "Bern"] * 2})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(source, **options):
    groups = bs.read_data(source, "time", "status", group="arm", **options)
    return {label: (data.time.tolist(), data.event.tolist()) for label, data in groups.items()}


@pytest.fixture
def write(tmp_path):
    def write(text, name="données (2).CSV", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        CLEAN.replace("time,status,arm", '" Time ",STATUS , Arm'),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("1212.5", '"1,212.5"'),
        CLEAN.replace("0.8", "8E-01").replace(",1,Z", ",1.0,Z"),
        CLEAN.replace("1,Zürich", "1,Zu\u0308rich ", 1),
        CLEAN.replace("1,Bern", "1,BERN"),
        'Survival time, by arm: "draft\nExported,2024-01-01\n\n' + CLEAN,
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1212,5", "1.212,5"),
        EUROPEAN.replace("1212,5", "1\u00a0212,5"),
    ],
)
def test_files_as_people_save_them(write, text):
    assert read(write(text)) == EXPECTED


def test_workbooks_parquet_and_dataframes(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["time"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    TABLE.astype({"arm": "category", "status": bool}).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.xlsx") == read(tmp_path / "a.parquet") == read(TABLE.set_axis(list("dcba"))) == EXPECTED


def test_two_fitting_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.assign(time=[1, 2, -3, 4]).to_excel(book, sheet_name="Old", startrow=2)
        TABLE.to_excel(book, sheet_name="New")
    with pytest.raises(bs.InputError, match=r"Old, New .*--sheet"):
        read(tmp_path / "a.xlsx")
    with pytest.raises(bs.InputError, match=r"negative: row 6 of a.xlsx \(data row 3\)"):
        read(tmp_path / "a.xlsx", sheet="old")
    assert read(tmp_path / "a.xlsx", sheet="New") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,status,arm\n", "no rows below"),
        ("Title\n\n" + CLEAN.replace("1.25,0", "\n1.25,"), r"status is missing: row 6 of .* \(data row 2\)"),
        (CLEAN.replace("1.25", "1,25"), "row 3 .* has 4 cells, but the header has 3"),
        (CLEAN.replace("1.25", "2020-03-01"), "row 3 .*in place of a date"),
        (CLEAN.replace("1.25", ">60"), "'>60', which is not a number: row 3"),
        (CLEAN.replace("0,Bern", '0,"Bern'), "quotation mark in row 3"),
        (CLEAN.replace("arm\n", "arm\ndays,,\n"), "row 2 .*units"),
        (CLEAN.replace("arm\n", "group\n"), "no column 'arm'; it has 'time', 'status', 'group'"),
        (CLEAN.replace("arm\n", "arm,time\n"), "2 columns named 'time'"),
        (EUROPEAN.replace("0,8", "0.8"), "'0.8'.*row 2.*',' as its decimal mark"),
    ],
)
def test_a_faulty_file_names_its_cause(write, text, message):
    with pytest.raises(bs.InputError, match=message):
        read(write(text))


@pytest.mark.parametrize(
    ("text", "thousands"), [("time;x\n90;1\n1.400;2", ","), ('time,x\n90,1\n"1,400",2', "."), ("time\n90\n1.400", ",")]
)
def test_a_mark_that_could_be_for_thousands_is_not_guessed(write, text, thousands):
    with pytest.raises(bs.InputError, match=r"row 3.*--decimal"):
        bs.read_data(write(text))
    assert bs.read_data(write(text), decimal=thousands).time.tolist() == [90, 1400]
    assert bs.read_data(write(text), decimal=".,".replace(thousands, "")).time.tolist() == [90, 1.4]


def test_another_column_settles_the_decimal_mark(write):
    assert bs.read_data(write("time\tx\n90\t0,5\n1.400\t2"), covariates="x").time.tolist() == [90, 1400]
    assert bs.read_data(write("time\n1,5\n2,25")).time.tolist() == [1.5, 2.25]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(write, encoding):
    with pytest.raises(bs.InputError, match="--encoding"):
        read(write(CLEAN, encoding=encoding))
    assert read(write(CLEAN, encoding=encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.sav"])
def test_a_file_that_is_not_what_it_says(write, name):
    with pytest.raises(bs.InputError, match="cannot read"):
        read(write(CLEAN, name))


def test_limits(write, monkeypatch):
    monkeypatch.setattr(data_module, "MAX_ROWS", 3)
    with pytest.raises(bs.InputError, match="4 rows; the limit is 3"):
        read(write(CLEAN))
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(bs.InputError, match="bytes; the limit is 10"):
        read(write(CLEAN))


def test_rows_are_dropped_only_as_asked(write):
    path = write("in,time\n0,2\n3,3\n1,NA\n1,4\n")
    for option, fault in (("drop_incomplete", "not after in: row 3"), ("drop_invalid", "missing: row 4")):
        with pytest.raises(bs.InputError, match=fault):
            bs.read_data(path, entry="in", **{option: True})
    data = bs.read_data(path, entry="in", drop_incomplete=True, drop_invalid=True)
    assert (data.time.tolist(), data.origin.file_rows.tolist(), len(data.notes)) == ([2, 4], [2, 5], 2)


def test_a_slip_does_not_turn_numbers_into_categories(write):
    path = write("time,age\n1,50\n2,6O\n3,70\n")
    with pytest.raises(bs.InputError, match=r"'6O'.*row 3.*C\(age\)"):
        bs.read_data(path, covariates="age")
    assert len(bs.read_data(path, covariates="C(age)").covariate_names) == 2


def test_labels_keep_their_meaning_and_natural_order(write):
    path = write("time,g\n1,dose 10\n2,dose 2\n3,None\n4,Aa\n5,aa\n")
    assert list(bs.read_data(path, group="g")) == ["Aa", "aa", "dose 2", "dose 10", "None"]


def test_likely_mistakes_are_noted(write):
    assert "EVERY ROW COUNTS AS AN EVENT" in bs.read_data(write(CLEAN)).notes[0]
    causes = write("time,cause\n1,0\n2,1\n3,2\n")
    assert "codes 0, 2" in bs.read_data(causes, event="cause", event_value=1).notes[0]
    assert bs.read_data(causes, event="cause", event_value=[1, 2]).event.tolist() == [False, True, True]


def test_a_workbooks_numbers_are_never_read_as_thousands(tmp_path):
    pd.DataFrame({"time": [1.234, 2.5 + 0.001, 7]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert bs.read_data(tmp_path / "a.xlsx", "time").time.tolist() == [1.234, 2.501, 7]
    with pytest.raises(bs.InputError, match="decimal mark"):
        bs.read_data(tmp_path / "a.xlsx", "time", decimal=",")
