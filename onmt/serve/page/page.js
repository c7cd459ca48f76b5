// The page is a client of LibreTranslate's routes. Text only ever goes into textContent.
"use strict";

const element = (id) => document.getElementById(id);
let languages = [];
let pending = new AbortController();
let typingTimer;

// A new request ends the one before it, which stops its work on the server.
async function ask(path, body, show) {
  pending.abort();
  const { signal } = (pending = new AbortController());
  body.set("source", element("source").value || "auto");
  // A model without languages takes any.
  body.set("target", element("target").value || "und");
  body.set("api_key", element("key").value);
  element("status").textContent = "Translating…";
  try {
    const response = await fetch(path, { method: "POST", body, signal });
    const reply = await response.json();
    if (response.status === 403) element("key-label").hidden = false;
    if (!response.ok) throw new Error(reply.error);
    await show(reply);
    element("status").textContent = "";
  } catch (error) {
    if (!signal.aborted) element("status").textContent = `Not translated: ${error.message}.`;
  }
}

function showText({ translatedText, alternatives = [] }) {
  element("result").textContent = translatedText;
  element("others").hidden = alternatives.length === 0;
  element("alternatives").replaceChildren(
    ...alternatives.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
}

function translateText() {
  clearTimeout(typingTimer);
  const q = element("text").value;
  ask("translate", new URLSearchParams({ q, alternatives: q.length < 300 ? 3 : 0 }), showText);
}

function translateFile(file) {
  const body = new FormData();
  body.set("file", file);
  const link = element("download");
  link.hidden = true;
  ask("translate_file", body, async ({ translatedFileUrl }) => {
    // The server gives a file out once, and a proxy may have changed the start of its address.
    const response = await fetch(`download_file/${translatedFileUrl.split("/").pop()}`);
    if (!response.ok) throw new Error((await response.json()).error);
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(await response.blob());
    link.download = file.name;
    link.textContent = `Save the translation of ${file.name}`;
    link.hidden = false;
    link.focus();
  });
}

function fill(id, list) {
  const chosen = element(id).value;
  element(id).replaceChildren(...list.map(({ name, code }) => new Option(name, code, false, code === chosen)));
}

function fillTargets() {
  const targets = languages.find(({ code }) => code === element("source").value)?.targets ?? [];
  fill("target", languages.filter(({ code }) => targets.includes(code)));
}

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  translateText();
});
element("text").addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(translateText, 400);
});
element("source").addEventListener("change", fillTargets);
element("languages").addEventListener("change", translateText);
element("file").addEventListener("change", ({ target }) => target.files[0] && translateFile(target.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length === 0) return;
  event.preventDefault();
  translateFile(event.dataTransfer.files[0]);
});

fetch("languages")
  .then((response) => response.json())
  .then((list) => {
    languages = list;
    element("languages").hidden = list.length === 0;
    fill("source", list.filter(({ targets }) => targets.length > 0));
    fillTargets();
  });
