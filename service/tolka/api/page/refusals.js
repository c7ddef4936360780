// Refusals in plain words, with what to do.
import { key } from "./key.js";
import { howToAdd, nameOf } from "./languages.js";
import { Refusal, settings } from "./server.js";

const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumSignificantDigits: 2 })} MB`;

export const noModel = (what, source, target) =>
  `This server cannot translate ${what} from ${nameOf(source)} into ${nameOf(target)}. ${howToAdd(source, target)}`;

export function tooLarge(what, size) {
  if (what === "text") return "This text is too long for the server. Send it in parts, or as a file.";
  const limit = size > settings.maxFileBytes ? `, and the server takes ${megabytes(settings.maxFileBytes)}` : "";
  return `This file is too large: it has ${megabytes(size)}${limit}. Split it, or save it without its pictures.`;
}

// `what` is "text" or "file".
export function explained(error, what, { source, target, name, size }) {
  if (!(error instanceof Refusal)) throw error;
  const { code, status, message } = error;
  if (code === "key" && key()) return "The server does not know this API key. Check it, and enter it again.";
  if (code === "key") return "This server needs an API key. Ask whoever runs it for one, and enter it.";
  if (code === "encoding") return "The letters of this file cannot be read. Choose the encoding that it was saved in.";
  if (code === "not_installed" && source !== "auto") return noModel(`this ${what}`, source, target);
  if (code === "rate_limit") return `This ${what} is more than this server's limit allows at once. Send it in parts.`;
  if (status === 413) return tooLarge(what, size);
  if (status >= 500 || !message) return `The server could not translate this ${what}. Try again, or tell whoever runs it. ${message}`;
  return message.replace(`${name}: `, "").replace(/^\p{Ll}(?=\p{Ll}* )/u, (letter) => letter.toUpperCase()).replace(/(?<!\.)$/, ".");
}
