"""Each form of raster gives the same sites as its clean twin."""

import pickle

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio import Affine

from rangecast import InputError, read_sites
from rangecast.data.rasters import open_layers

GAP = np.indices((6, 8)).sum(axis=0) < 2
CLEAN = np.where(GAP, np.nan, 100.0 + 3 * np.arange(48).reshape(6, 8))
LON, LAT = 10.5 + np.arange(8), 49.5 - np.arange(6)
RECORDS = pd.DataFrame({"lon": [10.2, 12.7, 17.9, 13.0, 30], "lat": [49.9, 45.1, 49.5, 47.0, 47]})


def filled(fill, dtype):
    return np.where(GAP, fill, CLEAN).astype(dtype)


def everything(layers):
    """The map as `valid_cells` gives it, once it is shown to agree with `sample`."""
    grid = layers.grid
    values = np.full((grid.height * grid.width, len(layers.names)), np.nan)
    for window in layers.windows():
        positions, found = layers.valid_cells(window)
        values[grid.cells_in(window, positions)] = found
    sampled = layers.sample(np.arange(len(values)))
    sampled[np.isnan(sampled).any(axis=1)] = np.nan
    np.testing.assert_array_equal(values, sampled)
    return values.T.reshape(-1, grid.height, grid.width)


@pytest.fixture
def twin(tmp_path, write_raster):
    return write_raster(tmp_path / "clean" / "a.tif", filled(-1, "int16"), nodata=-1)


@pytest.fixture
def like_twin(twin):
    def check(source, **options):
        layers = pickle.loads(pickle.dumps(open_layers(source, **options).select(["a"])))
        np.testing.assert_array_equal(everything(layers)[0], CLEAN)
        got, expected = (read_sites(RECORDS, layers=one) for one in (layers, twin))
        pd.testing.assert_frame_equal(got.predictors, expected.predictors)
        pd.testing.assert_frame_equal(got.dropped, expected.dropped)
        np.testing.assert_allclose(got.coordinates, expected.coordinates)
        return " ".join(layers.notes)

    return check


def array(values=CLEAN, name="a"):
    return xr.DataArray(values, {"lat": LAT, "lon": LON}, ["lat", "lon"], name)


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.TIF", "GTiff"), ("a.tiff", "COG"), ("a.asc", "AAIGrid"), ("a.ASC", "AAIGrid"),
        ("a.bil", "EHdr"), ("a.grd", "RRASTER"), ("a.nc", "netCDF"), ("a.vrt", "VRT"),
        ("a.img", "HFA"), ("a.sdat", "SAGA"),
    ],
)  # fmt: skip
def test_formats_in_a_folder_with_sidecars(tmp_path, twin, like_twin, name, driver):
    folder = tmp_path / "my layers"
    folder.mkdir()
    rasterio.shutil.copy(twin, folder / name, driver=driver)
    for litter in ("._a.tif", ".DS_Store", "readme.txt"):
        (folder / litter).write_text("litter")
    (folder / "old.tif").mkdir()
    like_twin(folder)
    assert open_layers(folder).names == ["a"]
    assert open_layers([twin, open_layers(folder).select(["A"])]).names == ["a", "A"]


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("units", [True, False])
def test_netcdf_and_xarray_in_any_orientation(tmp_path, like_twin, order, step, units):
    data = xr.Dataset({"b": array(CLEAN * 2), "a": array()})
    data = data.isel(lat=slice(None, None, step)).transpose(*order)
    data["lat_bnds"] = ("lat", "ends"), np.column_stack([data.lat - 0.5, data.lat + 0.5])
    if units:
        data.lat.attrs["units"], data.lon.attrs["units"] = "degrees_north", "degrees_east"
    data.to_netcdf(tmp_path / "climate.nc", engine="scipy")
    like_twin(data)
    like_twin(data["a"].expand_dims(time=[2020], band=[1]))
    like_twin(tmp_path / "climate.nc")
    assert open_layers(data).names == ["b", "a"]


def test_xarray_crs_bands_and_undecoded_values(twin, like_twin):
    utm = pyproj.CRS(32632)
    cf = {key: value for key, value in utm.to_cf().items() if key != "crs_wkt"}
    for attributes in ({"spatial_ref": utm.to_wkt()}, cf):
        marked = array().assign_coords(spatial_ref=((), 0, attributes))
        assert pyproj.CRS(open_layers(marked).grid.crs).equals(utm)
    packed = array(np.where(GAP, 7, (CLEAN + 50) * 2).astype("int16"))
    like_twin(packed.assign_attrs(_FillValue=7, scale_factor=0.5, add_offset=-50))
    stack = xr.concat([array(CLEAN + 1), array()], "band")
    like_twin(stack.assign_attrs(long_name=("b", "a")))
    like_twin(stack.assign_coords(band=["b", "a"]))
    assert open_layers([twin, stack]).names == ["a", "a_1", "a_2"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (array(name=None), "has no name"),
        (xr.DataArray(CLEAN, name="a"), "no georeference"),
        (array().isel(lon=[0, 1, 5]), "evenly spaced"),
        (array().expand_dims(time=2, depth=2), "Choose with .sel"),
        (CLEAN, "Cannot take a ndarray"),
        ([], "is empty"),
        ([array(), array()], "More than one layer is called a"),
    ],
)
def test_arrays_that_are_no_layers(source, message):
    with pytest.raises(InputError, match=message):
        open_layers(source)


def test_band_names(tmp_path, write_raster):
    path = write_raster(tmp_path / "s.tif", [CLEAN] * 4, names=["temp (°C)", "", "x", "x"])
    assert open_layers(path).names == ["temp (°C)", "s_2", "s_3", "s_4"]


def test_masking_comes_before_scale_and_offset(tmp_path, write_raster, like_twin):
    stored = np.where(GAP, 0, (CLEAN + 273) * 4).astype("uint16")
    with rasterio.open(write_raster(tmp_path / "a.tif", stored, nodata=0), "r+") as raster:
        raster.scales, raster.offsets = [0.25], [-273]
    assert "a: scale 0.25 and offset -273 are applied" in like_twin(tmp_path / "a.tif")


def test_a_mask_band_is_honoured(tmp_path, write_raster, like_twin):
    with rasterio.open(write_raster(tmp_path / "a.tif", filled(5, "int16")), "r+") as raster:
        raster.write_mask(~GAP)
    like_twin(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("fill", "dtype", "tag"),
    [
        (-9999, "int16", None), (-9999, "float32", np.nan), (-32768, "int16", -9999),
        (-3.4e38, "float32", None), (-3.4e38, "float64", -9999), (1e20, "float32", None),
        (65535, "uint16", None), (-999, "float64", None), (-9999.9, "float32", None),
    ],
)  # fmt: skip
def test_untagged_fills_are_caught_and_noted(tmp_path, write_raster, like_twin, fill, dtype, tag):
    assert "untagged" in like_twin(
        write_raster(tmp_path / "a.tif", filled(fill, dtype), nodata=tag)
    )


def test_a_further_nodata_value(tmp_path, write_raster, like_twin):
    like_twin(write_raster(tmp_path / "a.tif", filled(0.1, "float32"), nodata=-1), nodata=0.1)


def test_a_real_depth_of_9999_is_kept_but_a_plateau_is_not(tmp_path, write_raster):
    depths = np.linspace(-10_500, -5, 600).round().reshape(20, 30)
    depths[0, 0] = -9999
    trench = open_layers(write_raster(tmp_path / "trench.tif", depths))
    assert everything(trench).flat[0] == -9999
    assert "-9999 is taken as a real value" in trench.notes[0]
    depths[10:] = -9999
    coast = open_layers(write_raster(tmp_path / "coast.tif", depths))
    assert np.isnan(everything(coast)[0, 10:]).all()
    assert "-9999 is taken as no data" in coast.notes[0]


def test_a_fill_anywhere_in_a_large_layer_is_caught(tmp_path, write_raster):
    values = np.full((3000, 3000), 12, dtype="int16")
    for row in (5, 700, 2999):
        lone = values.copy()
        lone[row, 9] = -9999
        layers = open_layers(write_raster(tmp_path / f"{row}.tif", lone, step=0.01, tiled=True))
        assert np.isnan(layers.sample(np.array([row * 3000 + 9]))).all()
        assert "-9999" in layers.notes[0]


def test_one_huge_strip_is_not_taken_for_a_sparse_file(tmp_path, write_raster):
    options = {"nodata": 0, "blockysize": 3000, "compress": "lzw", "step": 0.01}
    path = write_raster(tmp_path / "a.tif", np.ones((3000, 20), "uint8"), **options)
    assert (everything(open_layers(path)) == 1).all()


@pytest.mark.parametrize(
    ("values", "transform"),
    [
        (CLEAN[::-1], Affine(1, 0, 10, 0, 1, 44)),
        (CLEAN[:, ::-1], Affine(-1, 0, 18, 0, -1, 50)),
        (CLEAN[::-1].T, Affine(0, 1, 10, 1, 0, 44)),
    ],
)
def test_south_up_and_mirrored_files(tmp_path, write_raster, like_twin, values, transform):
    like_twin(write_raster(tmp_path / "a.tif", values, transform=transform))


def test_missing_crs(tmp_path, write_raster, like_twin):
    assert "extent fits" in like_twin(write_raster(tmp_path / "a.tif", CLEAN, crs=None))
    metres = {"corner": (5e5, 5e6), "step": 1000}
    bare = write_raster(tmp_path / "bare.tif", CLEAN, crs=None, **metres)
    stated = write_raster(tmp_path / "stated.tif", CLEAN, crs="EPSG:32632", **metres)
    assert open_layers(bare).grid.crs is None
    assert open_layers(bare, crs=32632).grid.crs == "EPSG:32632"
    assert open_layers(stated, crs=4326).grid.crs == "EPSG:32632"
    both = open_layers([bare, stated])
    assert (both.grid.crs, both.notes[0][:22]) == ("EPSG:32632", "bare: no CRS is stated")
    with pytest.raises(InputError, match="cannot be degrees"):
        open_layers(bare, crs=4326)


def test_spellings_of_a_crs_agree_and_other_systems_do_not(tmp_path, write_raster):
    def layer(name, crs):
        return write_raster(tmp_path / f"{name}.tif", CLEAN, corner=(5e5, 5e6), step=30, crs=crs)

    spelt = "+proj=tmerc +lon_0=9 +k=0.9996 +x_0=500000 +ellps=WGS84 +towgs84=0,0,0"
    assert not open_layers([layer("a", "EPSG:32632"), layer("b", spelt)]).notes
    for other in ("EPSG:32633", "EPSG:23032"):
        with pytest.raises(InputError, match=f"EPSG:32632 and c has .*{other}. Give --align"):
            open_layers([layer("a", "EPSG:32632"), layer("c", other)])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_files_that_are_no_layers(tmp_path, write_raster):
    (tmp_path / "text.tif").write_text("no raster")
    for path, message in [
        (write_raster(tmp_path / "a.tif", CLEAN, crs=None, transform=None), "no georeference"),
        (write_raster(tmp_path / "b.tif", CLEAN, transform=Affine.rotation(30)), "rotated"),
        (tmp_path / "text.tif", "Cannot read .* as a raster"),
        (tmp_path / "none.tif", "There is no file"),
    ]:
        with pytest.raises(InputError, match=message):
            open_layers(path)


def test_addresses_never_reach_gdal(tmp_path, twin, monkeypatch):
    rasterio.shutil.copy(twin, tmp_path / "a.vrt", driver="VRT")
    text = (tmp_path / "a.vrt").read_text()
    source = text[text.index("<SourceFilename") : text.index("</SourceFilename")]
    address = "https://rasters.invalid/a.tif"
    (tmp_path / "a.vrt").write_text(text.replace(source, f"<SourceFilename>{address}"))
    (tmp_path / "b.vrt").write_text(text.replace(source, f"<SourceFilename>{tmp_path / 'a.vrt'}"))
    (tmp_path / "c.xml").write_text("<GDAL_WMS></GDAL_WMS>")
    monkeypatch.setattr(rasterio, "open", lambda *_, **__: pytest.fail("GDAL was asked"))
    files = [tmp_path / name for name in ("a.vrt", "b.vrt", "c.xml")]
    for path in (address, f"/vsicurl/{address}", *files):
        with pytest.raises(InputError, match="nothing is fetched"):
            open_layers(path)


@pytest.mark.parametrize(("left", "width"), [(0, 360), (-180, 360), (170, 20), (-190, 20)])
def test_longitudes_wrap(tmp_path, write_raster, left, width):
    degrees = np.tile((left + np.arange(width)) % 360, (2, 1)).astype("int16")
    layers = open_layers(write_raster(tmp_path / "a.tif", degrees, corner=(left, 1)))
    x = np.array([175.5, -175.5, 184.5, 180, -180, 90, np.nan])
    found = layers.sample(layers.grid.cells_at(np.column_stack([x, np.zeros(7)])))[:, 0]
    expected = [175, 184, 184, 180, 180, 90 if width == 360 else np.nan, np.nan]
    np.testing.assert_array_equal(found, expected)


def test_xarray_longitudes_may_jump_at_the_date_line():
    layers = open_layers(array().assign_coords(lon=(LON + 166 + 180) % 360 - 180))
    assert layers.sample(layers.grid.cells_at(np.array([[-176.5, 49.5]]))) == CLEAN[0, 7]


def test_the_checksum_follows_whatever_changes_the_values(tmp_path, twin, write_raster):
    def digest(source, **options):
        return open_layers(source, **options).describe()["a"]["sha256"]

    vrt, bil = tmp_path / "a.vrt", tmp_path / "a.bil"
    rasterio.shutil.copy(twin, vrt, driver="VRT")
    rasterio.shutil.copy(twin, bil, driver="EHdr")
    sources = [twin, vrt, bil, array()]
    before = [digest(source) for source in sources]
    assert before == [digest(source) for source in sources]
    assert open_layers(twin).describe()["a"]["path"] == str(twin)
    assert digest(twin, nodata=106) != before[0]
    write_raster(twin, filled(-1, "int16")[::-1], nodata=-1)
    header = bil.with_suffix(".hdr")
    header.write_text(header.read_text().replace("BYTEORDER      I", "BYTEORDER      M"))
    sources[3] = array(CLEAN + 1)
    assert not set(before) & {digest(source) for source in sources}


def test_few_codes(tmp_path, write_raster):
    late = np.ones((600, 600), dtype="int16")
    late[-1, :20] = np.arange(2, 22)
    layers = {
        "twenty": np.minimum(late, 20).astype("float32"),
        "more": late,
        "halves": late % 2 / 2,
    }
    for name, values in layers.items():
        write_raster(tmp_path / f"{name}.tif", values, step=0.01)
    assert open_layers(tmp_path).few_codes(list(layers)) == {"twenty": 20}


def test_users_rasters(shared):
    for folder in ("asc", "bil", "grd"):
        layers = open_layers(shared / "data" / "user-files" / folder)
        expected = []
        for about in layers.describe().values():
            with rasterio.open(about["path"]) as raster:
                expected.append(raster.read(1, masked=True).astype(float).filled(np.nan))
        expected = np.where(np.isnan(expected).any(axis=0), np.nan, expected)
        np.testing.assert_array_equal(everything(layers), expected)
        assert layers.grid.geographic
        assert -500 < np.nanmin(expected) < np.nanmax(expected) < 10_000
    assert layers.few_codes(layers.names).keys() == {"biome"}


def test_a_cut_off_file_is_named_and_never_read_as_a_gap(tmp_path, write_raster, capfd):
    values = np.random.default_rng(0).random((600, 600))
    path = write_raster(tmp_path / "a.tif", values, step=0.01, nodata=-1, compress="deflate")
    path.write_bytes(path.read_bytes()[:1_000_000])
    with pytest.raises(InputError, match=r"Cannot read .*a\.tif"):
        everything(open_layers(path))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("order", [("y", "x"), ("x", "y")])
@pytest.mark.parametrize("step", [1, -1])
def test_netcdf_whose_axes_have_no_attributes(tmp_path, order, step):
    values = np.arange(30.0).reshape(5, 6)
    axes = {"y": 49.5 - np.arange(5), "x": 10.5 + np.arange(6)}
    data = xr.DataArray(values, axes, ("y", "x"), "temp")[::step].transpose(*order)
    data.to_netcdf(tmp_path / "temp.nc", engine="scipy")
    layers = pickle.loads(pickle.dumps(open_layers(tmp_path / "temp.nc")))
    cells = layers.grid.cells_at(np.array([[10.5, 49.5], [14.5, 46.5]]))
    assert list(layers.sample(cells)[:, 0]) == [values[0, 0], values[3, 4]]


def test_na_in_an_ascii_grid_is_not_read_as_zero(tmp_path):
    header = "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9999\n"
    (tmp_path / "temp.asc").write_text(header + "1.5 2.5\nNA 4.5\n")
    with pytest.raises(InputError, match="has NA among its numbers"):
        open_layers(tmp_path)
