// What is known of the server's languages.
import { settings } from "./server.js";

const baseOf = (code) => code.toLowerCase().split(/[-_]/)[0];
const entryOf = (code) => settings.languages.find((each) => each.code === code);

function displayName(code, language) {
  try {
    return new Intl.DisplayNames([language], { type: "language", fallback: "none" }).of(code);
  } catch {
    return undefined;
  }
}

export const nameOf = (code) => entryOf(code)?.name ?? displayName(code, "en") ?? code;
export const ownNameOf = (code) => displayName(code, code) ?? nameOf(code);
export const directionOf = (code) => (settings.rightToLeft.includes(code) ? "rtl" : "ltr");
export const sources = () => settings.languages.filter(({ targets }) => targets.length).map(({ code }) => code);

export function targetsOf(source) {
  return source === "auto" ? [...new Set(settings.languages.flatMap(({ targets }) => targets))] : (entryOf(source)?.targets ?? []);
}

// The one of `codes` that a browser's or a link's code means: de for de-AT.
export function among(codes, wanted) {
  const exact = codes.find((code) => code.toLowerCase() === wanted.toLowerCase().replace("_", "-"));
  return exact ?? codes.find((code) => code === baseOf(wanted));
}

const legs = (source, target) => [[source, "en"], ["en", target]].filter(([from, to]) => from !== to);

export function howToAdd(source, target) {
  const missing = legs(source, target).filter(([from, to]) => !targetsOf(from).includes(to));
  return `To add it, whoever runs the server can use \`tolka pull ${missing.map((pair) => pair.join("-")).join(" ")}\``;
}

// The models that the server must install before it can translate this pair.
export function toInstall(source, target) {
  return settings.notInstalled.filter((model) => legs(source, target).some(([from, to]) => model.source === from && model.target === to));
}
