// The list of files, and choosing or dropping one.
import { choice } from "./choice.js";
import { $, button, counted, element } from "./dom.js";
import { nameOf } from "./languages.js";
import { say, worded } from "./messages.js";
import { explained } from "./refusals.js";
import { settings } from "./server.js";
import { translateFile } from "./upload.js";

const ENCODINGS = {
  cp1252: "Western European (Windows-1252)",
  cp1250: "Central European (Windows-1250)",
  cp1251: "Cyrillic (Windows-1251)",
  cp1253: "Greek (Windows-1253)",
  cp1254: "Turkish (Windows-1254)",
  cp1255: "Hebrew (Windows-1255)",
  cp1256: "Arabic (Windows-1256)",
  cp1257: "Baltic (Windows-1257)",
  cp874: "Thai (Windows-874)",
  cp932: "Japanese (Shift JIS)",
  cp949: "Korean (EUC-KR)",
  gb18030: "Simplified Chinese (GB 18030)",
  big5: "Traditional Chinese (Big5)",
  "utf-16-le": "Unicode (UTF-16)",
};

class Row {
  constructor(file) {
    this.file = file;
    this.name = element("bdi", { className: "name" }, file.name);
    this.bar = element("div", { className: "bar" });
    this.notes = element("div", { role: "status" });
    this.close = button("", () => this.remove());
    this.item = element("li", {}, this.bar, this.notes);
    this.bar.append(this.close);
    $("files").append(this.item);
  }

  // Its last button stays, and the focus moves only if it was on something that goes.
  show(closing, controls, notes = []) {
    const hadFocus = this.item.contains(document.activeElement);
    while (this.bar.firstChild !== this.close) this.bar.firstChild.remove();
    this.bar.prepend(...controls);
    this.notes.replaceChildren(...notes);
    Object.assign(this.close, { textContent: closing, ariaLabel: `${closing} ${this.file.name}` });
    if (hadFocus && !this.item.contains(document.activeElement)) this.close.focus();
    say(this);
  }

  remove() {
    this.request.abort();
    URL.revokeObjectURL(this.url);
    if (this.item.contains(document.activeElement)) $("choose").focus();
    this.item.remove();
    say(this);
  }

  async start(encoding) {
    const { signal } = (this.request = new AbortController());
    const fields = { source: choice.source, target: choice.target, encoding };
    const [bar, words] = [element("progress", { ariaLabel: `Translating ${this.file.name}` }), element("small", {}, "Sending…")];
    this.show("Cancel", [this.name, bar, words]);
    try {
      const job = await translateFile(this.file, fields, signal, ({ status, progress }) => {
        if (status === "translating") bar.value = progress;
        words.textContent = status === "queued" ? "Waiting…" : `${Math.floor(100 * progress)}% into ${nameOf(fields.target)}`;
      });
      this.finish(job, fields);
    } catch (error) {
      if (signal.aborted) return;
      const source = error.message.match(/^The language pair '([\w-]+)'/)?.[1] ?? fields.source;
      this.fail(explained(error, "file", { ...fields, source, name: this.file.name, size: this.file.size }), error.code === "encoding", encoding);
    }
  }

  finish({ blob, name, warnings, unchanged, detected_language }, fields) {
    const language = nameOf(fields.target);
    if (unchanged) {
      const cause = detected_language === fields.target ? `It is already in ${language}. Choose another language to translate into` : "It has no text that needs translating";
      return this.fail(`Nothing was translated. ${cause}.`, false, fields.encoding);
    }
    this.url = URL.createObjectURL(blob);
    const link = element("a", { className: "name", href: this.url, download: name }, "Download ", element("bdi", {}, name), ` (${language})`);
    const list = element("ul", {}, ...warnings.map((text) => element("li", {}, text)));
    const summary = element("summary", { className: "warning" }, `${counted(warnings.length, "place")} to check`);
    this.show("Remove", [link], warnings.length ? [element("details", {}, summary, list)] : [element("small", {}, "Translated.")]);
  }

  fail(text, needsEncoding, encoding) {
    const options = Object.entries(ENCODINGS).map(([value, name]) => new Option(name, value, false, value === encoding));
    const select = element("select", { ariaLabel: "Encoding" }, ...options);
    const again = button("Try again", () => this.start(needsEncoding ? select.value : encoding));
    this.show("Remove", [this.name, ...(needsEncoding ? [select] : []), again], [element("p", { className: "warning" }, ...worded(text))]);
    const { top, bottom } = this.notes.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) say(this, `“${this.file.name}”, at the top of the page: ${text}`);
  }
}

function add(files) {
  for (const file of files) {
    const row = new Row(file);
    row.start();
    row.item.scrollIntoView({ block: "nearest" });
  }
}

export function setUpFiles() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  $("choose").onclick = () => Object.assign($("file"), { accept: settings.supportedFilesFormat.join() }).click();
  $("file").onchange = () => {
    add($("file").files);
    $("file").value = "";
  };
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") add(event.dataTransfer.files);
  };
}
