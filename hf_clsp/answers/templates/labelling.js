"use strict";
// Users' text enters the page through `textContent` alone, so it is never read as markup.
const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("content").textContent);
const { rows, classes } = sheet;
const search = byId("search");
const STORAGE_KEY = `hf_clsp:${sheet.key}`;
const MOST_RESULTS = 200;
const MOST_UNDOS = 1000;
const DOUBLE_CLICK = { milliseconds: 350, pixels: 20 };

// Only letters, digits and signs count, so that "topup" and "top up" find `top_up`, and "-1" does not find `1`.
const simplified = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replaceAll("\u2212", "-")
    .replace(/(?<=[\p{L}\p{N}])-|[\s_]/gu, "");
const searchable = classes.map(simplified);
// A few classes keep their order, which may be a scale and which their keys follow.
const byName = new Intl.Collator("en", { numeric: true }).compare;
const allClasses = [...classes.keys()].sort((first, second) =>
  classes.length > 10 ? byName(classes[first], classes[second]) : 0,
);
const count = (number) => number.toLocaleString("en");

// `place` is the line being shown; one past the last line is the closing screen.
let state = stored() ?? fresh();
let shownClasses = [];
let marked = 0;
let lastClick = null;

function fresh() {
  const answers = rows.map((row) => row.label);
  return { answers, place: nextBlank(answers, 0), history: [] };
}

function stored() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

function store() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    byId("no-storage").hidden = false;
  }
}

function nextBlank(answers, from) {
  const place = answers.indexOf(null, from);
  return place < 0 ? answers.length : place;
}

function goTo(place) {
  state.place = Math.max(0, Math.min(place, rows.length));
  search.value = "";
  // Keys must reach the page, not the search box or the button that was last clicked.
  document.activeElement?.blur();
  store();
  show();
  // On a phone the classes are under the row, so the person has scrolled down to answer.
  if (byId("steps").getBoundingClientRect().top < 0) byId("steps").scrollIntoView();
}

function changedRows() {
  return state.answers.filter((label, place) => label !== rows[place].label).length;
}

function showRestored() {
  const changed = changedRows();
  const kept = changed ? `${count(changed)} ${changed === 1 ? "answer" : "answers"}` : "place";
  byId("restored").textContent = `This browser kept your ${kept} from an earlier visit. Go on, or press “Start again”.`;
  byId("restored").hidden = !changed && state.place === fresh().place;
}

function startAgain() {
  const question = `Delete the answers that you gave on this page (${count(changedRows())})? Files that you saved stay.`;
  if (changedRows() && !confirm(question)) return;
  state = fresh();
  goTo(state.place);
}

// The second click would land on the next row, unseen. A touch screen does not count its taps in `detail`.
function dropSecondClick(event) {
  if (!event.detail || !event.target.closest("button:not(#back)")) return;
  const isRepeat =
    lastClick &&
    event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK.milliseconds &&
    Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < DOUBLE_CLICK.pixels;
  if (event.detail === 2 || isRepeat) event.stopPropagation();
  else lastClick = event;
}

function remember() {
  state.history = [...state.history.slice(1 - MOST_UNDOS), [state.place, state.answers[state.place]]];
}

function answer(label) {
  const { place, answers } = state;
  if (place === rows.length) return;
  remember();
  answers[place] = label;
  goTo(label === null ? place : nextBlank(answers, place + 1));
}

function skip() {
  const { place, answers } = state;
  if (place === rows.length) return;
  remember();
  goTo(answers[place] === null ? nextBlank(answers, place + 1) : place + 1);
}

function undo() {
  if (!state.history.length) return;
  const [place, label] = state.history.pop();
  state.answers[place] = label;
  goTo(place);
}

function save() {
  const quoted = (cell) => `"${String(cell).replaceAll('"', '""')}"`;
  const lines = rows.map((row, place) => [row.row, sheet.cells[state.answers[place]] ?? "", row.code]);
  const text = [sheet.header, ...lines].map((cells) => cells.map(quoted).join(",")).join("\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text, "\r\n"], { type: "text/csv" }));
  link.download = sheet.file;
  link.click();
  document.activeElement?.blur();
  byId("last").textContent = `Saved ${sheet.file} in your downloads.`;
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text, dir: "auto" });
}

function show() {
  const { place, answers, history } = state;
  const blank = answers.filter((label) => label === null).length;
  const row = rows[place];
  byId("count").textContent = `${count(rows.length - blank)} of ${count(rows.length)} answered`;
  Object.assign(byId("progress"), { max: rows.length, value: rows.length - blank });
  byId("work").hidden = !row;
  byId("done").hidden = Boolean(row);
  byId("verdict").textContent = blank ? `This is the end. Skipped rows: ${count(blank)}.` : "Every row has an answer.";
  byId("revisit").hidden = !blank;
  byId("restored").hidden = true;
  byId("again").disabled = !history.length && !changedRows();
  byId("back").disabled = place === 0;
  byId("skip").disabled = !row;
  byId("skip-word").textContent = answers[place] === null ? "Skip" : "Next";
  byId("undo").disabled = !history.length;
  byId("clear").disabled = !row || answers[place] === null;
  const [last] = history.at(-1) ?? [];
  byId("last").textContent = last === undefined ? "" : `Last: row ${rows[last].row}, ${classes[answers[last]] ?? "no answer"}`;
  if (row) showRow(row);
}

function showRow(row) {
  byId("place").textContent = `${count(state.place + 1)} of ${count(rows.length)} (row ${row.row})`;
  byId("picture").hidden = !row.picture;
  if (row.picture) byId("picture").src = `data:image/jpeg;base64,${row.picture}`;
  byId("unreadable").hidden = !row.unreadable;
  const named = row.texts.length > 1;
  byId("texts").replaceChildren(
    ...row.texts.flatMap(([name, text]) => [...(named ? [element("small", name)] : []), element("p", text)]),
  );
  byId("fields").replaceChildren(...row.fields.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  byId("nothing").hidden = Boolean(row.picture || row.unreadable || row.texts.length || row.fields.length);
  requestAnimationFrame(() => (byId("shown").scrollTop = byId("choices").scrollTop = 0));
  marked = 0;
  showChoices();
}

function matches(typed) {
  const query = simplified(typed);
  const words = typed.split(/[\s_]+/).map(simplified);
  const rank = (label) =>
    classes[label] === typed ? 0 : searchable[label] === query ? 1 : searchable[label].startsWith(query) ? 2 : 3;
  const found = [...classes.keys()].filter((label) => words.every((word) => searchable[label].includes(word)));
  return found.sort((first, second) => rank(first) - rank(second));
}

function showChoices() {
  const row = rows[state.place];
  const given = state.answers[state.place];
  const isSearch = search.value.trim() !== "";
  const found = isSearch ? matches(search.value) : (row.buttons ?? allClasses);
  shownClasses = found.slice(0, MOST_RESULTS);
  if (!isSearch && given !== null && !shownClasses.includes(given)) shownClasses.push(given);
  marked = Math.max(0, Math.min(marked, shownClasses.length - 1));
  const buttons = shownClasses.map((label, place) => {
    const button = document.createElement("button");
    const key = isSearch ? (place === marked ? "Enter" : "") : sheet.keys[place];
    const notes = [label === row.suggestion && "suggested", row.candidates?.includes(label) && sheet.proposed];
    if (key) button.append(element("kbd", key));
    const name = element("span", "");
    name.append(...classes[label].split(/(?<=_)/).flatMap((part) => [part, document.createElement("wbr")]));
    button.append(name, element("small", notes.filter(Boolean).join(", ")));
    button.setAttribute("aria-pressed", label === given);
    button.classList.toggle("active", isSearch && place === marked);
    button.addEventListener("click", () => answer(label));
    return button;
  });
  byId("choices").replaceChildren(...buttons);
  if (isSearch) buttons[marked]?.scrollIntoView({ block: "nearest" });
  byId("hint").textContent = isSearch ? searchHint(found.length) : rowHint(row);
}

function searchHint(found) {
  if (found > MOST_RESULTS) return `${count(found - MOST_RESULTS)} more classes match. Type more letters.`;
  return found ? "" : "No class matches. Press Escape to clear the search.";
}

function rowHint(row) {
  const others = classes.length - shownClasses.length;
  const hints = [row.why && `Why this row: ${row.why}.`, others && `Search to find the other ${count(others)} classes.`];
  return hints.filter(Boolean).join(" ");
}

function onSearchKey(event) {
  if (event.key === "Enter" && search.value.trim() && shownClasses.length) {
    answer(shownClasses[marked]);
  } else if (event.key === "Escape") {
    goTo(state.place);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    marked += event.key === "ArrowDown" ? 1 : -1;
    showChoices();
  } else {
    return;
  }
  event.preventDefault();
}

function onPageKey(event) {
  const actions = {
    ArrowLeft: () => goTo(state.place - 1),
    ArrowRight: skip,
    Backspace: undo,
    Delete: () => answer(null),
    "/": () => search.focus(),
  };
  const isDigit = /^\d$/.test(event.key);
  const chosen = isDigit && !search.value.trim() ? shownClasses[sheet.keys.indexOf(event.key)] : undefined;
  if (event.key in actions || chosen !== undefined) {
    event.preventDefault();
    // A key that is held down must not answer rows unseen.
    if (event.repeat && !event.key.startsWith("Arrow")) return;
    if (event.key in actions) actions[event.key]();
    else answer(chosen);
  } else if (isDigit ? !sheet.keys.length : event.key.length === 1 && event.key !== " ") {
    search.focus();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    const action = !event.altKey && { s: save, z: event.target === search ? null : undo }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  } else if (event.target === search) {
    onSearchKey(event);
  } else {
    onPageKey(event);
  }
});
document.addEventListener("click", dropSecondClick, { capture: true });
search.addEventListener("input", () => {
  marked = 0;
  showChoices();
});
// The same sheet may be open in a second tab, and must not write its older answers over these.
window.addEventListener("storage", (event) => {
  if (event.key !== STORAGE_KEY) return;
  state = stored() ?? state;
  show();
});
byId("picture").addEventListener("load", ({ target }) => (target.style.maxHeight = `${7 * target.naturalHeight}px`));
byId("save").addEventListener("click", save);
byId("save-at-end").addEventListener("click", save);
byId("again").addEventListener("click", startAgain);
byId("back").addEventListener("click", () => goTo(state.place - 1));
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);
byId("clear").addEventListener("click", () => answer(null));
byId("revisit").addEventListener("click", () => goTo(nextBlank(state.answers, 0)));
goTo(state.place);
showRestored();
