"""Finds a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import io
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from tqdm import tqdm

from registry.search import ENGLISH_COMPANION
from registry.settings import DEFAULT_ENTAILMENT_MODEL, DEFAULT_MODEL

log = logging.getLogger(__name__)

_WEIGHTS = "model.safetensors"
# The thresholds were fitted on these commits, and every node must embed alike. Other models follow their main branch.
_REVISIONS = {
    DEFAULT_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ENGLISH_COMPANION: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    DEFAULT_ENTAILMENT_MODEL: "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
}


def model_folder(name: str) -> Path:
    """Return the folder that holds a model, downloading it only if it is not already on this machine."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise ValueError("there is no such folder")
    revision = _REVISIONS.get(name)
    if isinstance(cached := try_to_load_from_cache(name, _WEIGHTS, revision=revision), str):
        folder = Path(cached).parent
        if (folder / "config.json").exists() and (folder / "tokenizer.json").exists():
            return folder

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it warns of each retry, and we log a failure once
    log.info("downloading a model; search goes on without it until it is here", extra={"model": name})
    download = partial(hf_hub_download, name, revision=revision, tqdm_class=_Progress)
    for file in ("config.json", "tokenizer.json"):
        download(file)
    with suppress(EntryNotFoundError):
        download("1_Pooling/config.json")
    return Path(download(_WEIGHTS)).parent


class _Progress(tqdm):  # type: ignore[type-arg]
    """Logs a download's progress every few seconds, instead of drawing a bar."""

    def __init__(self, **options: Any) -> None:
        total, initial = options.get("total"), options.get("initial", 0)
        super().__init__(total=total, initial=initial, file=io.StringIO(), mininterval=3, miniters=1, delay=1)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if self.total:
            log.info("downloading the model", extra={"megabytes": self.n // 10**6, "of": self.total // 10**6})
