// From the typed text to its translation.
import { choice, choose, sensibleTarget, showChoice, sourceCode } from "./choice.js";
import { $ } from "./dom.js";
import { events, isCurrent, setState, show } from "./editor.js";
import { glossaryFor } from "./glossary.js";
import { watchInstalling } from "./installing.js";
import { howToAdd, nameOf, targetsOf } from "./languages.js";
import { say } from "./messages.js";
import { noteCorrection, paragraphsOf, translated } from "./paragraphs.js";
import { explained, noModel } from "./refusals.js";
import { setUpSentence } from "./sentence.js";
import { Refusal, post, readSettings, settings } from "./server.js";

const SAMPLE = 2000; // Characters that tell a text's language.

let paragraphs = [];
let fields = {};
let sampled, swapped, typing, request;

// What is shown no longer fits the text or the languages.
function outdate() {
  clearTimeout(typing);
  request?.abort(); // The server then drops its work.
  $("text-size").textContent = $("text").value;
  setState("Out of date");
}

// Unless the user has `chosenTarget` just now, a text that is already in that language gets another.
export async function translate(chosenTarget = false) {
  outdate();
  const { signal } = (request = new AbortController());
  const text = $("text").value;
  try {
    await detect(text, signal);
    if (text.trim()) await settleTarget(chosenTarget, signal);
    say("text");
    fields = { source: choice.source, main_source: choice.detected, target: choice.target, glossary: glossaryFor(choice.target) };
    paragraphs = paragraphsOf(text, fields, paragraphs);
    if (paragraphs.some(({ sentences }) => !sentences)) watchInstalling(sourceCode(), choice.target);
    for await (const _ of translated(paragraphs, fields, signal)) display();
    display();
  } catch (error) {
    if (!signal.aborted) say("text", explained(error, "text", { source: sourceCode(), target: choice.target }));
  }
}

async function detect(text, signal) {
  const q = choice.source === "auto" ? text.trim().slice(0, SAMPLE).toWellFormed() : "";
  if (q === sampled && choice.detected) return;
  const [best] = q ? await post("detect", { q, target: choice.target }, signal) : [];
  [choice.detected, sampled] = [best?.language ?? null, q];
  showChoice();
}

async function settleTarget(chosenTarget, signal) {
  const source = sourceCode();
  if (!targetsOf(source).includes(choice.target)) await readSettings(signal); // It may have been installed since.
  if (targetsOf(source).includes(choice.target)) return;
  const other = sensibleTarget(source);
  if (source !== choice.target) throw new Refusal(noModel("this text", source, choice.target));
  if (other && !chosenTarget) return choose(choice.source, other);
  const advice = other ? "Choose another language to translate into." : `This server cannot translate from it. ${howToAdd(source, "en")}`;
  throw new Refusal(`This text is already in ${nameOf(source)}. ${advice}`);
}

function display() {
  const texts = paragraphs.filter(({ text }) => text.trim());
  const done = texts.filter(({ sentences }) => sentences).length;
  show(paragraphs.flatMap(({ sentences }) => sentences ?? [{ text: "…" }]), fields.target);
  setState(done < texts.length ? `Translating… ${Math.floor((100 * done) / texts.length)}%` : "");
}

// The typed text gives way only to its own finished translation, and swapping back restores it.
export function swap() {
  const [source, target] = [choice.target, sourceCode() ?? sensibleTarget(choice.target) ?? "en"];
  if (!targetsOf(source).includes(target)) return say("choice", noModel("back", source, target));
  const typed = $("text").value;
  if (swapped?.translation === typed) {
    [$("text").value, swapped] = [swapped.typed, null];
  } else if (isCurrent()) {
    swapped = { typed, translation: $("translation").value };
    $("text").value = swapped.translation;
  }
  choose(source, target);
  translate();
}

export function setUpText() {
  $("text").oninput = () => {
    outdate();
    say("choice");
    typing = setTimeout(translate, settings.frontendTimeout);
  };
  events.addEventListener("edit", ({ detail }) => noteCorrection(fields, detail));
  setUpSentence(() => fields);
}
