"""docker-compose.yml and the documented `.env`, as Docker Compose itself reads them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from plant.settings import Settings
from tests.outside.conftest import PROGRAMS

ROOT = Path(__file__).parents[2]


def test_every_smtp_setting_reaches_the_service_and_the_documented_password_stays_whole(tmp_path):
    if not (PROGRAMS / "docker-compose").exists():
        pytest.skip("Docker Compose is not installed. micromamba or conda would supply it.")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    names = [f"TUYERE_{name.upper()}" for name in Settings.model_fields if name.startswith("smtp_")]
    documented = re.search(r"TUYERE_SMTP_PASSWORD='.*?'", (ROOT / "docs" / "operating-the-service.md").read_text())[0]
    lines = ["POSTGRES_PASSWORD=a", "UI_PASSWORD=b", *(f"{name}=given" for name in names), documented]
    (tmp_path / ".env").write_text("\n".join(lines))
    printed = subprocess.check_output([PROGRAMS / "docker-compose", "config", "--format=json"], cwd=tmp_path)
    environment = json.loads(printed)["services"]["service"]["environment"]
    # Compose prints a literal $ doubled.
    assert {name: environment[name] for name in names} == {
        **dict.fromkeys(names, "given"),
        "TUYERE_SMTP_PASSWORD": "Pa$$sw0rd",
    }
