"""Settings from the environment: where things are, and every secret."""

import socket
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

from plant.config import Plant
from plant.errors import InputError
from plant.loading import load_plant


class Settings(BaseSettings):
    """Each field is read from TUYERE_<NAME>."""

    model_config = SettingsConfigDict(env_prefix="TUYERE_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("tuyere"))
    database_url: SecretStr | None = None
    source_url: SecretStr | None = None
    """The plant's own Postgres; by default its tables are in the service's database."""
    sql_port: int | None = None
    """Opens the private database to SQL users over TCP."""
    sql_host: str = "127.0.0.1"
    prefect_url: str | None = None
    """The API of a Prefect server run elsewhere, whose `user:password` is `ui_auth`."""
    ui_auth: SecretStr | None = None
    ui_host: str = "127.0.0.1"
    ui_port: int = 4200
    page_auth: SecretStr | None = None
    """The plant page's `user:password`. It is not the UI's, which can launch runs."""
    page_host: str = "127.0.0.1"
    page_port: int = 4210
    page_url: str | None = None
    """Where browsers find the plant page, if a proxy or a container stands between."""
    dask_scheduler: str | None = None
    smtp_host: str | None = None
    smtp_port: int = 587
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_user: str | None = None
    smtp_password: SecretStr | None = None
    smtp_ca_file: Path | None = None
    smtp_timeout_s: float = 30

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("ui_auth")
    @classmethod
    def _ascii(cls, login: SecretStr | None) -> SecretStr | None:
        if login and not login.get_secret_value().isascii():
            raise PydanticCustomError("ascii", "Prefect takes only ASCII letters, digits and punctuation in its login")
        return login

    @field_validator("page_auth")
    @classmethod
    def _user_and_password(cls, login: SecretStr | None) -> SecretStr | None:
        if login and not all(login.get_secret_value().partition(":")):
            raise PydanticCustomError("login", "Write it as user:password")
        return login

    @property
    def page_address(self) -> str:
        """The plant page's URL, with no slash at its end."""
        host = socket.getfqdn() if self.page_host == "0.0.0.0" else self.page_host
        return (self.page_url or f"http://{host}:{self.page_port}").rstrip("/")

    @property
    def plant_file(self) -> Path:
        """Where `tuyere init` writes the plant file."""
        return self.home / "plant.toml"

    @property
    def reports_folder(self) -> Path:
        """Where the PDFs are filed."""
        return self.home / "reports"

    @property
    def mail_marker(self) -> Path:
        """Exists if `tuyere serve` last started with a mail server, for the sake of commands that lack its settings."""
        return self.home / "serves-with-mail"

    @property
    def demo_home(self) -> Path:
        """The home of the demo, apart from the plant's own."""
        return self.home / "demo"

    def plant(self) -> Plant:
        """Returns the plant file as it stands now."""
        return load_plant(self.plant_file)


def read_settings() -> Settings:
    """Returns the settings, or raises an error that names each variable with a mistake."""
    try:
        return Settings()
    except ValidationError as error:
        mistakes = (f"TUYERE_{str(detail['loc'][0]).upper()}: {detail['msg']}." for detail in error.errors())
        raise InputError("\n".join(mistakes)) from None
