// Runs after Stateright's own script, whose `app` holds the selected step.
"use strict";
(() => {
    const { instance, firstLink } = document.currentScript.dataset;
    const [one, all] = ["querySelector", "querySelectorAll"].map((it) => document[it].bind(document));
    const fragment = (html) => document.createRange().createContextualFragment(html);

    // Stateright's status and properties are those of its own search, which never runs.
    const [pathTitle, path, choicesTitle, choices] = [...one("nav").children].slice(-4);
    const form = fragment(`<h2>Next Run With</h2><form class="jump">
        <input list="events" aria-label="Events, with commas between them" required
            placeholder="framework hears OFFER"> <button>Go</button><output></output></form>`);
    one("nav").replaceChildren(choicesTitle, choices, form, pathTitle, path);
    one("main").before(one(".results"));
    document.body.prepend(fragment(`<p class="notice" role="alert" hidden></p>`));

    const STOPPED = "The explorer has stopped. This page goes on when `check explore` runs again.";
    const notice = one(".notice");
    function tell(words) {
        notice.textContent = words;
        notice.hidden = !words;
    }

    /** Whether the server is there, and is still the one that made this page. */
    async function isCurrent(onAnother) {
        const now = await fetch("/.instance").then((it) => it.text(), () => null);
        if (now === null) tell(STOPPED);
        else if (now !== instance) onAnother();
        else if (notice.textContent === STOPPED) tell("");
        return now === instance;
    }

    /** The link as Stateright can take it, never before the first state. Null if it is none. */
    function repaired(hash) {
        if (/^(#|#\/|#\/steps\/?)?$/.test(hash)) return firstLink;
        const [, steps, offset] = hash.match(/^#\/steps\/0((?:\/\d+)*)\/?(?:\?offset=(\d+))?$/) ?? [];
        if (steps === undefined) return null;
        const back = Math.min(offset ?? 0, steps.split("/").length - 1);
        return `#/steps/0${steps}${offset === undefined ? "" : `?offset=${back}`}`;
    }

    function markLoop() {
        const steps = app.farthestStep().pathSteps();
        const loops = [...all(".results [data-loop-start]")];
        [...path.children].forEach((item, index) => {
            const isOn = (run) => `${run.hash}/`.startsWith(`#/steps${steps[index].path}/`);
            const starts = loops.filter(isOn).map((run) => Number(run.dataset.loopStart));
            // The list begins with two items that are no steps.
            item.classList.toggle("in-loop", starts.some((start) => index - 2 >= start));
            item.classList.toggle("loop-start", starts.includes(index - 2));
        });
    }

    const prepareView = window.onhashchange;
    async function show() {
        if (!(await isCurrent(() => location.reload()))) return;
        const [asked, hash] = [location.hash, repaired(location.hash)];
        const open = (link) => (history.replaceState(null, "", link), prepareView());
        const isShown = hash !== null && (await open(hash).then(() => true, () => false));
        if (!isShown && !(await isCurrent(() => location.reload()))) return;
        if (!isShown) await open(firstLink);
        tell(isShown ? "" : `This scenario has no run ${asked}, so the first link is shown.`);
        markLoop();
    }

    // One at a time, so that a slow view cannot replace a later one.
    let shown = Promise.resolve();
    window.onhashchange = () => {
        document.body.classList.add("is-loading");
        const done = () => document.body.classList.remove("is-loading");
        shown = shown.then(show).then(done, done);
    };
    window.onhashchange();
    setInterval(() => isCurrent(() => location.replace("/")), 1000);

    const [input, button, output] = one(".jump").children;
    // Stateright takes j and k for steps.
    input.addEventListener("keydown", (event) => event.stopPropagation());
    one(".jump").addEventListener("submit", async (event) => {
        event.preventDefault();
        [button.disabled, output.textContent] = [true, "Searching…"];
        const from = app.selectedStep().path.split("/").slice(2).map(Number);
        const answer = await fetch("/.jump", {
            method: "POST",
            headers: { "Content-Type": "application/json" },
            body: JSON.stringify({ from, events: input.value }),
        }).then(
            async (it) => (it.ok ? it.json() : { message: await it.text() }),
            () => ({ message: STOPPED }),
        );
        [button.disabled, output.textContent] = [false, answer.message];
        if (answer.link) location.hash = answer.link;
    });
})();
