import contextlib
import csv
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoreg import InputError
from monoreg.tables import csv_text, read_table, write_csv

CLEAN = pd.DataFrame(
    {
        "site": ["None", "très élevé", "None", "a; b, c"],
        "dose µg/kg": [0, 0.35, np.nan, -1.125],
        "n": [12, 1250, 443, 7],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def workbook(merge=None, **sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(out)
    return out.getvalue()


ROWS = [list(CLEAN), *CLEAN.astype(object).where(CLEAN.notna(), None).to_numpy().tolist()]
VARIANTS = {
    "plain": CSV,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "decimal commas": EUROPEAN,
    "grouping points": EUROPEAN.replace("1250", "1.250"),
    "grouping spaces": EUROPEAN.replace("1250", "1\u202f250"),
    "grouping commas": CSV.replace("1250", '"1,250"'),
    "number spellings": CSV.replace("0.35", "3.5E-01")
    .replace("-1.1", "\u22121.1")
    .replace("443", "\uff1443"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CSV.encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "decomposed accents": CSV.replace("è", "e\u0300"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Table 1, mice\n\n" + CSV,
    "title as wide as the table": "Table 1, mice, both sexes\n\n" + CSV,
    "title with a year": "Table 1, mice, 2020\n" + CSV,
    "padded title": "Table 1;;\nYear;2020;\n;;\n" + EUROPEAN,
    "remarks": "# made in 2020, by us, today\n" + CSV,
    "units": f"{HEADER}\n,(µg/kg),(mice)\n{BODY}",
    "empty rows": CSV.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace("\n", " \n").replace("None,", " None , ").replace('" ', '"'),
    "repeated header": CSV.replace("\nNone,,", f"\n{HEADER}\nNone,,"),
    "total and note": CSV + "Total,,1712\n\nSource: ours\n",
    "remark among the rows": CSV.replace("\nNone,,", "\n# weighed late\nNone,,"),
    "between spaces": CLEAN.to_csv(index=False, sep=" ", na_rep="NA").replace(" 1", "   1"),
    "NA": CSV.replace(",,", ",NA,"),
    "xlsx": workbook(data=[["Table 1"], [], *ROWS]),
    "parquet": CLEAN.set_index("site").to_parquet(),
}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("columns", [(), ("n", "site")])
def test_a_file_as_saved_gives_the_clean_table(read, name, columns):
    pd.testing.assert_frame_equal(read(VARIANTS[name], columns=columns), CLEAN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("dose\n1\n2\n", {"dose": [1, 2]}),
        ("dose\n0\n0,5\n1\n", {"dose": [0, 0.5, 1]}),
        ("dose\n0,25\n0,5\n1,5\n", {"dose": [0.25, 0.5, 1.5]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        (",a\n0,5\n1,6\n", {"column 1": [0, 1], "a": [5, 6]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("id,b\n007,1\n12,2\n", {"id": ["007", "12"], "b": [1, 2]}),
        ("a;b\n0,5;1\n<0,1;2\n0,7;3\n", {"a": ["0.5", "<0,1", "0.7"], "b": [1, 2, 3]}),
        ("hip,n\nTotal,1\nPart,2\nTotal,3\n", {"hip": ["Total", "Part", "Total"], "n": [1, 2, 3]}),
        ("año,n\n1,2\n".encode("cp1252"), {"año": [1], "n": [2]}),
        ("a,n\n纠扒灸郝,1\n", {"a": ["纠扒灸郝"], "n": [1]}),
        (
            workbook(a=[["g", "x"], ["m", 1], [None, 2]], merge="A2:A3"),
            {"g": ["m", "m"], "x": [1, 2]},
        ),
        (workbook(a=[["x", "z"], [1.234, "0,5"]]), {"x": [1.234], "z": [0.5]}),
    ],
    ids=range(13),
)
def test_small_cases(read, content, expected):
    assert read(content).to_dict("list") == expected


@pytest.mark.parametrize(
    "ending", ["", "\n\n", ",,\n", "  \n", '"x\ny",1,2\n', 'z, "1",2\n', "z,1\n"]
)
def test_long_files_are_read_like_short_ones(read, ending):
    long, short = (
        read(f"{HEADER}\n{BODY * times}\n{BODY}{ending}", row_numbers=True) for times in (100, 1)
    )
    assert long.index[-1] == short.index[-1] + 99 * 4
    pd.testing.assert_frame_equal(long.iloc[99 * 4 :].set_axis(short.index), short)


def test_a_lone_point_is_a_gap_among_labels_too(read):
    assert read("sex,y\nF,1\n.,2\nM,3\n")["sex"].isna().tolist() == [False, True, False]


def test_a_late_fraction_is_not_rounded(read):
    assert read("x,y\n" + "1,2\n" * 30_000 + "1.6,2\n").x.iloc[-1] == 1.6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n5;1\n1.234;2\n", "'a' has 1.234 in row 3, which could be 1.234 or 1234"),
        ('a,b\n"1,234",1\n5,2\n', "decimal="),
        ('a,b\n1.234,"1,2"\n', "could be"),
        ("a,b\n1,2\n3,4\n0,5,6\n", "Row 4 has more cells"),
        ("a,b,\n1,2,\n3,4,\n0,5,6\n", "Row 4 has more cells"),
        ("a,b\n0,5,1\n0,7,2\n0,9,3\n", "Row 2 has more cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3"),
        ("1,2\n3,4\n", "No row of column names"),
        ("a,b\nx,1\ny,2\nTotal,9\n", "Row 4 is labelled 'Total'"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (b"PK\3\4 cut short", "damaged"),
        (b"PAR1 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
        (workbook(one=ROWS, two=ROWS), "'one', 'two'.*sheet="),
    ],
    ids=range(15),
)
def test_an_unclear_file_gets_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_settle_what_the_file_does_not(read):
    assert read("a;b\n1.234;2\n", decimal=",").a.tolist() == [1234]
    assert read("a;b\n1.234;2\n", decimal=".").a.tolist() == [1.234]
    assert read("a;B\n1.234;2\n", columns=["b"]).to_dict("list") == {"a": ["1.234"], "b": [2]}
    assert list(read("2019,2020\n1,2\n", header=1)) == ["2019", "2020"]
    assert list(read("a b\n1 2\n", separator=" ")) == ["a", "b"]
    assert list(read("用量,n\n1,2\n".encode("cp932"), encoding="cp932")) == ["用量", "n"]
    assert read("Title\n\na,b\n1,2\n\n3,4\n", row_numbers=True).index.tolist() == [4, 6]
    book = workbook(notes=[["about"], ["this"]], data=ROWS)
    assert list(read(book, sheet="notes")) == ["about"]
    assert list(read(book, columns=["n"])) == list(CLEAN)


def test_a_missing_file_is_an_input_error(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_any_bytes_give_a_table_or_an_input_error(read):
    pieces = st.lists(
        st.sampled_from([*'a1,;.\n\n\t"- #é\0', "Total", "1,234", "```"]), max_size=25
    )

    @settings(max_examples=300, derandomize=True, deadline=None)
    @given(pieces.map("".join) | st.binary(max_size=20), st.sampled_from([(), ("a",)]))
    def check(content, columns):
        with contextlib.suppress(InputError):
            assert len(read(content, columns=columns)) > 0

    check()


def test_written_labels_are_no_formulas(tmp_path):
    labels = ["=1+1", "+a", " @b", "-5 to 0", "-5", "é\r=2"]
    frame = pd.DataFrame({"=x": pd.Categorical(labels), "y": -1.5}, pd.Index(["@i"] * 6, name="i"))
    header, *rows = csv.reader(io.StringIO(csv_text(frame), newline=""))
    assert header == ["i", "'=x", "y"]
    assert rows == [
        ["'@i", text, "-1.5"] for text in ["'=1+1", "'+a", "' @b", "'-5 to 0", "-5", "é\r=2"]
    ]
    write_csv(CLEAN, tmp_path / "out.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.csv"), CLEAN)


def test_a_file_past_the_limits_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="more than 20,000 columns"):
        read("a," * 20_001 + "\n" + "1," * 20_001)
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(2**31 + 1)
    with pytest.raises(InputError, match="larger than 2 GB"):
        read_table(tmp_path / "huge")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["año", "µg", "Größe", "é", "€"])
def test_one_accented_word_survives(read, encoding, word):
    content = (f"{word},n\n" + "2001,3\n" * 300).encode(encoding)
    assert list(read(content)) == list(read(content, encoding=encoding)) == [word, "n"]


def test_another_code_page_must_be_named(read):
    content = "доза,n\n1,2\n".encode("cp1251")
    with pytest.raises(InputError, match=r"no column 'доза'.*encoding="):
        read(content, columns=["доза"])
    assert list(read(content, columns=["доза"], encoding="cp1251")) == ["доза", "n"]
    for wrong in ("utf-8", "cyrillic-ish"):
        with pytest.raises(InputError, match="encoding="):
            read(content, encoding=wrong)


@pytest.mark.parametrize("columns", [(), ("dose", "weight")])
@pytest.mark.parametrize(
    "content",
    [
        "dose\tweight\tremark\n1\t0\t100\t\n2\t5\t90\t\n3\t20\t60\t\n",
        '"dose" "weight"\n"4" 0 100\n"2" 5 90\n"9" 20 60\n',
        "id\tdose\tweight\n1\t7\t0\t100\n2\t7\t5\t90\n3\t8\t20\t60\n",
        "dose,weight\n1,0,100\n2,5,90\n3,20,60\n",
        "dose;weight\nrat a;0;100\nrat b;5;90\nrat c;20;60\n",
        "id\tdose\tweight\tn\n1\t0\t100\t7\t\n2\t5\t90\t7\t\n3\t20\t60\t7\t\n",
        "  dose weight\n1    0    100\n2    5     90\n3   20     60\n",
    ],
)
def test_row_names_shift_no_column(read, content, columns):
    table = read(content, columns=columns)
    assert (list(table.dose), list(table.weight)) == ([0, 5, 20], [100, 90, 60])


@pytest.mark.parametrize(
    "between", ["\ndose,y", "Females\ndose,y", "\nFemales,\ndose,y", "Females", "\nDose,cases"]
)
@pytest.mark.parametrize("rows", [2, 150])
def test_stacked_tables_are_not_pooled(read, between, rows):
    body = "0,1\n5,2\n" * rows
    with pytest.raises(
        InputError, match=f"Row {2 * rows + 3 + between.startswith(chr(10))} starts"
    ):
        read(f"Males\ndose,y\n{body}{between}\n{body}", columns=["dose", "y"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dose,n,z\n1,50,3,\n2,50,4,\n3,50,9,\n", "a row name at its start"),
        ("dose n y\n0 5 1\n1   2\n2 5 3\n3 5 3\n", "Row 3 lacks a cell"),
        (workbook(a=[["dose", "n"], [1, 2], ["=A2*2", 3]]), "'dose' has a formula.* row 3"),
    ],
    ids=range(3),
)
def test_a_value_that_the_file_leaves_open_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, columns=["dose", "n"])


@pytest.mark.parametrize(("saved", "expected"), [(b"<v>2</v>", [1, 2]), (b"<v>0</v>", None)])
def test_a_formula_gives_its_saved_value_but_no_placeholder(read, saved, expected):
    source, out = zipfile.ZipFile(io.BytesIO(workbook(a=[["x"], [1], ["=A2*2"]]))), io.BytesIO()
    with zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"<v ?/>|<v></v>", saved, source.read(name)))
    with contextlib.nullcontext() if expected else pytest.raises(InputError, match="no saved"):
        assert list(read(out.getvalue()).x) == expected


@pytest.mark.parametrize(
    "content",
    [
        "code,n\n250.1,1\n250.10,2\n1.234,3\n",
        "code;n\n250,1;1\n250,10;2\n1,234;3\n",
        workbook(a=[["code", "n"], [250.1, 1], ["250.10", 2], [1.234, 3]]),
    ],
    ids=range(3),
)
def test_codes_stay_text(read, content):
    assert read(content, text="code").to_dict("list") == {
        "code": ["250.1", "250.10", "1.234"],
        "n": [1, 2, 3],
    }


def test_a_long_id_beside_a_gap_is_not_rounded(read):
    assert read("id,n\n9007199254740995,1\n,2\n").id[0] == "9007199254740995"
    out = io.BytesIO()
    pl.DataFrame({"id": [9007199254740995, None]}).write_parquet(out)
    assert read(out.getvalue()).id[0] == 9007199254740995


def test_parquet_keeps_declared_orders_and_invents_none(read):
    out, words = io.BytesIO(), ["mid", "high", "low"]
    kinds = {"enum": pl.Enum(["low", "mid", "high"]), "plain": pl.Categorical}
    pl.DataFrame({"enum": words, "plain": words}, kinds).write_parquet(out)
    table = read(out.getvalue())
    assert list(table.enum.cat.categories) == ["low", "mid", "high"]
    assert list(table.plain.cat.categories) == ["high", "low", "mid"]
    chosen = pd.DataFrame({"g": pd.Categorical(words, words), "k": pd.Categorical([3, 1, 2])})
    pd.testing.assert_frame_equal(read(chosen.to_parquet()), chosen)


def test_stata_spss_and_sas_files(read, tmp_path):
    path = tmp_path / "written"
    frame = pd.DataFrame({"arm": [2.0, 1, 2], "age": [40.0, 999, 61], "note": ["a", "", "b"]})
    labels = {"arm": {1: "placebo", 2: "drug"}, "age": {999: "refused"}}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"age": [999]})
    table = read_table(path)
    assert list(table.arm) == ["drug", "placebo", "drug"]
    assert list(table.arm.cat.categories) == ["placebo", "drug"]
    assert list(table.age.isna()) == list(table.note.isna()) == [False, True, False]
    stata = pd.DataFrame({"dose": np.float32([0.3, np.nan]), "arm": [1, 2]})
    for version in (114, 118):
        stata.to_stata(
            path, write_index=False, version=version, value_labels={"arm": labels["arm"]}
        )
        table = read_table(path, columns=["DOSE"])
        np.testing.assert_array_equal(table.DOSE, [0.3, np.nan])
        assert list(table.arm) == ["placebo", "drug"]
    with pytest.raises(InputError, match="damaged"):
        read(path.read_bytes()[:200])
    pyreadstat.write_xport(frame, path)
    assert list(read_table(path).age) == [40, 999, 61]


def test_a_workbook_shows_the_zeros_of_its_codes(read):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["code", "dose"])
    for value, shown in [(7, "000"), (250.1, "0.00"), (250.1, "0.0"), (1.234, "0.0")]:
        book.active.append([value, 1.5])
        book.active.cell(book.active.max_row, 1).number_format = shown
        book.active.cell(book.active.max_row, 2).number_format = "0.000"
    book.save(out)
    table = read(out.getvalue(), text=["code"], decimal=",")
    assert table.to_dict("list") == {"code": ["007", "250.10", "250.1", "1.234"], "dose": [1.5] * 4}


@pytest.mark.parametrize(
    "content",
    [
        "g,dose,y\na,0,1\nb,1,2\nFemales,,\na,0,1\nb,1,3\n",
        "dose,y\n0,1\n1,2\n\ndose,n,y\n0,4,1\n1,4,3\n2,4,3\n3,4,3\n",
    ],
)
def test_a_section_or_a_wider_second_table_is_refused(read, content):
    with pytest.raises(InputError, match="starts another table"):
        read(content)


@pytest.mark.parametrize("content", ["dose\n10 mg\n20 mg\n", "tumour site\nleft lung\nleft ear\n"])
def test_spaces_between_words_make_no_columns(read, content):
    assert read(content).shape == (2, 1)


def test_a_first_column_named_as_parquet_files_begin(tmp_path):
    (path := tmp_path / "genes.csv").write_text("PAR1,dose\n1.5,2\n")
    assert read_table(path).to_dict("list") == {"PAR1": [1.5], "dose": [2]}
