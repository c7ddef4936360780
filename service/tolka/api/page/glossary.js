// The user's own terms, for each target language.
import { choice } from "./choice.js";
import { $, button, element } from "./dom.js";
import { nameOf } from "./languages.js";
import { recall, remember } from "./storage.js";

const MAX_BYTES = 15_000; // So that it can go along with a file.

const entries = (target) => recall(`glossary.${target}`, []);
const cleaned = (text) => text.replace(/[\p{Cc}\s]+/gu, " ").trim();

export const glossaryFor = (target) => Object.fromEntries(entries(target));

export function setUpGlossary(onChange) {
  const others = (term) => entries(choice.target).filter(([own]) => own !== term);

  function save(changed) {
    remember(`glossary.${choice.target}`, changed);
    list();
    $("term").focus();
    onChange();
  }

  function row([term, rendering]) {
    const text = element("span", {}, element("bdi", {}, term), " → ", element("bdi", {}, rendering));
    return element("li", { className: "bar" }, text, button("Remove", () => save(others(term)), { ariaLabel: `Remove ${term}` }));
  }

  function list() {
    $("glossary-title").textContent = `Glossary for ${nameOf(choice.target)}`;
    $("terms").replaceChildren(...entries(choice.target).map(row));
  }

  $("open-glossary").onclick = () => {
    list();
    $("glossary").showModal();
  };
  $("new-term").oninput = () => $("term").setCustomValidity("");
  $("new-term").onsubmit = (event) => {
    event.preventDefault();
    const term = cleaned($("term").value);
    const changed = [[term, cleaned($("rendering").value) || term], ...others(term)];
    const isFull = new Blob([JSON.stringify(changed)]).size > MAX_BYTES;
    $("term").setCustomValidity(isFull ? "The glossary is full. Remove a term first." : "");
    if (!$("new-term").reportValidity()) return;
    $("new-term").reset();
    save(changed);
  };
}
