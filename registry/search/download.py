"""Finds a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import io
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from tqdm import tqdm

log = logging.getLogger(__name__)

_WEIGHTS = "model.safetensors"


def model_folder(name: str) -> Path:
    """A model that is already here needs no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise ValueError("there is no such folder")
    if isinstance(cached := try_to_load_from_cache(name, _WEIGHTS), str):
        folder = Path(cached).parent
        if (folder / "config.json").exists() and (folder / "tokenizer.json").exists():
            return folder

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it warns of each retry; a failure is logged once
    log.info("downloading the model; search is lexical until it is here", extra={"model": name})
    for file in ("config.json", "tokenizer.json"):
        hf_hub_download(name, file, tqdm_class=_Progress)
    with suppress(EntryNotFoundError):
        hf_hub_download(name, "1_Pooling/config.json", tqdm_class=_Progress)
    return Path(hf_hub_download(name, _WEIGHTS, tqdm_class=_Progress)).parent


class _Progress(tqdm):  # type: ignore[type-arg]
    """A log line every few seconds, in place of a bar."""

    def __init__(self, **options: Any) -> None:
        total, initial = options.get("total"), options.get("initial", 0)
        super().__init__(total=total, initial=initial, file=io.StringIO(), mininterval=3, miniters=1, delay=1)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if self.total:
            log.info("downloading the model", extra={"megabytes": self.n // 10**6, "of": self.total // 10**6})
