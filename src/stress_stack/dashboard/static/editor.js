"use strict";
// The spec's editor. It sends its text without leaving the page, so no failure can take that away.
{
  const editor = document.getElementById("editor");
  const { text, base } = editor.elements;
  const outcome = document.getElementById("outcome");
  const unanswered = document.getElementById("unanswered");
  const restored = document.getElementById("restored");
  const waiting = document.getElementById("waiting");
  // The text that needs no saving. It is not known while the server shows an edited one.
  const cleanTextOf = (form) => ("edited" in form.dataset ? null : form.elements.text.defaultValue);
  let clean = cleanTextOf(editor);

  // A draft is kept for this tab alone: other servers may have the port later. Storage may be denied.
  const withDrafts = (use) => {
    try {
      return use(sessionStorage, `draft of ${editor.dataset.path}`);
    } catch {
      return null;
    }
  };
  const keepDraft = () =>
    withDrafts((drafts, key) =>
      text.value === clean
        ? drafts.removeItem(key)
        : drafts.setItem(key, JSON.stringify({ text: text.value, base: base.value })),
    );
  const draft = withDrafts((drafts, key) => JSON.parse(drafts.getItem(key)));
  if (draft && draft.text !== text.value) {
    // With the version that it began from, so that a change to the file since then is merged.
    [text.value, base.value, restored.hidden] = [draft.text, draft.base, false];
  }
  keepDraft();
  document.getElementById("discard").addEventListener("click", () => {
    clean = text.value;
    keepDraft();
    location.replace(editor.action);
  });

  // The editor has no line numbers, so the cursor goes to the first mistake.
  const pointAtOutcome = () => {
    const mistake = document.getElementById("problem")?.textContent.match(/^(.+?):(\d+):\d+: /);
    if (mistake?.[1] !== text.labels[0].textContent) return outcome.focus();
    const lines = text.value.split("\n").slice(0, Number(mistake[2]));
    const end = lines.join("\n").length;
    text.setSelectionRange(end - lines.at(-1).length, end);
    text.focus();
  };

  const answerTo = async (fields) => {
    const answer = await fetch(editor.action, { method: "POST", body: fields }).catch(() => null);
    const html = await answer?.text().catch(() => null);
    const page = new DOMParser().parseFromString(html ?? "", "text/html");
    // A 403 is from a later start, which has another token.
    const refusal = answer && answer.status !== 403 && (page.querySelector("main") ?? page.body);
    return { page, fresh: page.getElementById("editor"), why: refusal && refusal.textContent };
  };

  const send = async (button) => {
    const sent = text.value;
    const { page, fresh, why } = await answerTo(new URLSearchParams(new FormData(editor, button)));
    unanswered.hidden = Boolean(fresh);
    if (!fresh) {
      unanswered.querySelector("pre").textContent = why || "";
      unanswered.querySelector("p").hidden = Boolean(why);
      return unanswered.scrollIntoView({ block: "nearest" });
    }
    const [answered, isTypedSince] = [fresh.elements.text.defaultValue, text.value !== sent];
    if (answered !== sent) {
      // The server has merged another edit in, and must do so again for what was typed since.
      if (isTypedSince) return send(null);
      text.value = answered;
    }
    [base.value, clean, restored.hidden] = [fresh.elements.base.value, cleanTextOf(fresh), true];
    keepDraft();
    for (const selector of ["#outcome", "#spec-problem", "#editor h2 small"]) {
      document.querySelector(selector).replaceChildren(...page.querySelector(selector).childNodes);
    }
    document.getElementById("check").className = page.getElementById("check").className;
    if (isTypedSince) document.getElementById("saved")?.remove();
    else pointAtOutcome();
  };

  editor.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!waiting.hidden) return;
    waiting.hidden = false;
    await send(event.submitter).finally(() => (waiting.hidden = true));
  });
  editor.addEventListener("input", () => {
    document.getElementById("saved")?.remove();
    keepDraft();
  });
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
  });
  addEventListener("beforeunload", (event) => text.value !== clean && event.preventDefault());
}
