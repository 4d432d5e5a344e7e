import openpyxl
import pytest

from plant.loading import parse_plant
from plant.sources.options import ReadOptions
from plant.sources.reading import read_exports


@pytest.fixture
def make_unit():
    def make(kind="furnace", signals="", zone="UTC", settings=""):
        text = f'name = "Test"\ntimezone = "{zone}"\n[{kind}s.U1]\n{settings}\n[{kind}s.U1.signals]\n{signals}'
        return parse_plant(text).unit("U1")

    return make


@pytest.fixture
def write(tmp_path):
    """Text or bytes become a CSV file; rows by sheet name become a workbook."""

    def write_file(content, name=None):
        stem = name or f"export{len(list(tmp_path.iterdir()))}"
        if isinstance(content, dict):
            workbook = openpyxl.Workbook()
            workbook.remove(workbook.active)
            for title, rows in content.items():
                sheet = workbook.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            workbook.save(path := tmp_path / f"{stem}.xlsx")
        else:
            (path := tmp_path / f"{stem}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read(make_unit, write):
    def read_files(*contents, kind="furnace", signals="", zone="UTC", settings="", **options):
        unit = make_unit(kind, signals, zone, settings)
        return read_exports([write(content) for content in contents], unit, ReadOptions(**options))

    return read_files
