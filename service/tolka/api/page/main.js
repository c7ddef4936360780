// Connects the page's parts.
import { choice, choose, restoreChoice, sensibleTarget, sourceCode } from "./choice.js";
import { $ } from "./dom.js";
import { setUpFiles } from "./files.js";
import { setUpGlossary } from "./glossary.js";
import { setUpKey } from "./key.js";
import { sources, targetsOf } from "./languages.js";
import { say } from "./messages.js";
import { pick } from "./picker.js";
import { readSettings } from "./server.js";
import { setUpText, swap, translate } from "./text.js";

function pickSource(source) {
  say("choice");
  choose(source, sensibleTarget(source, choice.target, sourceCode()));
  translate();
}

function pickTarget(target) {
  say("choice");
  choose(choice.source, target);
  translate(true);
}

try {
  await readSettings();
} catch (error) {
  say("server", `The page cannot start. Reload it, or tell whoever runs the server. ${error.message}`);
  throw error;
}
restoreChoice();
setUpKey(translate);
setUpGlossary(translate);
setUpFiles();
setUpText();
$("source").onclick = () => pick("source", () => ["auto", ...sources()], choice.source, pickSource);
$("target").onclick = () => pick("target", () => targetsOf(choice.source), choice.target, pickTarget);
$("swap").onclick = swap;
translate();
