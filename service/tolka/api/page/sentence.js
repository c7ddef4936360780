// The sentence at the caret: its source, what is doubtful in it, and its alternatives.
import { $, button, element } from "./dom.js";
import { events, markOf, replace } from "./editor.js";
import { post } from "./server.js";

const ALTERNATIVES = 3; // They widen the search, so they are asked for one sentence at a time.
const LONGEST = 1000; // Characters.

let request;

function doubts(sentence) {
  if (markOf(sentence) === "doubted") return ["The model is unsure of this sentence. Compare it with the original."];
  return markOf(sentence) ? sentence.warnings.map((text) => `${text[0].toUpperCase()}${text.slice(1)}.`) : [];
}

function list(sentence, language) {
  const take = (text) => () => {
    replace(sentence, text);
    list(sentence, language);
    $("translation").focus({ preventScroll: true });
  };
  const others = [...new Set([sentence.first, ...(sentence.alternatives ?? [])])].filter((text) => text && text !== sentence.text);
  const rows = others.slice(0, ALTERNATIVES).map((text) => element("li", {}, button(text, take(text), { dir: "auto", lang: language })));
  const note = sentence.alternatives ? "No alternatives." : "Looking for alternatives…";
  $("alternatives").replaceChildren(...(rows.length ? rows : [element("li", {}, element("small", {}, note))]));
  $("doubts").replaceChildren(...doubts(sentence).map((text) => element("li", { className: "warning" }, text)));
}

// `fieldsNow` gives the fields of the request that the translation came from.
export function setUpSentence(fieldsNow) {
  events.addEventListener("caret", async ({ detail: sentence }) => {
    request?.abort();
    $("sentence").hidden = !sentence;
    if (!sentence) return;
    const fields = fieldsNow();
    const { signal } = (request = new AbortController());
    if (!sentence.source || sentence.source.length > LONGEST) sentence.alternatives = [];
    $("sentence-source").textContent = sentence.source;
    list(sentence, fields.target);
    if (sentence.alternatives) return;
    const asked = { ...fields, q: sentence.source, alternatives: ALTERNATIVES };
    const reply = await post("translate", asked, signal).catch(() => null);
    if (signal.aborted) return;
    sentence.alternatives = reply ? [...(reply.warnings ? [] : [reply.translatedText]), ...reply.alternatives] : [];
    list(sentence, fields.target);
  });
}
