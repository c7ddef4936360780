// The dialog in which a language is chosen.
import { recent } from "./choice.js";
import { $, element } from "./dom.js";
import { nameOf, ownNameOf } from "./languages.js";
import { worded } from "./messages.js";
import { changes, settings } from "./server.js";

const FEW = 8; // With more languages than this, the recent ones come first.

let asked = { codes: () => [] };
let active = 0;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const label = (code) => (code === "auto" ? "Detect language" : nameOf(code));

// `side` is "source" or "target".
export function pick(side, codes, current, onPick) {
  asked = { side, codes, current, onPick };
  $("search").value = "";
  list();
  $("picker").showModal();
}

function matching() {
  const query = folded($("search").value.trim());
  const codes = asked.codes();
  const names = (code) => [label(code), ownNameOf(code)].map(folded);
  const first = ["auto", ...(codes.length > FEW ? recent() : [])];
  const rank = (code) => {
    if (!query) return first.includes(code) ? first.indexOf(code) : first.length;
    return code.toLowerCase() === query ? 0 : names(code).some((name) => name.startsWith(query)) ? 1 : 2;
  };
  const found = codes.filter((code) => code.toLowerCase() === query || names(code).some((name) => name.includes(query)));
  return found.sort((one, other) => rank(one) - rank(other) || label(one).localeCompare(label(other)));
}

function option(code, index) {
  const model = code !== "en" && settings.notInstalled.find((each) => each[asked.side] === code);
  const own = code !== "auto" && ownNameOf(code) !== label(code) ? [element("bdi", { lang: code }, ownNameOf(code))] : [];
  const state = model ? [own.length ? " · " : "", model.installing ? "installing…" : "↓"] : [];
  const onclick = () => {
    $("picker").close();
    asked.onPick(code);
  };
  const properties = { id: `choice-${index}`, role: "option", ariaCurrent: String(code === asked.current), onclick };
  return element("li", properties, label(code), element("small", {}, ...own, ...state));
}

function list() {
  const codes = matching();
  const none = "This server has no such language. Whoever runs it can add one with `tolka pull` and its code.";
  $("choices").replaceChildren(...codes.map(option));
  const note = $("choices").textContent.includes("↓") ? "↓ is installed when it is first used, which takes a moment." : "";
  $("picker-note").replaceChildren(...worded(codes.length ? note : none));
  activate($("search").value ? 0 : Math.max(codes.indexOf(asked.current), 0));
}

function activate(index) {
  const options = [...$("choices").children];
  active = (index + options.length) % options.length;
  options.forEach((each, at) => (each.ariaSelected = String(at === active)));
  $("search").setAttribute("aria-activedescendant", options[active]?.id ?? "");
  options[active]?.scrollIntoView({ block: "nearest" });
}

$("search").oninput = list;
$("search").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (step) activate(active + step);
  else $("choices").children[active]?.click();
};
$("picker").onclick = ({ target }) => target === $("picker") && $("picker").close();
changes.addEventListener("settings", () => $("picker").open && list());
