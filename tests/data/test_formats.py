"""Workbooks, vector files, Parquet and archives, each against the table that it was made from."""

import datetime
import gzip
import json
import subprocess
import sys
import zipfile

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from rangecast import InputError, read_sites
from rangecast.data.formats import files, read_table

ASKED = {"response": "seen", "predictors": ["temp", "rain", "soil"], "group": "basin"}
pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def points(table, crs="EPSG:4326", z=None):
    shapes = geopandas.points_from_xy(table["lon"], table["lat"], z)
    shapes[(table["lon"].isna() | table["lat"].isna()).to_numpy()] = None
    return geopandas.GeoDataFrame(table.drop(columns=["lon", "lat"]), geometry=shapes, crs=crs)


def zipped(path):
    """A zip of a file and its sidecars, in a folder and with the litter of a Mac."""
    parts = sorted(path.parent.glob(f"{path.stem}.*"))
    with zipfile.ZipFile(path.parent / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in parts:
            archive.write(part, f"../my data/{part.name}")
            archive.writestr(f"__MACOSX/._{part.name}", b"\0")
        archive.writestr("README.txt", "Records of 2004")
    return path.parent / "packed.zip"


def gzipped(path):
    packed = path.with_name(f"{path.name}.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed


def old_shapefile(table, path):
    points(table, None).to_file(path, encoding="ISO-8859-1")
    path.with_suffix(".cpg").unlink()
    path.with_suffix(".dbf").rename(path.with_suffix(".DBF"))


WRITERS = {
    "a.csv": lambda t, path: t.to_csv(path, index=False),
    "a.xlsx": lambda t, path: t.to_excel(path, index=False),
    "a.parquet": lambda t, path: t.set_index("basin").to_parquet(path),
    "geo.parquet": lambda t, path: points(t).to_parquet(path, write_covering_bbox=True),
    "arrow.parquet": lambda t, path: points(t).to_parquet(path, geometry_encoding="geoarrow"),
    "a.gpkg": lambda t, path: points(t).to_file(path),
    "unstated.gpkg": lambda t, path: points(t, None).to_file(path),
    "heights.gpkg": lambda t, path: points(t, "EPSG:4979", t["rain"]).to_file(path),
    "a.shp": lambda t, path: points(t).to_file(path),
    "old.shp": old_shapefile,
    "a.geojson": lambda t, path: points(t).to_file(path),
}


def written(table, folder, name):
    WRITERS[name](table, folder / name)
    return folder / name


@pytest.mark.parametrize("pack", [lambda path: path, zipped], ids=["plain", "zipped"])
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_sites_of_its_table(survey, tmp_path, name, pack):
    survey["soil"] = survey["soil"].replace({"loam": "löß"})
    sites = read_sites(pack(written(survey, tmp_path, name)), **ASKED)
    assert sites.checksum() == read_sites(survey, **ASKED).checksum()
    assert not (tmp_path.parent / "my data").exists()


@pytest.mark.parametrize("name", ["a.csv", "a.geojson", "a.xlsx", "a.gpkg"])
def test_gzip(survey, tmp_path, name):
    sites = read_sites(gzipped(written(survey, tmp_path, name)), **ASKED)
    assert sites.checksum() == read_sites(survey, **ASKED).checksum()


@pytest.mark.parametrize("name", ["a.xlsx", "geo.parquet", "a.gpkg", "a.shp", "a.geojson"])
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
def test_every_row_is_used_or_dropped(tmp_path_factory, name, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(1, 50, (30, 3)).round(3), columns=["lon", "lat", "temp"])
    holes = (rng.random(table.shape) < 0.15) & (np.arange(30) > 1)[:, None]
    table = table.mask(holes).assign(seen=np.arange(30) % 2)
    path = written(table, tmp_path_factory.mktemp("gaps"), name)
    sites = read_sites(path, response="seen", predictors="temp")
    assert list(sites.dropped["row"]) == list(np.flatnonzero(holes.any(axis=1)) + 1)
    assert sorted([*sites.rows, *sites.dropped["row"]]) == list(range(1, 31))
    assert (sites.coordinates == table[["lon", "lat"]].to_numpy()[sites.rows - 1]).all()


@pytest.mark.parametrize("name", ["geo.parquet", "a.gpkg", "a.shp", "a.geojson"])
def test_a_projected_system_is_kept(survey, tmp_path, name):
    frame = points(survey).to_crs(32632)
    (frame.to_parquet if "parquet" in name else frame.to_file)(tmp_path / name)
    sites = read_sites(tmp_path / name, **ASKED)
    assert sites.crs == "EPSG:32632"
    np.testing.assert_allclose(sites.coordinates, frame.get_coordinates(), atol=1e-6, rtol=0)


def test_a_geodataframe_gives_its_geometry_whatever_its_columns_are_called(survey):
    frame = points(survey).assign(x=1.0, y=2.0, Geometry_X=3.0).set_axis(survey.index[::-1] + 7)
    frame["outline"] = geopandas.GeoSeries([shapely.box(0, 0, 1, 1)] * 240, frame.index)
    frame.geometry.array[:2] = [shapely.Point(), None]
    frame.geometry.array[2] = shapely.MultiPoint([frame.geometry.array[2]])
    sites = read_sites(frame.rename_geometry("place"), **ASKED)
    assert list(sites.dropped["reason"]) == ["missing coordinates"] * 2
    assert (sites.coordinates == survey[["lon", "lat"]].to_numpy()[2:]).all()


@pytest.mark.parametrize("shape", [shapely.box(0, 0, 1, 1), shapely.MultiPoint([(0, 1), (2, 3)])])
def test_other_shapes_are_refused(survey, shape):
    frame = points(survey)
    frame.geometry.array[4] = shape
    with pytest.raises(InputError, match=f"{shape.geom_type} in data row 5. Records must be"):
        read_table(frame)


def test_a_workbook_as_people_keep_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        *(
            [],
            [None, "Survey of 2004"],
            [],
            [None, "species", "site", "date", "temp", "seen", 2004],
        ),
        [None, None, None, None, "(°C)"],
        [None, "Pica pica", "007", datetime.date(2004, 3, 2), 1.5, True, 1],
        [],
        [None, "Parus major", 7, datetime.datetime(2004, 4, 3, 9, 30), "2.25", "no", 0],
        [None, None, 120, "2004-05-04", "#N/A", 1, 1],
    ]:
        book.active.append(row)
    book.active.merge_cells("B8:B9")
    book.create_sheet("Empty")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert table.names == ["species", "site", "date", "temp", "seen", "2004"]
    species, site, date, temp, seen, _ = (table.column(name, "") for name in table.names)
    assert list(species.labels()) == ["Pica pica", "Parus major", "Parus major"]
    assert list(site.labels()) == ["007", "007", "120"]
    assert list(date.periods("day")) == ["2004-03-02", "2004-04-03", "2004-05-04"]
    np.testing.assert_array_equal(temp.numbers(), [1.5, 2.25, np.nan])
    assert list(seen.outcomes()) == [1, 0, 1]


@pytest.mark.parametrize("name", ["a.xlsx", "a.gpkg", "a.zip"])
def test_one_of_several_sheets_must_be_named(survey, tmp_path, name):
    path, parts = tmp_path / name, {"early.csv": survey[:100], "late.csv": survey[100:]}
    if name == "a.gpkg":
        for layer, part in parts.items():
            points(part).to_file(path, layer=layer)
    elif name == "a.xlsx":
        with pd.ExcelWriter(path) as book:
            for sheet, part in parts.items():
                part.to_excel(book, sheet_name=sheet)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for member, part in parts.items():
                archive.writestr(member, part.to_csv())
    with pytest.raises(InputError, match=r"'early.csv', 'late.csv'. Choose one with --sheet"):
        read_table(path)
    with pytest.raises(InputError, match=r"Did you mean 'late.csv'"):
        read_table(path, sheet="lat.csv")
    assert len(read_table(path, sheet="Late.csv").rows) == 140


@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.gpkg", "a.shp", "a.geojson", "gz", "zip"]
)
def test_a_cut_off_file_is_refused(survey, tmp_path, name, share):
    pack = {"gz": gzipped, "zip": zipped}.get(name)
    path = pack(written(survey, tmp_path, "a.csv")) if pack else written(survey, tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"(?i)(export|download|save) it again"):
        read_table(path)


def test_a_shapefile_needs_its_whole_attributes(survey, tmp_path):
    path = written(survey, tmp_path, "a.shp")
    attributes = path.with_suffix(".dbf")
    attributes.write_bytes(attributes.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"\.dbf file of a\.shp is cut off"):
        read_table(path)
    points(survey[:9]).to_file(tmp_path / "b.shp")
    (tmp_path / "b.dbf").replace(attributes)
    with pytest.raises(InputError, match="one row for each point"):
        read_table(path)
    attributes.unlink()
    with pytest.raises(InputError, match=r"lacks its \.dbf"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"lon,lat\n1,2\n", "named as a workbook, but is not one"),
        ("a.gpkg", b"", "named as a GeoPackage"),
        ("a.csv", b"<!DOCTYPE html>\n<p>Sign in, please</p>", "not a table"),
        ("a.tif", b"II*\0\x08\0\0\0\x01\x02", "not a table"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        ("a.json", b'{"results": []}', "lacks 'features'"),
        ("a.geojson", b'{"features": []}', "no data rows"),
        ("a.zip", b"PK\x05\x06" + bytes(18), "no file with records"),
    ],
)
def test_the_wrong_kind_of_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("address", ["https://a.invalid/a.csv", "/vsicurl/a.invalid/a.gpkg"])
def test_an_address_is_not_opened(address):
    with pytest.raises(InputError, match="only local files"):
        files.local_file(address)


def test_a_link_to_a_coordinate_system_is_not_followed(survey, tmp_path):
    link = {"crs": {"type": "link", "properties": {"href": "a.prj"}}}
    (tmp_path / "a.geojson").write_text(json.dumps(json.loads(points(survey).to_json()) | link))
    with pytest.raises(InputError, match="lacks 'name'"):
        read_table(tmp_path / "a.geojson")


@pytest.mark.parametrize(
    ("member", "start"),
    [("a.csv", "a,b\n"), ("occurrence.txt", "gbifID\tdecimalLatitude\n"), ("xl/workbook.xml", "")],
)
def test_an_archive_of_100_gb_is_refused_by_its_header(tmp_path, member, start):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, start + "1\t2\n" * 50_000)
        archive.getinfo(member).file_size = 100 * 10**9
    with pytest.raises(InputError, match=r"100\.0 GB once unpacked; the limit is"):
        read_table(tmp_path / "a.zip")


def test_a_huge_gzip_is_refused_by_its_start(tmp_path):
    block = gzip.compress(b"1,2\n" * 2**20)
    (tmp_path / "a.csv.gz").write_bytes(block * 2_000 + b"never reached")
    with pytest.raises(InputError, match="GB once unpacked; the limit is 4 GB"):
        read_table(tmp_path / "a.csv.gz")


def test_a_gzip_is_counted_as_it_unpacks(tmp_path, monkeypatch):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(b"1,2\n" * 1000))
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        files.File("a.csv", 10, lambda: gzip.open(path)).content()  # noqa: SIM115


def test_text_loads_no_other_formats_library(survey, tmp_path):
    code = (
        "import sys; from rangecast.data.formats import read_table; read_table(sys.argv[1]); "
        "print({'pyogrio', 'shapely', 'geopandas', 'python_calamine'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, written(survey, tmp_path, "a.csv")]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("name", "rows", "species"),
    [
        ("gbif_0009886-250127130748423.csv", 91, 1),
        ("inaturalist_export.csv", 47, 21),
        ("maxent_samples_bradypus.csv", 116, 1),
        ("maxent_samples_macaranga.csv", 782, 15),
        ("shapefile/Macaranga.shp", 782, 15),
        ("maxent_swd_presence.csv", 400, 1),
        ("maxent_swd_background.csv", 5000, 1),
        ("openmodeller/furcata_boliviana.txt", 65, 1),
        ("openmodeller/test_points.txt", 4, 1),
        ("20211209_vlinders_20002013_xy_prov.txt", 5255, 4),
        ("20200121_overzicht_resistentie_2013_2015.xlsx", 3380, None),
        ("ariolimax.gpkg", 6585, None),
    ],
)
def test_real_files_open_unedited(shared, name, rows, species):
    table = read_table(shared / "data" / "user-files" / name)
    column = table.layout.species
    assert (len(table.rows), column and table.cells[column].nunique()) == (rows, species)


@pytest.mark.parametrize("name", ["a.gpkg", "old.shp"])
def test_marks_in_a_path_are_not_read_as_an_address(survey, tmp_path, name):
    (folder := tmp_path / "plain").mkdir()
    written(survey, folder, name)
    path = folder.rename(tmp_path / "new! #2; für Jo") / name
    assert read_sites(path, **ASKED).checksum() == read_sites(survey, **ASKED).checksum()
