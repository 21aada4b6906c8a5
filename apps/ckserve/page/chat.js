// The conversation, and the controls around it.

const byId = (id) => document.getElementById(id);
const client = new Client(askForKey);
/** The messages so far, without the system's. */
let messages = [];
/** Stops the answer that is being written, if there is one. */
let running = null;

/** Follows the end of the conversation, unless the reader has scrolled away from it. */
function keepingTheEndInView(change) {
  const scroller = byId("scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 48;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

/** The model's turn: it gathers the chunks of a stream, and shows them. */
class Answer {
  content = "";
  reasoning = "";
  /** Until the usage comes, the chunks with text, of which each holds at least one token. */
  tokens = 0;
  counted = false;
  note = "";
  hasEnded = false;
  askedTime = performance.now();

  constructor() {
    this.summary = element("summary");
    this.thoughts = element("div", { className: "reasoning", dir: "auto" });
    this.folder = element("details", { hidden: true }, [this.summary, this.thoughts]);
    this.body = element("div", { className: "content" });
    this.figures = element("span", { className: "figures" }, ["Waiting for the model…"]);
    this.foot = element("div", { className: "foot" }, [this.figures]);
    this.node = element("article", { className: "assistant", ariaLabel: "The model", ariaBusy: "true" },
                        [this.folder, this.body, this.foot]);
  }

  get isEmpty() { return !this.content && !this.reasoning; }

  take({ choices: [choice], usage }) {
    const { content, reasoning_content: reasoning } = choice?.delta ?? {};
    if (content || reasoning) {
      this.content += content ?? "";
      this.reasoning += reasoning ?? "";
      this.tokens++;
      this.lastTime = performance.now();
      this.firstTime ??= this.lastTime;
      this.frame ??= requestAnimationFrame(() => this.draw());
    }
    if (choice?.finish_reason === "length") this.note = "cut off at the limit";
    if (usage) [this.tokens, this.counted] = [usage.completion_tokens, true];
  }

  /** Tokens a second from the first on, or from the question on if they came too close together to tell. */
  get speed() {
    const span = this.lastTime - this.firstTime;
    return 1000 * (span > 50 ? (this.tokens - 1) / span : this.tokens / (this.lastTime - this.askedTime));
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const count = `${this.counted ? "" : "≈ "}${this.tokens} ${this.tokens === 1 ? "token" : "tokens"}`;
    const speed = this.speed > 0 && `${this.speed.toFixed(1)} tokens/s`;
    keepingTheEndInView(() => {
      this.folder.hidden = !this.reasoning.trim();
      this.summary.textContent = this.content || this.hasEnded ? "Reasoning" : "Reasoning…";
      this.thoughts.textContent = this.reasoning.trim();
      showMarkdown(this.body, this.content);
      this.figures.textContent = [count, speed, this.note].filter(Boolean).join(" · ");
    });
  }

  /** Gives its message. */
  end() {
    this.hasEnded = true;
    this.node.ariaBusy = "false";
    const button = element("button", { className: "copy", type: "button", ariaLabel: "Copy the answer" }, ["Copy"]);
    button.addEventListener("click", () => copy(button, this.content, this.body));
    if (this.content) this.foot.append(button);
    this.draw();
    byId("announcer").textContent = this.body.innerText;
    return { role: "assistant", content: this.content, ...(this.reasoning && { reasoning_content: this.reasoning }) };
  }
}

/** Over plain HTTP a page has no clipboard, so it selects the text instead. */
async function copy(button, text, node) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(node);
    button.textContent = "Selected";
  }
  setTimeout(() => { button.textContent = "Copy"; }, 1500);
}

function askForKey(wasWrong) {
  const dialog = byId("key-dialog");
  byId("key-label").textContent = wasWrong ? "That key was refused. Try another" : "Key, which is kept only in this tab";
  byId("key").value = dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener(
    "close", () => resolve(dialog.returnValue && byId("key").value.trim()), { once: true }));
}

async function loadModels() {
  const models = await client.models();
  if (!models.length) throw new Error("This server has no model to chat with.");
  byId("model").replaceChildren(...models.map((name) => element("option", { value: name }, [name])));
  byId("model").hidden = false;
}

function showError(text) {
  keepingTheEndInView(() => { byId("error").textContent = text; });
}

function fitDraft() {
  const box = byId("message");
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

function setDraft(text) {
  byId("message").value = text;
  fitDraft();
}

function setRunning(controller) {
  const hadFocus = byId("composer").contains(document.activeElement);
  running = controller;
  byId("send").hidden = Boolean(controller);
  byId("stop").hidden = !controller;
  if (hadFocus) byId("message").focus();
}

async function stream(answer, chat, signal) {
  if (!byId("model").value) await loadModels();
  const system = byId("system").value.trim();
  const all = system ? [{ role: "system", content: system }, ...chat] : chat;
  for await (const chunk of client.chat(byId("model").value, all, signal)) answer.take(chunk);
}

async function send() {
  const text = byId("message").value;
  if (running || !text.trim()) return;
  const [chat, controller, answer] = [messages, new AbortController(), new Answer()];
  const question = { role: "user", content: text };
  const bubble = element("article", { className: "user", dir: "auto", ariaLabel: "You" }, [text]);
  setRunning(controller);
  setDraft("");
  showError("");
  byId("announcer").textContent = "The model is answering.";
  byId("turns").append(bubble, answer.node);
  byId("scroller").scrollTop = byId("scroller").scrollHeight;

  let isWhole = true;
  try {
    await stream(answer, [...chat, question], controller.signal);
  } catch (error) {
    isWhole = false;
    answer.note = controller.signal.aborted ? "stopped" : "unfinished";
    if (!controller.signal.aborted) showError(error.message);
  }
  setRunning(null);
  if (chat !== messages) return;  // A new chat has begun.
  if (isWhole || !answer.isEmpty) {
    messages.push(question, answer.end());
  } else {
    bubble.remove();
    answer.node.remove();
    byId("announcer").textContent = "There is no answer. Your message is back in its box.";
    setDraft([text, byId("message").value].filter(Boolean).join("\n\n"));
  }
}

function startNewChat() {
  running?.abort();
  messages = [];
  byId("turns").replaceChildren();
  showError("");
  byId("announcer").textContent = "A new chat has begun.";
  byId("message").focus();
}

function toggleSystemPanel() {
  const opens = byId("system-panel").hidden;
  byId("system-panel").hidden = !opens;
  byId("show-system").ariaExpanded = String(opens);
  if (opens) byId("system").focus();
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
byId("message").addEventListener("keydown", (event) => {
  // Enter also ends a composed word, which Safari tells by this code alone. And a phone has no Shift+Enter.
  const composes = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || composes || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  send();
});
byId("message").addEventListener("input", () => keepingTheEndInView(fitDraft));
byId("stop").addEventListener("click", () => running?.abort());
byId("new-chat").addEventListener("click", startNewChat);
byId("show-system").addEventListener("click", toggleSystemPanel);
byId("system").addEventListener("input", ({ target }) => {
  byId("show-system").classList.toggle("set", Boolean(target.value.trim()));
});
byId("key-cancel").addEventListener("click", () => byId("key-dialog").close());
byId("turns").addEventListener("click", ({ target }) => {
  const code = target.matches(".code .copy") && target.closest(".code").querySelector("code");
  if (code) copy(target, code.textContent, code);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) running?.abort();
});

loadModels().catch((error) => showError(error.message));
