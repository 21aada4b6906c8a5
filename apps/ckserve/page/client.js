// The page's side of the HTTP API.

/** The routes lie beside the page, wherever a proxy has put that. */
const API = `${location.origin}${location.pathname.replace(/\/?$/, "/")}v1/`;

class Client {
  /** `askForKey(wasWrong)` promises a key, or nothing if the user gives none. */
  constructor(askForKey) {
    this.askForKey = askForKey;
    this.key = null;
  }

  async request(route, options = {}) {
    for (;;) {
      const headers = { ...options.headers, ...(this.key && { Authorization: `Bearer ${this.key}` }) };
      const response = await fetch(API + route, { ...options, headers, cache: "no-store" }).catch(() => {
        throw new Error("The server cannot be reached.");
      });
      if (response.ok) return response;
      if (response.status !== 401) {
        // A proxy's errors are not JSON.
        const error = (await response.json().catch(() => null))?.error;
        const advice = error?.code === "context_length_exceeded" ? ". Shorten the message, or start a new chat." : "";
        throw new Error((error?.message ?? `The server answered with status ${response.status}.`) + advice);
      }
      this.key = await this.askForKey(Boolean(this.key));
      if (!this.key) throw new Error("This server needs an API key.");
    }
  }

  /** The names of those that write text. */
  async models() {
    const { data } = await (await this.request("models")).json();
    return data.filter(({ task }) => task === "generate").map(({ id }) => id);
  }

  /** Yields the chunks of the answer, and throws unless its end has come. */
  async *chat(model, messages, signal) {
    const response = await this.request("chat/completions", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ model, messages, stream: true, stream_options: { include_usage: true } }),
      signal,
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unfinished = ""; ;) {
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      if (done) throw new Error("The connection was lost before the answer ended.");
      const lines = (unfinished + value).split(/\r?\n/);
      unfinished = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data:"))) {
        const data = line.slice("data:".length).trim();
        if (data === "[DONE]") return;
        const chunk = JSON.parse(data);
        if (chunk.error) throw new Error(chunk.error.message);
        yield chunk;
      }
    }
  }
}
