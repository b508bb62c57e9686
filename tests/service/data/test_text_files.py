"""Delimited text, saved in the ways people save it, gives the clean file's numbers or a message naming the cause."""

import csv
import gzip
import io
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.data.columns.preview import preview
from service.errors import TableError
from service.limits import Allowance
from service.options import ReadOptions

HEADER = ["größe", "city", "day", "y"]
ROWS = [
    [1234.5, "Málaga", date(2020, 1, 13), 3.0],
    [-2.25, "Köln", date(2020, 2, 3), 1500.0],
    [None, "Málaga", date(2021, 12, 1), 4.5],
    [7.0, "Köln", date(2019, 6, 30), -1.0],
]
X = [[1234.5, 1, 18274], [-2.25, 0, 18295], [(1234.5 - 2.25 + 7) / 3, 1, 18962], [7, 0, 18077]]
Y = [3, 1500, 4.5, -1]


def saved(delimiter=",", number=repr, day="%Y-%m-%d", missing="", header=HEADER, index=None, **dialect):
    def cell(value):
        if isinstance(value, date):
            return value.strftime(day)
        return missing if value is None else number(value) if isinstance(value, float) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **dialect})
    writer.writerow(header)
    writer.writerows([*([] if index is None else [index[at]]), *map(cell, row)] for at, row in enumerate(ROWS))
    return text.getvalue()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": saved(),
    "windows lines": saved(lineterminator="\r\n"),
    "old mac lines": saved(lineterminator="\r"),
    "no final newline": saved().rstrip(),
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "pipes": saved("|"),
    "spaces": saved(" ", missing="NA"),
    "aligned": "".join(
        "".join(f"{cell:>12}" for cell in line.split(",")) + "\n" for line in saved(missing="?").splitlines()
    ),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "space before quotes": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded": saved().replace(",", " , "),
    "decimal comma": saved(";", lambda value: repr(value).replace(".", ",")),
    "quoted decimal comma": saved(",", german),
    "thousands points": saved(";", german),
    "thousands commas": saved(number="{:,.2f}".format),
    "thousands spaces": saved(";", lambda value: german(value).replace(".", "\u00a0").replace("-", "\u2212")),
    "exponents": saved(number="{:+.6E}".format),
    **{f"missing as {word}": saved(missing=word) for word in ("NA", "?", "#N/A", "nan", "-", "None", "#DIV/0!")},
    **{
        f"dates as {form}": saved(day=form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT01:00+01:00")
    },
    "dates with a clock": saved(day="%m/%d/%Y 12:00 AM"),
    "bom": "\ufeff" + saved(),
    **{encoding: saved().encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "decomposed accents": saved().replace("ö", "o\u0308"),
    "gzip": gzip.compress(saved().encode()),
    "title": "Sales, as exported\n\n" + saved(),
    "padded title": "y,,,\n,,,\n" + saved(),
    "group headings": "about,,,y\n" + saved(),
    "sep line": "sep=;\n" + saved(";"),
    "blank lines": saved().replace("\n", "\n\n"),
    "empty rows": saved() + ",,,\n  \n",
    "empty columns": "".join(f",{line},,\n" for line in saved().splitlines()),
    "delimiter after the data only": saved().replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": saved(header=["", *HEADER], index=[5, 0, 9, 2]),
    "pandas index saved twice": saved(header=["Unnamed: 0", *HEADER], index=range(4)),
    "R row names": saved(" ", missing="NA", index="1234", quoting=csv.QUOTE_ALL),
    "target in capitals": saved(header=[*HEADER[:3], " Y "]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_result(train, encode, form):
    trained = train(FORMS[form])
    assert trained.inputs.feature_names == ["größe", "city=Málaga", "day"]
    np.testing.assert_allclose(trained.X, X)
    np.testing.assert_allclose(trained.y, Y)
    np.testing.assert_allclose(encode(train(FORMS["clean"]), FORMS[form])[0], X)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('a,y\n"1,234",1\n"2,345",2\n', "line 2, column 'a': '1,234' is ambiguous.*`decimal`"),
        ("a;y\n1.234;1\n2.345;2\n", "'1.234' is ambiguous"),
        ("a,y\n03/04/2020,1\n05/06/2020,2\n", "'03/04/2020' is an ambiguous date; set `date_order` to dmy or mdy"),
        ("a,y\n2020-01-01,1\n2020-02-30,2\n2020-03-01,3\n", "line 3.*'2020-02-30' is not a date"),
        ("a,y\n13/01/2020,1\n01/13/2020,2\n14/01/2020,3\n", "line 3.*not a date"),
        ("1,2\n3,4\n", "no header.*header=false"),
        ("a,a,y\n1,2,3\n", "duplicate column names: 'a'"),
        ("a,y\n12 kg,1\n13 kg,2\n15.5 kg,3\n12 kg,5\n", "'12 kg' is not a number.*units"),
        ("a,y\n1,1\n2,2\n1O,3\n4,5\n", "line 4, column 'a': '1O' is not a number"),
        ("a;y\n1,5;1\n2,5;2\n3.5;3\n", "'3.5' is not a number"),
        ("a,y\n" + "<LOD,1\n" * 9 + "1,1\n2,1\n3,1\n4,1\n5,2\n", "'<LOD' is not a number.*na_values"),
        ("a,y\n1,1\n2,5\n4,3\n7,9\n", "line 5 looks like a totals row"),
        ("g,a,y\nu,1,1\nu,2,5\nv,4,3\nTotal,,9\n", "line 5 looks like a totals row"),
        ("a,b,y\n1,2,3\n\n4,5\n6,7,8\n", "line 4.*width of 2"),
        ('a,y,b\n1,2,"x,z"\n4,5\n', "line 3.*width of 2"),
        ("a,y\n1,2\n3,4,5\n6,7\n", "line 3.*width of 3"),
        ('y,a\n1,u\n2,"v\n3,u\n4,v\n', "line 3 has a quote that is never closed"),
        ("a,y\n1,2\ninf,4\n", "line 3, column 'a': the number is infinite"),
        ("a,y\n1,2\n3,1e999\n", "infinite"),
        ("a,yy\n1,2\n", "no column 'y'; did you mean 'yy'"),
        ("a,y\n", "no rows"),
        ("", "empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "damaged or password-protected"),
        (b"\x1f\x8b\x08\x00", "gzip"),
        (bytes(range(256)), "not text"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(train, text, says):
    with pytest.raises(TableError, match=says):
        train(text)


@pytest.mark.parametrize(
    ("text", "options", "column"),
    [
        ('a,y\n"1,234",1\n"2,345",2\n', {"decimal": "."}, [1234, 2345]),
        ('a,y\n"1,234",1\n"2,345",2\n', {"decimal": ","}, [1.234, 2.345]),
        ('a,y\n"1,234",1.5\n"2,345",2\n', {}, [1234, 2345]),
        ("a;y\n1.234;1,5\n2.345;2\n", {}, [1234, 2345]),
        ("a;y\n1.234;1\n2.345;2\n", {"decimal": ","}, [1234, 2345]),
        ("a;b;y\n" + "1.234;1;1\n" * 50 + "7;0,5;2\n", {"exclude": ["b"]}, [1234] * 50 + [7]),
        ("a;y\n" + "1,5;1\n" * 50 + "1.234;2\n", {}, [1.5] * 50 + [1234]),
        ("a,y\n1.234,1\n2.345,2\n", {}, [1.234, 2.345]),
        ("a,y\n" + "1,1\n" * 50 + "NA,2\n", {}, [1] * 51),
        ("a,y\n03/04/1970,1\n01/02/1970,2\n", {"date_order": "mdy"}, [62, 1]),
        ("a,b,y\n03/04/1970,13/01/1970,1\n01/02/1970,14/01/1970,2\n", {}, [92, 31]),
        ("1,2\n3,4\n", {"header": False, "target": "x1"}, [1, 3]),
        ("900,902,y\n1,2,3\n4,5,6\n", {}, [1, 4]),
        ("x^2,y\n1,2\n4,5\n", {}, [1, 4]),
        ("x^,1,2\nx^,4,5\n", {"header": False, "target": "x2", "exclude": ["x0"]}, [1, 4]),
        ("a:y\n1:2\n4:5\n", {"delimiter": ":"}, [1, 4]),
        ("fixed acidity   y\n1   2\n4   5\n", {}, [1, 4]),
        ('a,b,y\n1,5" nail,1\n2,tack,2\n3,6" nail,3\n9,tack,4\n', {}, [1, 2, 3, 9]),
        ("ł,y\n1,2\n3,4\n".encode("iso8859-2"), {"encoding": "iso8859-2", "categorical": ["ł"]}, [0, 1]),
    ],
)
def test_the_file_or_an_option_settles_it(train, text, options, column):
    np.testing.assert_allclose(train(text, **options).X[:, 0], column)


@pytest.mark.parametrize(
    "options", [{"sheet": "a"}, {"encoding": "base64"}, {"encoding": "ascii"}, {"delimiter": "ab"}, {"decimal": ","}]
)
def test_no_option_is_ignored(train, options):
    with pytest.raises(TableError, match=r"sheet|encoding|delimiter|not a number"):
        train(saved(), **options)


@pytest.mark.parametrize(("delimiter", "newline", "missing"), [(",", "\n", ""), (";", "\r\n", "NA"), ("\t", "\n", "0")])
def test_a_very_wide_file(train, delimiter, newline, missing):
    values = np.random.default_rng(0).standard_normal((3, 1003))
    lines = [[*(f"c{at}" for at in range(1002)), "y"], *([repr(cell) for cell in row] for row in values.tolist())]
    lines[1][7] = missing
    values[0, 7] = 0 if missing == "0" else values[1:, 7].mean()
    text = newline.join(map(delimiter.join, lines))
    np.testing.assert_allclose(train(text.replace(".", ",") if delimiter == ";" else text).X, values[:, :-1])
    lines[3].append(lines[2].pop())
    with pytest.raises(TableError, match="line 3"):
        train(newline.join(map(delimiter.join, lines)))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*',,;\t \n\n\r".-:ya1230é', "NA", "1/2/2020", "y,a\n", "1,2\n"]), max_size=25))
def test_any_text_is_read_or_refused(train, pieces):
    try:
        trained = train("".join(pieces))
    except TableError:
        return
    assert np.isfinite(trained.X).all()
    assert trained.X.shape == (len(trained.y), len(trained.inputs.feature_names))


def test_a_preview_gives_each_columns_kind():
    text = b",n,d,c,id,none,bad\n0,1,2020-01-01,u,p,,1\n1,2,2020-01-02,u,q,,x\n2,5,2020-01-03,v,r,,3\n"
    seen = preview(text, ReadOptions(), Allowance())
    assert seen.n_rows == 3
    assert [column.kind for column in seen.columns] == [
        "number",
        "date",
        "category",
        "identifier",
        "empty",
        "unreadable",
    ]
    assert "line 3" in seen.columns[-1].problem
