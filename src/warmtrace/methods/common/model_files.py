"""Models as dataclasses of arrays, stored in .npz files without pickle."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol
from zipfile import BadZipFile

import numpy as np

from warmtrace.core.errors import InputError


class StoredModel(Protocol):
    """The constructor raises ValueError if the arrays are inconsistent."""

    FIELDS_BY_KEY: ClassVar[Mapping[str, str]]
    """The keys are the file format: users' trained models depend on them."""


def write_model(model: StoredModel, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {key: getattr(model, field) for key, field in model.FIELDS_BY_KEY.items()}
    np.savez_compressed(path, **arrays)


def read_model[Model: StoredModel](model_type: type[Model], path: Path) -> Model:
    try:
        with np.load(path, allow_pickle=False) as archive:
            fields = {field: archive[key] for key, field in model_type.FIELDS_BY_KEY.items()}
        if not all(np.isfinite(array).all() for array in fields.values()):
            raise ValueError("it contains non-finite values")
        return model_type(**fields)
    except (OSError, EOFError, KeyError, ValueError, TypeError, BadZipFile) as error:
        raise InputError(f"{path}: not a model made by `warmtrace train` ({error})") from error


def resolve_model_paths(
    method_name: str, file_names: Sequence[str], custom_directory: str | None, bundled: Path
) -> dict[str, Path]:
    """Map each file name to `custom_directory` if it is there, else to the `bundled` directory.

    A user with labels for one camera trains only that camera's models.
    """
    paths = {name: bundled / name for name in file_names}
    if custom_directory is None:
        return paths
    custom = {name: path for name in file_names if (path := Path(custom_directory, name)).exists()}
    if not custom:
        raise InputError(
            f"{custom_directory}: contains no {method_name} models; `warmtrace train` creates them"
        )
    return paths | custom
