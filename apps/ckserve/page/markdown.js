// Light Markdown, built as DOM nodes, so that no text is ever parsed as markup. Links and images stay as
// they were written: the model can make the browser fetch nothing.

/** Strings among the children become text nodes. */
function element(tag, properties = {}, children = []) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

// Lengths are bounded, or a long line of unmatched marks would take quadratic time.
const SPAN = new RegExp([
  /(?<!`)(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)/,
  /(?<![\w*])\*\*(?=\S)(.{1,500}?)(?<=\S)\*\*(?!\*)/,
  /(?<![\w*])\*(?=[^\s*])([^*\n]{1,500})(?<=\S)\*(?![\w*])/,
].map((part) => part.source).join("|"), "g");
const FENCE = /^( *)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^(#{1,6}) +(\S.*)/;
const RULE = /^(-{3,}|\*{3,}|_{3,})\s*$/;
const QUOTE = /^> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^\|( *:?-+:? *\|)+\s*$/;
const MAX_NESTING = 8;

function spansOf(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(SPAN)) {
    const [whole, , code, strong, emphasis] = match;
    nodes.push(text.slice(done, match.index));
    if (code) nodes.push(element("code", {}, [code]));
    else nodes.push(element(strong ? "strong" : "em", {}, spansOf(strong ?? emphasis)));
    done = match.index + whole.length;
  }
  return [...nodes, text.slice(done)];
}

const indentOf = (line) => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(width, indentOf(line)));

/** Reads lines into blocks. Each method of a kind of block gives nothing if the next line begins none. */
class BlockReader {
  constructor(lines, depth = 0) {
    this.lines = lines;
    this.depth = depth;
    this.at = 0;
  }

  get line() { return this.lines[this.at] ?? ""; }

  takeWhile(belongs) {
    const start = this.at;
    while (this.at < this.lines.length && belongs(this.line)) this.at++;
    return this.lines.slice(start, this.at);
  }

  blocks() {
    const blocks = [];
    for (;;) {
      this.takeWhile((line) => !line.trim());
      if (this.at >= this.lines.length) return blocks;
      blocks.push(this.code() ?? this.heading() ?? this.rule() ?? this.table() ?? this.quote() ?? this.list() ??
                  this.paragraph());
    }
  }

  nested(lines) {
    if (this.depth === MAX_NESTING) return [element("p", {}, [lines.join("\n")])];
    return new BlockReader(lines, this.depth + 1).blocks();
  }

  code() {
    const [, indent, fence, language] = FENCE.exec(this.line) ?? [];
    if (!fence) return null;
    this.at++;
    const closes = (line) => line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim());
    const code = this.takeWhile((line) => !closes(line)).map((line) => outdent(line, indent.length));
    this.at++;
    return element("div", { className: "code" }, [
      element("div", {}, [
        element("span", {}, [language.trim()]),
        element("button", { className: "copy", type: "button", ariaLabel: "Copy the code" }, ["Copy"]),
      ]),
      element("pre", { tabIndex: 0, role: "group", ariaLabel: "Code" }, [element("code", {}, [code.join("\n")])]),
    ]);
  }

  heading() {
    const [, marks, title] = HEADING.exec(this.line) ?? [];
    if (!marks) return null;
    this.at++;
    // The first two levels are the page's own.
    return element(`h${Math.min(marks.length + 2, 6)}`, { dir: "auto" }, spansOf(title));
  }

  rule() {
    if (!RULE.test(this.line)) return null;
    this.at++;
    return element("hr");
  }

  beginsTable() { return this.line.startsWith("|") && TABLE_RULE.test(this.lines[this.at + 1] ?? ""); }

  table() {
    if (!this.beginsTable()) return null;
    const [head, , ...body] = this.takeWhile((line) => line.startsWith("|"));
    const cellsOf = (line) => line.trim().slice(1).replace(/(?<!\\)\|$/, "").split(/(?<!\\)\|/);
    const row = (tag, line) => element("tr", {}, cellsOf(line).map(
      (cell) => element(tag, {}, spansOf(cell.trim().replaceAll("\\|", "|")))));
    return element("div", { className: "table", tabIndex: 0, role: "group", ariaLabel: "Table" }, [element("table", {}, [
      element("thead", {}, [row("th", head)]),
      element("tbody", {}, body.map((line) => row("td", line))),
    ])]);
  }

  quote() {
    const lines = this.takeWhile((line) => QUOTE.test(line));
    if (!lines.length) return null;
    return element("blockquote", {}, this.nested(lines.map((line) => line.replace(QUOTE, ""))));
  }

  list() {
    const first = ITEM.exec(this.line);
    if (!first) return null;
    const items = [];
    for (let item = first; item && !item[1] === !first[1]; item = ITEM.exec(this.line)) {
      const [marker, number] = item;
      const opening = this.lines[this.at++].slice(marker.length);
      const rest = this.takeWhile((line) => !line.trim() || indentOf(line) >= indentOf(marker) + 2);
      const blocks = this.nested([opening, ...rest.map((line) => outdent(line, marker.length))]);
      // The numbers are the model's, even if it skips one.
      items.push(element("li", number ? { value: Number(number) } : {}, blocks));
    }
    return element(first[1] ? "ol" : "ul", { dir: "auto" }, items);
  }

  paragraph() {
    const first = this.lines[this.at++];
    const rest = this.takeWhile((line) => line.trim() && !this.beginsTable() &&
                                          ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line)));
    return element("p", { dir: "auto" }, spansOf([first, ...rest].join("\n")));
  }
}

/** Leaves the blocks that are as they were, and so a selection in them. */
function showMarkdown(container, text) {
  const blocks = new BlockReader(text.split(/\r?\n/)).blocks();
  const shown = [...container.children];
  blocks.forEach((block, i) => {
    if (!shown[i]) container.append(block);
    else if (!shown[i].isEqualNode(block)) shown[i].replaceWith(block);
  });
  for (const block of shown.slice(blocks.length)) block.remove();
}
