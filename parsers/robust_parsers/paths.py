"""Locate the plugin, template and monitoring files in a clone or in an installed wheel."""

from pathlib import Path

from .formats.registry import FORMATS

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def list_shipped_files() -> dict[str, Path]:
    """Map each plugin (`robust_hermes`) and data file (`hermes.jinja`) to its absolute path."""
    # Once installed, the plugins share a directory with other projects' modules.
    plugins = {
        file.stem: file
        for file in sorted(_PACKAGE_DIRECTORY.parent.glob("robust_*.py"))
        if _PACKAGE_DIRECTORY.name.encode() in file.read_bytes()
    }
    data_files = [*_list_data_files("templates"), *_list_data_files("monitoring")]
    return plugins | {file.name: file for file in data_files}


def _list_data_files(directory_name: str) -> list[Path]:
    directory = _PACKAGE_DIRECTORY / directory_name
    if not directory.is_dir():  # a clone keeps it beside `parsers/`
        directory = _PACKAGE_DIRECTORY.parents[1] / directory_name
    return sorted(directory.glob("*.*"))


def get_shipped_path(name: str) -> Path:
    """Return the absolute path of a template, or of the plugin file that registers a parser.

    Raises ValueError for any other name.
    """
    files = list_shipped_files()
    if name not in files and name in (f"robust_{format}" for format in FORMATS):
        return files["robust_all"]
    if name not in files:
        raise ValueError(
            f"{name!r} is not a plugin or template: use one of {', '.join(files)}, "
            "or robust_ before the name of a format"
        )
    return files[name]
