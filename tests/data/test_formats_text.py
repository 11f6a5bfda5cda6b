"""Delimited text in its awkward forms, and the files of GBIF, iNaturalist and other programs."""

import csv
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rangecast import InputError, read_sites
from rangecast.data.formats import gbif, read_table

ASKED = {"response": "seen", "predictors": ["temp", "rain", "soil"], "group": "basin"}


def text_of(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def like_r(table, separator):
    named = table.set_axis([str(n) for n in range(1, len(table) + 1)])
    return text_of(
        named, sep=separator, index=True, index_label=False, quoting=csv.QUOTE_NONNUMERIC
    )


@pytest.fixture
def save(tmp_path):
    def write(text, name="a.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


FORMS = {
    "write.table": lambda t: like_r(t, " "),
    "write.table with commas": lambda t: like_r(t, ","),
    "write.table unquoted": lambda t: text_of(t, sep="\t", index=True, index_label=False),
    "aligned": lambda t: t.to_string(index=False),
    "sep line": lambda t: "sep=;\r\n" + text_of(t, sep=";", decimal=","),
    "units": lambda t: text_of(t).replace("\n", "\ndegrees_east,deg N,°C,(mm),,,-,\n", 1),
    "dashes for units": lambda t: text_of(t).replace("\n", "\n-,-,-,-,,,-,-\n", 1),
    "separator after records": lambda t: text_of(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after header": lambda t: text_of(t).replace("\n", ",,\n", 1),
    "notes": lambda t: "Year,2004\nBy,the survey\n\n" + text_of(t),
    "comments": lambda t: "# Made by a script\n# " + text_of(t) + "# The end\n",
    "wordy title": lambda t: (
        "A survey of the soils and birds of the Alps in 2004\n" + text_of(t, sep=" ")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_sites_of_its_table(survey, save, form):
    sites = read_sites(save(FORMS[form](survey)), **ASKED)
    assert sites.checksum() == read_sites(survey, **ASKED).checksum()


def test_a_row_of_totals_is_dropped_with_its_reason(survey, save):
    sites = read_sites(save(text_of(survey) + "Total,11040,2880,1790,,,,117\n"), **ASKED)
    assert sites.checksum() == read_sites(survey, **ASKED).checksum()
    assert list(sites.dropped["reason"]) == ["a row of totals"]


def test_valid_utf8_is_not_read_as_windows_text(save):
    table = read_table(save("species,dd long,dd lat\n" + "bradypus,−65.4,−10.3833\n" * 11))
    assert list(table.column("dd lat", "").numbers()) == [-10.3833] * 11


def test_a_record_with_more_words_than_the_header_is_still_a_record(save):
    table = read_table(save("lon,lat,2001,2002,2003\n" + "5.5,44.5,yes,no,yes\n" * 3))
    assert (table.names, len(table.rows)) == (["lon", "lat", "2001", "2002", "2003"], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Pica pica,5.1,44.2\nPica pica,5.3,44.9\n", "no header: it starts with the record 'Pica"),
        ("Birds\n5.1,44.2\n5.3,44.9\n5.2,44.1\n", "no header"),
        ("5.1,44.2,\n5.3,44.9,wet\n5.2,44.1,\n", "no header"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "data row 2 has 2 cells"),
        ("id,temp\n1,2,5\n2,3,5\n3,1,5\n", "data row 1 has 3 cells"),
        ('a,b,note\n1,2,x\n3,4,"big\n5,6,y\n7,8,z\n', "quote in data row 2 is not closed"),
        ('a,note,b\n1,x,2\n3,",4\n5,",6\n7,z,8\n', "quote in data row 2 is not closed"),
        ('a,note,b\n1,x,2\n3,"big,4\n5,y,6\n7,z,8\n', "close its quotes"),
    ],
)
def test_text_that_could_lose_or_shift_records_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


@given(st.integers(0, 10**6), st.sampled_from(",;\t"))
def test_stray_quotes_never_lose_a_row_silently(tmp_path_factory, seed, separator):
    rng = np.random.default_rng(seed)
    rows = [[str(n), "wood", f"{n}.5", "edge"] for n in range(20)]
    for row in rng.choice(20, rng.integers(1, 4)):
        rows[row][rng.choice([1, 3])] = rng.choice(['"', '"big', '5"', 'a "b" c'])
    path = tmp_path_factory.mktemp("quotes") / "a.csv"
    path.write_text("".join(f"{separator.join(row)}\n" for row in [list("abcd"), *rows]))
    try:
        found = list(read_table(path).column("a", "").numbers())
    except InputError as error:
        assert "quote" in str(error)  # noqa: PT017
    else:
        assert found == list(range(20))


@pytest.mark.parametrize(
    ("columns", "species"),
    [
        ({"SPEC": ["a b", "c d"]}, "SPEC"),
        ({"Scientific.Name": ["a b", "c d"]}, "Scientific.Name"),
        ({"spid": [1, 2]}, "spid"),
        ({"species": ["12", "NA"], "taxon": ["a b", "c d"]}, "taxon"),
        ({"species": [12, 7]}, None),
        ({"species": ["yes", "no"]}, None),
        ({"genus": ["Parus", "Plantago"], "species": "major"}, "genus and species"),
    ],
)
def test_the_column_of_species(columns, species):
    assert read_table(pd.DataFrame(columns)).layout.species == species


@pytest.fixture
def download(island):
    """The island's records as GBIF gives them, followed by five that are no presences."""
    records = island.records.set_axis(["decimalLongitude", "decimalLatitude"], axis=1)
    records = pd.concat([records, records[:5] + 0.5], ignore_index=True).assign(
        species="Pica pica",
        locality='"Old mill, 5 km N',
        stateProvince="Tyrol",
        occurrenceStatus=["PRESENT"] * 60 + ["ABSENT", None, "PRESENT", "PRESENT", "PRESENT"],
        individualCount=[None, "2"] * 30 + [None, "0", "0", "1", "1"],
        basisOfRecord=["HUMAN_OBSERVATION"] * 63 + ["LIVING_SPECIMEN", "FOSSIL_SPECIMEN"],
        coordinateUncertaintyInMeters=30.0,
    )
    return records.rename_axis("gbifID").reset_index()


def gbif_text(records):
    return text_of(records, sep="\t", quoting=csv.QUOTE_NONE)


@pytest.mark.parametrize("form", ["simple", "gzip", "zip", "archive", "folder", "R", "parquet"])
def test_a_gbif_download_gives_its_wild_presences(island, download, tmp_path, form):
    text, path = gbif_text(download), tmp_path / "0001.csv"
    members = {"occurrence.txt": text, "verbatim.txt": text[:500], "rights.txt": "", "meta.xml": ""}
    if form in ("zip", "archive"):
        with zipfile.ZipFile(path := tmp_path / "0001.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (members if form == "archive" else {"0001.csv": text}).items():
                archive.writestr(name, content)
    elif form == "folder":
        (path := tmp_path / "0001").mkdir()
        for name, content in members.items():
            (path / name).write_text(content)
    elif form == "parquet":
        download.rename(columns=str.lower).to_parquet(path := tmp_path / "0001.parquet")
    else:
        content = (text_of(download, na_rep="NA") if form == "R" else text).encode()
        path.write_bytes(gzip.compress(content) if form == "gzip" else content)
    asked = {"layers": island.folder, "categorical": "biome", "background": 50}
    sites = read_sites(path, **asked)
    assert sites.checksum() == read_sites(island.records, **asked).checksum()
    assert list(sites.dropped["row"]) == [61, 62, 63, 64, 65]
    assert list(sites.dropped["reason"][3:]) == ["living-collection specimen", "fossil specimen"]


def test_the_status_as_a_response_makes_no_presence_of_a_doubt(download, save):
    download.loc[0, "occurrenceStatus"] = None
    path = save(gbif_text(download))
    sites = read_sites(path, response="occurrenceStatus", predictors="decimalLatitude")
    assert list(sites.rows[sites.response == 0]) == [61, 62]
    assert list(sites.dropped["row"]) == [1, 63, 64, 65]


def test_a_count_of_zero_is_absent_in_a_file_without_a_status(download):
    table = read_table(download.drop(columns="occurrenceStatus"))
    assert list(table.rows[table.column(table.layout.absent, "").means_absent()]) == [62, 63]


def test_only_the_needed_columns_are_read_but_all_are_offered(download, save):
    table = read_table(save(gbif_text(download)), ["bio1,state province", "bio2"])
    assert "stateProvince" in table.names
    assert table.unread == ("locality",)
    assert table.layout.uncertainty == "coordinateUncertaintyInMeters"
    with pytest.raises(InputError, match="Did you mean 'locality'"):
        table.column("localty", "--where")
    with pytest.raises(InputError, match="was not read"):
        table.column("locality", "a design")


@given(st.integers(1, 900), st.lists(st.text('a"é, \\', max_size=6), min_size=1, max_size=40))
def test_blocks_and_quotes_leave_every_gbif_row_whole(tmp_path_factory, block, places):
    path = tmp_path_factory.mktemp("gbif") / "a.csv"
    lines = [f"{n}\t{place}\t{n}.5\r\n" for n, place in enumerate(places)]
    path.write_bytes("".join(["gbifID\tlocality\tdecimalLatitude\r\n", *lines]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gbif, "_BLOCK", block)
        table = read_table(path, ["locality"])
    assert list(table.cells["locality"].fillna("")) == places
    assert list(table.column("decimalLatitude", "").numbers()) == list(table.rows - 0.5)


def test_a_cut_off_download_is_refused(download, save):
    with pytest.raises(InputError, match="data row 65 has 8 cells where the header has 10"):
        read_table(save(gbif_text(download)[:-22]))


def test_an_inaturalist_export(island, save):
    records = island.records.set_axis(["longitude", "latitude"], axis=1).assign(
        description='Two, "singing",\nthen gone, far, far, away',
        captive_cultivated=["true"] + ["false"] * 59,
        coordinates_obscured=["false", "true"] + ["false"] * 58,
        positional_accuracy=[5, 5, 9000] + [None] * 57,
        species_guess=["Magpie", "Pica pica"] * 30,
        scientific_name="Pica pica",
    )
    asked = {"layers": island.folder, "categorical": "biome", "background": 50}
    sites = read_sites(save(text_of(records)), max_uncertainty="1km", **asked)
    assert (sites.coordinates == read_sites(island.records[3:], **asked).coordinates).all()
    assert list(sites.dropped["reason"][:2]) == [
        "captive or cultivated",
        "coordinates are obscured",
    ]


def test_maxent_samples_with_data(survey, save):
    table = survey[["lon", "lat", "temp"]].set_axis(["X", "Y", "temp"], axis=1)
    parts = {"Pica pica": table[:40], "background": table[40:]}
    samples, background = (
        save(text_of(part.assign(Species=name).iloc[:, [3, 0, 1, 2]], quoting=2), f"{name}.csv")
        for name, part in parts.items()
    )
    sites = read_sites(samples, background=background, predictors="temp")
    twin = read_sites(table[:40], background=table[40:], predictors="temp")
    assert sites.checksum() == twin.checksum()


@pytest.mark.parametrize(
    "top", ["", "#id\tlabel\tlong\tlat\tabundance\n", "# Trees, 2004\n#id\tlabel\tlong\tlat\n\n"]
)
def test_an_openmodeller_file(save, top):
    rows = "1\tAcacia x\t-67.5\t-11\t2\n#2\tAcacia x\t-60\t-10\t1\n3\tAcacia x\t-68\t-12\t0\n"
    table = read_table(save(f"{top}{rows}# Later\n4\tAcacia y\t-69\t-13\n", "a.txt"))
    assert (table.layout.species, table.layout.absent) == ("label", None)
    numbers = [list(table.column(name, "").numbers()) for name in ("long", "lat", "abundance")]
    assert numbers == [[-67.5, -68, -69], [-11, -12, -13], [2, 0, 1]]


@given(st.lists(st.sampled_from(["a\t\x08\t\x0bb", "\t\tĉĊ", "a\tb", "a", "", "  ", "a\t\t\t"])))
def test_a_download_is_split_as_python_splits_it_or_refused(tmp_path_factory, lines):
    lines = ["1\t2\t3", *lines]
    path = tmp_path_factory.mktemp("lines") / "a.csv"
    path.write_bytes("\n".join(["gbifID\tdecimalLatitude\tyear", *lines]).encode())
    rows = [line.split("\t") for line in lines if line.strip(" ")]
    if ragged := [number for number, row in enumerate(rows, 1) if len(row) != 3]:
        with pytest.raises(InputError, match=f"data row {ragged[0]} has"):
            read_table(path)
    else:
        assert read_table(path).cells.iloc[:, :3].fillna("").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("rest", "message"),
    [(b"", "no data rows"), (b"1\t2\tPic\xe9\n", "not UTF-8"), (b"1\t2\n3\n", "row 1 has 2 cells")],
)
def test_an_empty_or_altered_download_is_refused(tmp_path, rest, message):
    (tmp_path / "a.csv").write_bytes(b"gbifID\tdecimalLatitude\tspecies\n" + rest)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv")
