// Hides the clusters and rows that lack any word of the search. Without it, the page shows all.
const form = document.querySelector("form");
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const textOf = (item) =>
  [...item.querySelectorAll("h3 b, th[scope], td")].map((cell) => cell.textContent).join(" ");
const items = [...document.querySelectorAll("article, .listing tbody tr")].map((item) => ({
  item,
  text: folded(textOf(item)),
}));

function search() {
  const words = folded(form.elements.words.value).split(/\s+/).filter(Boolean);
  const isSearching = words.length > 0;
  for (const { item, text } of items) item.hidden = !words.every((word) => text.includes(word));
  const found = items.filter(({ item }) => !item.hidden);
  for (const section of document.querySelectorAll("form ~ section")) {
    section.hidden = isSearching && !found.some(({ item }) => section.contains(item));
  }
  document.body.classList.toggle("searching", isSearching);
  const count = found.length === 1 ? "1 match" : `${found.length.toLocaleString("en")} matches`;
  form.elements.found.value = isSearching ? `${count} on this page.` : "";
}

form.addEventListener("input", search);
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = false;
