"""The encoder, and the life of the model and its vectors."""

import asyncio
import json
import logging
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from aiohttp import web
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select
from tokenizers import Tokenizer

from registry.search import ENGLISH_COMPANION, download
from registry.search.bert import Bert, build_graph
from registry.search.download import model_folder
from registry.search.tokenizer import load_tokenizer
from registry.search.words import fold
from registry.settings import DEFAULT_ENTAILMENT_MODEL, DEFAULT_MODEL
from registry.store.tables import vectors
from registry.store.vectors import load_vectors, save_vectors
from tests.support.harness import eventually
from tests.support.processes import RegistryProcess

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
WEATHER = {"id": "forecast", "description": "Get the weather forecast for a city."}


async def settled(registry):
    async def page():
        page = await registry.get("/v1/search", q="will it rain?")
        return None if page["indexing"] else page

    return await eventually(page, timeout=120)


async def stored(registry):
    async with registry.node.database.read() as connection:
        return await connection.scalar(select(func.count()).select_from(vectors))


def test_the_encoder_agrees_with_the_published_onnx_export():
    bert = Bert(model_folder(SMALL))
    reference = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for text in ("Will it rain?", "Extracts the key terms from an article, and ranks them. " * 30):
        ids = np.array([bert.tokens(text)], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        expected = reference.run(None, inputs)[0][0].mean(axis=0)
        assert bert.embed(text) @ expected / np.linalg.norm(expected) > 0.97
    assert "onnx" not in sys.modules  # its import would stall a server


def test_a_graph_that_cannot_be_built_names_the_cause(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match=r"cannot be built: FileNotFoundError.*model\.safetensors"):
        build_graph(tmp_path)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, DEFAULT_ENTAILMENT_MODEL])
def test_the_unigram_tokenizer_agrees_with_the_library(model):
    tokenize, opening, closing = load_tokenizer(folder := model_folder(model))
    library = Tokenizer.from_file(folder / "tokenizer.json").compile()
    words = "Will it rain? Rechnungsprüfung größer añadir batalkan 把发票作废 会议室 レストラン 날씨 3.14 x_y ... 𓀀𓀁 🙂"

    @settings(max_examples=100, derandomize=True)
    @given(st.lists(st.sampled_from(words.split()), min_size=1, max_size=6), st.sampled_from(["", " "]))
    def agrees(parts, separator):
        text = fold(separator.join(parts))
        assert sorted([opening, *tokenize(text), closing]) == sorted(library.encode(text).ids)  # a tie has two orders

    agrees()


async def test_without_the_second_look_only_what_a_card_spells_out_is_resolved(start_registry, stubs, caplog):
    folder = str(model_folder(SMALL))
    registry = await start_registry(model=folder, entailment_model=folder)
    await registry.register(stubs.agent(WEATHER).url)
    assert (await settled(registry))["mode"] == "hybrid"
    assert "spells the question out" in (await registry.get("/v1/resolve", q="weather forecast"))["why"]
    refusal = (await registry.http.get("/v1/resolve", params={"q": "will it rain?"})).json()
    assert (refusal["code"], "off or not ready" in refusal["detail"]) == ("no_match", True)
    [line] = [it for it in caplog.records if it.levelno >= logging.WARNING and "search" in it.name]
    assert "--entailment-model" in line.fix


@pytest.mark.on_both_databases
async def test_a_text_is_embedded_once_for_replicas_and_restarts(start_registry, stubs, monkeypatch):
    folder = str(model_folder(SMALL))
    first = await start_registry(model=folder, entailment_model="none")
    for path in ("/a", "/b"):
        await first.register(stubs.agent(WEATHER, path=path).url)
    assert (await settled(first))["mode"] == "hybrid"
    assert await eventually(lambda: stored(first)) == 1

    embedded, embed = [], Bert.embed
    monkeypatch.setattr(Bert, "embed", lambda self, text: embedded.append(text) or embed(self, text))
    second = await start_registry(model=folder, entailment_model="none")
    assert (await settled(second))["items"][0]["replicas"] == 2
    assert "will it rain?" in embedded
    assert not [text for text in embedded if "forecast" in text]


@pytest.mark.on_both_databases
async def test_vectors_of_texts_that_are_gone_are_deleted(registry, stubs):
    await registry.register(stubs.agent(WEATHER).url)
    database, search = registry.node.database, registry.operations.search
    [kept] = await search.searcher.text_hashes()
    for _ in range(2):
        await save_vectors(database, "model", {kept: b"1", "gone": b"2"})
    await search.indexer.tidy()
    assert await load_vectors(database, "model", [kept, "gone"]) == {kept: b"1"}


@pytest.mark.parametrize("config", [None, "{", json.dumps({"model_type": "gpt2"})])
async def test_a_model_that_cannot_load_gives_lexical_search_and_one_log_line(
    start_registry, stubs, tmp_path, caplog, config
):
    if config:
        (tmp_path / "model").mkdir()
        (tmp_path / "model/config.json").write_text(config)
    registry = await start_registry(model=str(tmp_path / "model"))
    await registry.register(stubs.agent(WEATHER).url)
    assert (await settled(registry))["mode"] == "lexical"
    assert (await registry.get("/v1/resolve", q="weather forecast"))["matches"]
    [line] = [it for it in caplog.records if it.levelno >= logging.WARNING and "search" in it.name]
    assert "search is lexical" in line.message
    assert "--model" in line.fix


async def test_a_slow_download_shows_progress_and_holds_up_neither_search_nor_shutdown(stubs, tmp_path):
    async def hub(request):
        size = 10**9 if request.path.endswith("safetensors") else 2
        headers = {"ETag": f'"{size}"', "X-Repo-Commit": "a" * 40, "Content-Length": str(size)}
        if request.method == "HEAD" or size == 2:
            return web.Response(body=b"{}", headers=headers)
        await (response := web.StreamResponse(headers=headers)).prepare(request)
        while True:
            await response.write(bytes(2**20))
            await asyncio.sleep(0.05)

    agent = stubs.agent(WEATHER)
    stubs.routes |= {"*": hub}
    env = {"HF_ENDPOINT": stubs.url, "HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    with await asyncio.to_thread(RegistryProcess, tmp_path, "--model", "slow/model", env=env) as process:
        await asyncio.to_thread(process.http.post, "/v1/agents?wait=30", json={"url": agent.url})
        await eventually(lambda: '"megabytes"' in process.log, timeout=90)
        page = process.http.get("/v1/search?q=weather").json()
        assert (page["mode"], page["indexing"], page["total"]) == ("lexical", True, 1)
        await asyncio.to_thread(process.terminate, 20)
        assert "Traceback" not in process.log


@pytest.mark.parametrize("name", [DEFAULT_MODEL, ENGLISH_COMPANION, DEFAULT_ENTAILMENT_MODEL])
def test_a_default_model_is_fetched_at_one_fixed_commit(name, monkeypatch):
    revisions = set()
    monkeypatch.setattr(download, "try_to_load_from_cache", lambda name, file, revision: revisions.add(revision))
    monkeypatch.setattr(download, "hf_hub_download", lambda name, file, revision, **_: revisions.add(revision) or file)

    download.model_folder(name)

    assert [len(revision) for revision in revisions] == [40]


def test_lexical_search_imports_no_heavy_library():
    program = "import sys, registry.operations.search; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"} & set(imported.split())
