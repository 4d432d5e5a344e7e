"""The commands, settings and health checks of docker-compose.yml, run as processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import yaml

from tests.service.works import SET_BACK, Works, free_port, wait_for

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]


def test_passwords_have_no_default_and_ports_stay_on_loopback():
    passwords = re.findall(r"\$\{(?:POSTGRES|UI)_PASSWORD(..)", str(SERVICES))
    assert set(passwords) == {":?"}
    assert all(port.startswith("127.0.0.1:") for service in SERVICES.values() for port in service.get("ports", []))
    assert all("healthcheck" in service for service in SERVICES.values())


def test_the_server_and_the_service_become_healthy_side_by_side(works, tmp_path):
    port, page_port = str(free_port()), free_port()
    works.advance()

    def here(text):
        """Fills the variables, and swaps the containers' addresses for this machine's."""
        text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", re.sub(r"\$\{\w+:\?.*?\}", "from-env", text))
        return re.sub(r"(prefect|127\.0\.0\.1):4200", f"127.0.0.1:{port}", text).replace("0.0.0.0", "127.0.0.1")

    containers, processes = {"prefect": Works(tmp_path / "prefect", works.url), "service": works}, []
    (containers["prefect"].home / "plant.toml").unlink()
    try:
        for name, container in containers.items():
            service = SERVICES[name]
            container.environment = {key: here(value) for key, value in service["environment"].items()}
            container.environment |= {"TUYERE_DATABASE_URL": works.url, "TUYERE_UI_PORT": port}
            container.environment["TUYERE_PAGE_PORT"] = str(page_port)
            processes.append(container.start(*service["command"][1:], stderr=None))
            assert "The UI is at" in processes[-1].stdout.readline()
            environment = (
                os.environ | SET_BACK | container.environment | {"TUYERE_HOME": str(container.home), "no_proxy": "*"}
            )
            _, program, *arguments = map(here, service["healthcheck"]["test"])
            subprocess.run([Path(sys.executable).with_name(program), *arguments], env=environment, check=True)
        wait_for(lambda: works.value("select count(*) from tuyere.permeability_predictions where origin = 'live'"))
        assert httpx.get(f"http://127.0.0.1:{page_port}", timeout=60, trust_env=False).status_code == 401
    finally:
        for process in reversed(processes):
            process.terminate()
            assert process.wait(60) == 0
