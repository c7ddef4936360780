// The chosen languages. They are kept in the address, and for the next visit.
import { $ } from "./dom.js";
import { among, howToAdd, nameOf, sources, targetsOf } from "./languages.js";
import { say } from "./messages.js";
import { settings } from "./server.js";
import { recall, remember } from "./storage.js";

const RECENT = 6;

export const choice = { source: "auto", target: "", detected: null };
export const sourceCode = () => (choice.source === "auto" ? choice.detected : choice.source);
export const recent = () => recall("recent", []);

// The last one used, one that the browser's user reads, English, or any.
export function sensibleTarget(source, ...first) {
  const codes = targetsOf(source);
  const own = navigator.languages.filter((code) => source !== "auto" || !among(["en"], code)); // Most text is English.
  const wishes = [...first, ...recent(), ...own, source === "auto" ? settings.language.target.code : "en"];
  return wishes.map((code) => code && among(codes, code)).find(Boolean) ?? codes[0];
}

export function choose(source, target) {
  Object.assign(choice, { source, target, detected: source === choice.source ? choice.detected : null });
  remember("languages", { source, target });
  remember("recent", [...new Set([target, source, ...recent()])].filter((code) => code !== "auto").slice(0, RECENT));
  history.replaceState(null, "", `?${new URLSearchParams({ source, target })}`);
  showChoice();
}

export function showChoice() {
  const { source, target, detected } = choice;
  const name = source !== "auto" ? nameOf(source) : detected ? `${nameOf(detected)} (detected)` : "Detect language";
  Object.assign($("source"), { textContent: name, ariaLabel: `From: ${name}`, value: source, disabled: false });
  Object.assign($("target"), { textContent: nameOf(target), ariaLabel: `To: ${nameOf(target)}`, value: target, disabled: false });
  $("swap").disabled = false;
}

export function restoreChoice() {
  const linked = Object.fromEntries(new URLSearchParams(location.search));
  const wanted = { source: "auto", ...recall("languages", {}), ...linked };
  const source = among(sources(), wanted.source) ?? "auto";
  const target = sensibleTarget(source, wanted.target);
  const lacking = (code, codes) => /^[a-z]{2,3}([-_]\w{2,4})?$/i.test(code ?? "") && !among(codes, code);
  if (lacking(linked.source, sources())) {
    say("choice", `This server cannot translate from ${nameOf(linked.source)}. ${howToAdd(linked.source, target)}`);
  } else if (lacking(linked.target, [source, ...targetsOf(source)])) {
    say("choice", `This server cannot translate into ${nameOf(linked.target)}. ${howToAdd("en", linked.target)}`);
  }
  choose(source, target);
}
