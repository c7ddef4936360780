// Text from the user or the server only ever goes into textContent.
const $ = (id) => document.getElementById(id);
const SHORT = 200; // Characters. Only so short a text is given alternatives, which widen the beam.

let languages = [];
let detected = null;
let typing, request, upload;

async function call(path, options) {
  const reply = await fetch(path, options);
  const body = await reply.json().catch(() => ({ error: `The server answered with status ${reply.status}` }));
  if (body.error) throw new Error(body.error);
  return body;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(messages = []) {
  $("messages").replaceChildren(...messages.map((message) => element("li", {}, message)));
}

function report(error) {
  say([error instanceof TypeError ? "The server cannot be reached." : error.message]);
}

const language = (code) => languages.find((each) => each.code === code);
const sourceCode = () => ($("source").value === "auto" ? detected : $("source").value);

function offer(select, choices, wanted) {
  select.replaceChildren(...choices.map(({ code, name }) => new Option(name, code)));
  if (choices.some(({ code }) => code === wanted)) select.value = wanted;
}

function offerTargets(wanted = $("target").value) {
  const sources = $("source").value === "auto" ? languages : [language($("source").value)];
  const codes = new Set(sources.flatMap(({ targets }) => targets));
  offer($("target"), languages.filter(({ code }) => codes.has(code)), wanted);
}

function show(text = "", alternatives = []) {
  $("translation").textContent = text;
  $("translation").lang = $("alternatives").lang = $("target").value;
  $("translation").ariaBusy = "false";
  $("copy").disabled = !text;
  $("copy").textContent = "Copy";
  $("others").hidden = !alternatives.length;
  const choice = (other, index) => () => {
    show(other, alternatives.with(index, text));
    $("alternatives").children[index].firstChild.focus();
  };
  $("alternatives").replaceChildren(
    ...alternatives.map((other, index) => element("li", {}, element("button", { dir: "auto", onclick: choice(other, index) }, other))),
  );
  $("source").options[0].text = detected ? `${language(detected)?.name ?? detected} (detected)` : "Detect language";
  $("swap").disabled = !language($("target").value)?.targets.includes(sourceCode());
}

const fields = () => ({ source: $("source").value, target: $("target").value, api_key: $("key").value });

async function translate() {
  clearTimeout(typing);
  request?.abort(); // The server then drops its work.
  const { signal } = (request = new AbortController());
  const q = $("text").value;
  let reply = {};
  try {
    if (q.trim()) {
      $("translation").ariaBusy = "true";
      const body = JSON.stringify({ q, alternatives: q.length <= SHORT ? 3 : 0, ...fields() });
      reply = await call("translate", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
    }
    if (!signal.aborted) say(reply.warnings);
  } catch (error) {
    if (!signal.aborted) report(error);
  }
  if (signal.aborted) return;
  detected = reply.detectedLanguage?.language;
  show(reply.translatedText, reply.alternatives);
}

async function translateFile(file) {
  upload?.abort();
  const { signal } = (upload = new AbortController());
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields(), file })) body.append(name, value);
  $("download").hidden = true;
  $("file-status").textContent = `Translating ${file.name}…`;
  try {
    const reply = await call("translate_file", { method: "POST", body, signal });
    const href = `download_file/${reply.translatedFileUrl.split("/").pop()}`; // Right behind any proxy.
    Object.assign($("download"), { href, textContent: `Download ${file.name}`, hidden: false }).focus();
    say(reply.warnings);
  } catch (error) {
    if (!signal.aborted) report(error);
  }
  if (!signal.aborted) $("file-status").textContent = "";
}

async function copy() {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText($("translation").textContent);
  } else { // Over plain HTTP, browsers have only the older way.
    getSelection().selectAllChildren($("translation"));
    document.execCommand("copy");
  }
  $("copy").textContent = "Copied";
}

function swap() {
  const target = sourceCode();
  $("source").value = $("target").value;
  $("text").value = $("translation").textContent;
  offerTargets(target);
  translate();
}

async function start() {
  const [settings, known] = await Promise.all([call("frontend/settings"), call("languages")]);
  languages = known.sort((one, other) => one.name.localeCompare(other.name));
  offer($("source"), [settings.language.source, ...languages.filter(({ targets }) => targets.length)]);
  offerTargets(settings.language.target.code);
  $("key-field").hidden = !settings.keyRequired;
  $("file").accept = settings.supportedFilesFormat.join();

  $("text").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(translate, settings.frontendTimeout);
  };
  $("source").onchange = () => {
    offerTargets();
    translate();
  };
  $("target").onchange = $("key").onchange = translate;
  $("swap").onclick = swap;
  $("copy").onclick = () => copy().catch(report);
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => {
    if ($("file").files.length) translateFile($("file").files[0]);
    $("file").value = "";
  };
  translate();
}

start().catch(report);
