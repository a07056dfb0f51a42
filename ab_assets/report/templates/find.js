const box = document.getElementById("find");
const entries = [...document.querySelectorAll("[data-words]")];
function filter() {
  const words = box.value.toLowerCase().split(/\s+/);
  for (const entry of entries) entry.hidden = !words.every(word => entry.dataset.words.toLowerCase().includes(word));
  for (const list of document.querySelectorAll(".index")) list.parentNode.hidden = !list.querySelector("li:not([hidden])");
  document.getElementById("nothing").hidden = entries.some(entry => !entry.hidden);
}
box.hidden = false;
box.addEventListener("input", filter);
addEventListener("pageshow", filter);
