"""Reading `conf/`. `kedro run` reads the project's, and the command line and the API the copy that tablekin ships."""

import functools
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from kedro.config import OmegaConfigLoader
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tablekin.errors import TablekinError
from tablekin.storage.urls import FILE_SCHEMES, server_dialect, url_scheme

PACKAGE = Path(__file__).parents[1]
# In a wheel it lies in the package, and in a checkout at the top.
SHIPPED = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"

CatalogConfig = dict[str, dict[str, Any]]

warnings.filterwarnings("ignore", message=".*register_new_resolver")  # Kedro's call, deprecated in omegaconf 2.4


class ConfigLoader(OmegaConfigLoader):
    """Kedro's loader, whose errors here never quote a value. Where there is no `conf/`, it reads the shipped one."""

    def __init__(self, conf_source: str | Path, env: str | None = None, **options: Any) -> None:
        is_missing = not url_scheme(conf_source) and not Path(conf_source).exists()
        has_local = not is_missing and (not Path(conf_source).is_dir() or Path(conf_source, "local").is_dir())
        defaults: dict[str, Any] = {"base_env": "base", "default_run_env": "local" if has_local else "base"}
        super().__init__(SHIPPED if is_missing else conf_source, env, **defaults | options)

    def __getitem__(self, key: str) -> dict[str, Any]:
        try:
            return super().__getitem__(key)
        except OmegaConfBaseException as error:
            raise TablekinError(
                f"In the {key}, the value of {error.full_key or 'a key'!r} has a `${{` that cannot be filled in. "
                "If it is plain text, write `\\${`."
            ) from None
        except yaml.YAMLError as error:
            mark = getattr(error.__cause__ or error, "problem_mark", None)
            raise TablekinError(
                f"A file of {key} is not YAML{f': see line {mark.line + 1}' if mark else ''}."
            ) from None

    def catalog(self, workspace: Path) -> CatalogConfig:
        """The entries, with this folder for `${workspace:}`."""
        OmegaConf.register_resolver("workspace", lambda *_: workspace.as_posix(), replace=True)
        if "origin" not in (entries := self["catalog"]):
            raise TablekinError(f"The catalog in {self.conf_source} is not tablekin's. Copy {SHIPPED / 'base'} there.")
        return entries


@functools.lru_cache(maxsize=1)
def shipped_catalog(workspace: Path) -> CatalogConfig:
    loader = ConfigLoader(SHIPPED, "base", config_patterns={"catalog": ["catalog.yml"]})
    return {name: entry for name, entry in loader.catalog(workspace).items() if is_ours(entry)}


def is_ours(entry: Mapping[str, Any]) -> bool:
    """Whether an entry is versioned, and of one of tablekin's types."""
    return str(entry.get("type")).startswith("tablekin.orchestration.") and bool(entry.get("versioned"))


def entry_places(entry: Mapping[str, Any]) -> Iterator[str]:
    """The local files and the databases that an entry names, by the keys of Kedro's stock datasets."""
    for place in (entry.get("filepath"), entry.get("path"), (entry.get("credentials") or {}).get("con")):
        if isinstance(place, str) and (url_scheme(place) in FILE_SCHEMES or server_dialect(place)):
            yield place
