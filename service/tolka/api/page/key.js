// The API key, whose field shows only while one is wanted.
import { $ } from "./dom.js";
import { recall, remember } from "./storage.js";

let current = recall("key", "") || recall("key", "", "sessionStorage");

export const key = () => current;

export function askForKey(wanted) {
  $("key-field").hidden = !wanted;
}

export function setUpKey(onChange) {
  $("key").value = current;
  $("remember").checked = Boolean(recall("key", ""));
  $("key-field").onchange = $("key-field").onsubmit = (event) => {
    event.preventDefault();
    current = $("key").value.replace(/[\s\p{Cf}]/gu, "");
    remember("key", current, "sessionStorage");
    remember("key", $("remember").checked ? current : "");
    if (event.type === "submit") {
      $("text").focus({ preventScroll: true });
      askForKey(false);
      onChange();
    }
  };
}
