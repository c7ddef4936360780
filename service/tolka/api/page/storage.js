// What the page remembers. A browser may forbid that, and then it is forgotten on leaving.
const memory = new Map();

export function recall(name, usual, place = "localStorage") {
  try {
    return JSON.parse(window[place].getItem(`tolka.${name}`)) ?? usual;
  } catch {
    return memory.get(name) ?? usual;
  }
}

export function remember(name, value, place = "localStorage") {
  try {
    window[place].setItem(`tolka.${name}`, JSON.stringify(value));
  } catch {
    memory.set(name, value);
  }
}
