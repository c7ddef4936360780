// The translation: a text area over its marks. Edits go into the sentences that they touch.
import { $, counted, element, fill } from "./dom.js";
import { directionOf } from "./languages.js";

const DOUBTFUL = 0.4; // Fewer than one sentence of news in twenty has a lower confidence.

const area = $("translation");
let sentences = [];
let current = null;

export const events = new EventTarget(); // "edit" and "caret", each with a sentence as its detail.
export const isCurrent = () => !area.readOnly;

const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export function markOf({ isEdited, warnings, confidence }) {
  return isEdited ? "" : warnings?.length ? "warned" : confidence < DOUBTFUL ? "doubted" : "";
}

export function show(shown, language) {
  sentences = shown;
  area.value = sentences.map(({ text }) => text).join("");
  for (const each of [area, $("marks")]) Object.assign(each, { lang: language, dir: directionOf(language) });
  draw();
}

// With a `state`, such as "Out of date", the translation can be neither edited nor copied.
export function setState(state = "") {
  const hasText = Boolean(area.value.trim());
  area.readOnly = Boolean(state) || !hasText;
  area.ariaBusy = String(Boolean(state));
  $("state").textContent = state === "Out of date" && !hasText ? "" : state;
  Object.assign($("copy"), { disabled: area.readOnly, textContent: "Copy" });
  $("review").disabled = area.readOnly;
  select(null);
}

export function replace(sentence, text) {
  const start = startOf(sentence);
  area.setRangeText(text, start, start + sentence.text.length, "end");
  edited(sentence, text);
  draw();
}

function edited(sentence, text) {
  Object.assign(sentence, { first: sentence.first ?? sentence.text, text, isEdited: true });
  $("copy").textContent = "Copy";
  tell("edit", sentence);
}

function startOf(sentence) {
  return sentences.slice(0, sentences.indexOf(sentence)).reduce((sum, { text }) => sum + text.length, 0);
}

// A sentence is preferred to the space beside it.
function sentenceAt(position) {
  let end = 0;
  return sentences.find(({ text, source }, index) => {
    end += text.length;
    return position < end || (position === end && (source || index === sentences.length - 1));
  });
}

function draw() {
  const nodes = [""];
  for (const sentence of sentences) {
    const className = `${markOf(sentence)} ${sentence === current ? "current" : ""}`.trim();
    if (className) nodes.push(element("mark", { className }, sentence.text), "");
    else nodes[nodes.length - 1] += sentence.text;
  }
  fill($("marks"), nodes);
  const count = sentences.filter(markOf).length;
  Object.assign($("review"), { hidden: !count, textContent: `${counted(count, "sentence")} to check` });
}

function select(sentence) {
  if (sentence === current) return;
  current = sentence;
  draw();
  tell("caret", sentence);
}

function followCaret() {
  if (!isCurrent() || document.activeElement !== area) return;
  const sentence = sentenceAt(area.selectionStart);
  select(sentence && (sentence.source || markOf(sentence)) ? sentence : null);
}

function takeEdit() {
  const [before, after] = [sentences.map(({ text }) => text).join(""), area.value];
  let [start, kept] = [0, 0]; // Characters that are the same at the front, and at the back.
  const most = Math.min(before.length, after.length);
  while (kept < Math.min(most, after.length - area.selectionEnd) && before.at(-1 - kept) === after.at(-1 - kept)) kept++;
  while (start < most - kept && before[start] === after[start]) start++;
  const [owner, end] = [sentenceAt(start), before.length - kept];
  let at = 0;
  for (const sentence of sentences) {
    const { text } = sentence;
    const inserted = sentence === owner ? after.slice(start, after.length - kept) : "";
    const changed = text.slice(0, Math.max(start - at, 0)) + inserted + text.slice(Math.max(end - at, 0));
    at += text.length;
    if (changed !== text) edited(sentence, changed);
  }
  draw();
}

function reviewNext() {
  const from = sentences.indexOf(current) + 1;
  const next = sentences.slice(from).find(markOf) ?? sentences.find(markOf);
  area.setSelectionRange(startOf(next), startOf(next));
  area.focus({ preventScroll: true });
  select(next);
  reveal();
}

// The languages above and the alternatives below must not cover the current sentence.
function reveal() {
  const mark = $("marks").querySelector(".current");
  if (!mark) return;
  mark.style.scrollMargin = `${$("top").offsetHeight}px 0 ${$("foot").offsetHeight + 8}px`;
  mark.scrollIntoView({ block: "nearest" });
}

async function copy() {
  try {
    await navigator.clipboard.writeText(area.value);
  } catch { // Over plain HTTP, browsers have only the older way.
    area.select();
    if (!document.execCommand("copy")) return;
  }
  $("copy").textContent = "Copied";
}

area.oninput = takeEdit;
area.onkeyup = area.onclick = followCaret;
area.oncopy = area.ondragstart = () => isCurrent();
$("text").onfocus = () => select(null);
new ResizeObserver(reveal).observe($("foot"));
$("review").onclick = reviewNext;
$("copy").onclick = copy;
