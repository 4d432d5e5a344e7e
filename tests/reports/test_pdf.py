import subprocess
import sys
from pathlib import Path

from PIL import Image

from reports.pdf import lay_out

REPOSITORY = Path(__file__).parents[2]


def python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, capture_output=True, text=True)


def test_a_page_cannot_pull_in_a_file(tmp_path, caplog):
    picture = tmp_path / "private.png"
    Image.new("RGB", (2, 2)).save(picture)

    pdf = lay_out(f'<img src="{picture.as_uri()}">').write_pdf(uncompressed_pdf=True)

    assert b"/Subtype /Image" not in pdf
    assert "disallowed protocol" in caplog.text


def test_without_pango_the_error_gives_the_install_command():
    result = python("import cffi; cffi.FFI.dlopen = lambda *_: open('/no such library'); import reports.pdf")

    assert "ServiceError: PDF reports need the Pango library" in result.stderr
    assert ("brew install pango" if sys.platform == "darwin" else "apt-get install libpango-1.0-0") in result.stderr
    assert result.stdout == ""


def test_the_reports_load_no_model_library():
    heavy = {"sklearn", "scipy.stats", "shap", "xgboost", "lightgbm"}

    result = python(f"import sys, reports.shift, reports.monthly; print(sorted({heavy} & sys.modules.keys()))")

    assert result.stdout == "[]\n"
