"""A pretrained model's files, from a folder or from the Hugging Face hub."""

import contextlib
import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from hke_jax.errors import InputError


class UnreachableError(InputError):
    """The hub did not say whether it has a file."""


class UnsupportedError(InputError):
    """The Flax networks cannot run this model, though PyTorch may."""


class ModelFiles(NamedTuple):
    model: str  # A folder, or a name on the hub.
    remedy: str  # What else the user can do if it cannot be had.

    def file(self, name: str) -> Path:
        if path := self.optional_file(name):
            return path
        raise InputError(f"{self.model} has no {name}; check the name, {self.remedy}.")

    def identity(self, pattern: str = "**/*") -> str:
        """A hub name, or for a folder what changes when any of these files in it does."""
        paths = Path(self.model).expanduser().glob(pattern)
        files = [(path.stat().st_mtime_ns, path.resolve()) for path in paths if path.is_file()]
        return "{1}:{0}".format(*max(files)) if files else self.model

    def settings(self, name: str) -> Any:
        """What a JSON file holds; empty if the model has no such file."""
        path = self.optional_file(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise InputError(f"Cannot read {name} of {self.model} ({error}); {self.remedy}.") from error

    def optional_file(self, name: str) -> Path | None:
        folder = Path(self.model).expanduser()
        if folder.is_dir():
            return folder / name if (folder / name).is_file() else None
        try:
            return _downloaded(self.model, name)
        except errors.GatedRepoError as error:
            raise InputError(
                f"{self.model} is gated; accept its terms on the hub and set HF_TOKEN, {self.remedy}."
            ) from error
        except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
            raise InputError(
                f"'{self.model}' is no folder and no model on the hub; {self.remedy}."
            ) from error
        except Exception as error:  # The hub's releases fail with the errors of different HTTP clients.
            cause, action = _diagnosis(error)
            raise UnreachableError(
                f"Cannot download {name} of {self.model} ({cause}); {action}, {self.remedy}."
            ) from error


def _downloaded(model: str, name: str) -> Path | None:
    # What is already known needs no network, and keeps features the same from run to run.
    if (cached := try_to_load_from_cache(model, name)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    return Path(hf_hub_download(model, name)) if _exists(model, name) else None


@functools.cache
def _exists(model: str, name: str) -> bool:
    """With no network this fails at once, where a download would retry for half a minute."""
    try:
        get_hf_file_metadata(hf_hub_url(model, name))
    except errors.HfHubHTTPError as error:
        if isinstance(error, errors.RepositoryNotFoundError) or _status(error) != 404:
            raise
        if isinstance(error, errors.EntryNotFoundError):
            with contextlib.suppress(errors.EntryNotFoundError):
                hf_hub_download(model, name)  # Only this notes the absence in the cache, for use offline.
        return False
    return True


def _status(error: BaseException | None) -> int | None:
    """The hub's answer, if it gave one. A download wraps that in an error of its own."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or _status(error.__cause__)


def _diagnosis(error: Exception) -> tuple[str, str]:
    """The cause, and what to do about it."""
    status = _status(error)
    if status == 429:
        return "the hub answers 429, too many requests", "wait some minutes or set HF_TOKEN"
    if status in (401, 403):
        return f"the hub refuses with {status}", "check HF_TOKEN and any proxy"
    if status:
        return f"the hub answers {status}", "try again later"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set", "unset it to use the network"
    if type(error) in (OSError, PermissionError) and (cause := getattr(error, "strerror", None)):
        return cause, "make room in the hub's cache or move it with HF_HOME"
    return type(error).__name__, "connect to the network"
