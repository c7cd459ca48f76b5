"""Runs the APIs' own Python clients, OpenNMT-py's server and Chromium against onmt-serve."""

import json
import shutil
import sys
import urllib.request
from pathlib import Path

import deep_translator
import deepl
import libretranslatepy
from playwright.sync_api import expect, sync_playwright

from benchmark import runs
from benchmark.serving import servers
from benchmark.serving.servers import Server

TEXT = "Open the <b>new</b> file %s."
MARKUP = 'Open the file <img src=x onerror="document.title=1"> <script>document.title=2</script>'


def require(name: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"error: {name} gave {found!r}, and not {wanted!r}")
    print(f"{name}: ok")


def shape(value: object) -> object:
    """The keys and types of a JSON value. A model's options are its own."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items() if key not in ("opt", "tokenizer")}
    return [shape(each) for each in value] if isinstance(value, list) else type(value).__name__


def fetch(server: Server, route: str, body: object = None) -> object:
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(f"{server.url}translator/{route}", data) as reply:
        return json.load(reply)


def check_libraries(server: Server, wanted: str) -> None:
    translator = deepl.Translator("key", server_url=server.url.rstrip("/"))
    require("deepl", str(translator.translate_text(TEXT, target_lang="DE")), wanted)
    require("deepl's languages", [each.code for each in translator.get_target_languages()], ["DE"])
    libre = libretranslatepy.LibreTranslateAPI(server.url)
    require("libretranslatepy", libre.translate(TEXT, "en", "de"), wanted)
    require("its languages", libre.languages()[0]["targets"], ["de"])
    require("its detection", libre.detect(TEXT)[0]["language"], "en")
    deep = deep_translator.LibreTranslator("en", "de", api_key="key", custom_url=server.url)
    require("deep-translator", deep.translate(TEXT), wanted)


def check_page(server: Server, wanted: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.url)
        expect(page.get_by_label("Into")).to_have_value("de")
        page.keyboard.type(MARKUP)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#result")).to_have_text(wanted)
        expect(page.locator("#alternatives li").first).to_contain_text("<script>")
        name = "<img src=x>.txt"
        upload = {"name": name, "mimeType": "text/plain", "buffer": MARKUP.encode()}
        page.get_by_label("Or a file").set_input_files(upload)
        with page.expect_download() as download:
            page.get_by_role("link", name=name).press("Enter")
        require("the page's file", Path(download.value.path()).read_text(), wanted)
        state = page.title(), page.locator("main img, main script").count()
        require("the page with markup", state, ("Translate", 0))
        page.screenshot(path=servers.FOLDER / "page.png")
        page.set_viewport_size({"width": 360, "height": 740})
        require("its width on a phone", page.evaluate("document.documentElement.scrollWidth"), 360)
        page.screenshot(path=servers.FOLDER / "phone.png", full_page=True)


def check(model: str) -> None:
    with servers.ours("-model", model, "-src_lang", "en", "-tgt_lang", "de") as ours:
        source = servers.FOLDER / "lines"
        source.write_text(f"{TEXT}\n{MARKUP}\n")
        command = [
            runs.PROGRAMS / "onmt-translate",
            "-model",
            model,
            "-protect",
            "-split_sentences",
        ]
        text, markup = runs.run([*command, "-src", source]).stdout.splitlines()
        check_libraries(ours, text)
        check_page(ours, markup)
        with servers.opennmt_py(model) as peer:
            for route, body in (
                ("translate", [{"src": "Open it.", "id": 0}, {"src": "Close it.", "id": 0}]),
                ("models", None),
                ("health", None),
            ):
                found, wanted = (shape(fetch(each, route, body)) for each in (ours, peer))
                require(f"the shape of {route}", found, wanted)
