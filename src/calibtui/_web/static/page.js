// Every page works without this. It adds the slider, the browser's own clock and the room's news.
"use strict";
const shownAt = performance.now();
const secondsShown = () => (performance.now() - shownAt) / 1000;
const form = document.querySelector("form");

const slider = document.querySelector("input[type=range]");
if (slider) {
  const box = document.getElementById("percent");
  const follow = () => {
    const typed = parseFloat(box.value.replace(",", "."));
    slider.classList.toggle("unset", Number.isNaN(typed)); // a thumb in the middle would anchor
    if (!Number.isNaN(typed)) slider.value = typed;
  };
  for (const event of ["input", "pointerup"]) {
    slider.addEventListener(event, () => {
      box.value = slider.value;
      follow();
    });
  }
  box.addEventListener("input", follow);
  slider.hidden = false;
  follow();
}

if (form?.dataset.used) {
  const stamp = () => (form.elements.seconds.value = Number(form.dataset.used) + secondsShown());
  let sent = false;
  form.addEventListener("submit", () => {
    stamp();
    sent = true;
  });
  // Time after the page has been closed is no part of a response time.
  const tell = (action) => {
    if (sent) return;
    stamp();
    const fields = new URLSearchParams({ action });
    for (const name of ["proof", "screen", "view", "seconds"]) {
      fields.set(name, form.elements[name].value);
    }
    navigator.sendBeacon(location.href, fields);
  };
  addEventListener("pagehide", () => document.hidden || tell("left"));
  // A phone may close a hidden page with no further event.
  document.addEventListener("visibilitychange", () => tell(document.hidden ? "left" : "back"));
  if (form.dataset.left) {
    const left = () => Number(form.dataset.left) - secondsShown();
    const clock = document.getElementById("left");
    setInterval(() => (clock.textContent = Math.max(Math.ceil(left()), 0)), 200);
    const timeUp = setTimeout(() => {
      document.querySelector(".task").hidden = true;
      const field = { type: "hidden", name: "action", value: "time-up" };
      form.append(Object.assign(document.createElement("input"), field));
      form.submit();
    }, left() * 1000);
    form.addEventListener("submit", () => clearTimeout(timeUp));
  }
  // A page brought back by the back button may be one that has been answered.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}

const room = document.getElementById("room");
if (room) {
  const rest = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));
  const stage = room.dataset.stage;
  (async () => {
    for (;;) {
      const news = await fetch(`${location.pathname}/news?stage=${stage}`).catch(() => null);
      if (!news?.ok) await rest(3);
      else if ((await news.text()) !== stage) break;
    }
    await rest(Math.random()); // so that the room does not all ask at once
    location.replace(location.pathname);
  })();
}
