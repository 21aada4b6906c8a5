#pragma once

#include <string_view>

namespace ck::report {

// A class "cN" sets the colour --c for whatever it is on. Tabs are radio buttons, so they need no script.
inline constexpr std::string_view style_sheet = R"css(
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --tint: #f3f6fc; --line: #e1e4ea; --text: #1b2029; --soft: #5d6675;
  --accent: #2f62d0; --c: #98a0ad;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151a; --card: #1a1e25; --tint: #1e2531; --line: #2f3540; --text: #e4e7ec; --soft: #99a2b1;
    --accent: #7ea6ff;
  }
}
.c0 { --c: #c9a227 } .c1 { --c: #b48968 } .c2 { --c: #45b5aa } .c3 { --c: #5b8def } .c4 { --c: #ec8fc0 }
.c5 { --c: #ee6666 } .c6 { --c: #a584e8 } .c7 { --c: #f39a3e } .c8 { --c: #63c5ea } .c9 { --c: #7dbb57 }

body {
  max-width: 1320px; margin: 0 auto; padding: 28px 20px;
  background: var(--page); color: var(--text); font: 14px/1.45 system-ui, sans-serif;
}
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere }
h2 { margin: 28px 0 0; font-size: 17px }
small, em { font-style: normal; font-weight: 400; margin-left: 6px }
em { padding: 1px 8px; border-radius: 9px; background: var(--accent); color: var(--card); font-weight: 600 }
small, dt, figcaption, .note, .facts, .legend, .tensors, .fusion { color: var(--soft) }
b { color: var(--text); font-weight: 600 }
.note { margin: 4px 0 10px }
.facts, .legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 8px 0 18px; font-size: 13px }
.legend { justify-content: center; margin: 2px 0 0; font-size: 12px }
.card, .tiles div { background: var(--card); border: 1px solid var(--line); border-radius: 8px }
.scroll { overflow-x: auto }
.pair { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)); gap: 0 12px }
.tiles { display: flex; flex-wrap: wrap; gap: 10px; margin: 0 }
.tiles div { flex: 1 0 auto; padding: 8px 14px }
dt { font-size: 12px }
dd { margin: 0; font-size: 17px; font-weight: 600 }
.swatch { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 2px; background: var(--c) }

main { display: flex; flex-wrap: wrap }
main > input { position: absolute; opacity: 0 }
main > label { padding: 8px 18px; color: var(--soft); font-weight: 600; text-transform: capitalize; cursor: pointer }
main > section { display: none; order: 1; width: 100%; padding-top: 16px; border-top: 1px solid var(--line) }
input:checked + label { color: var(--accent); box-shadow: 0 2px var(--accent) }
input:focus-visible + label { outline: 2px solid var(--accent) }
input:checked + label + section { display: block }

table { width: 100%; border-spacing: 0; font-size: 12.5px; white-space: nowrap }
th, td { padding: 6px 8px; text-align: left }
thead th { color: var(--soft); font-weight: 500 }
tbody td, tbody th { box-shadow: inset 0 1px var(--line) }
tbody tr:hover td { background: color-mix(in srgb, var(--accent) 10%, transparent) }
.layers, tbody th { background: var(--tint) }
.name { font-weight: 600 }
.inputs td { color: var(--soft) }
.fusion { white-space: normal; min-width: 120px }
.number { text-align: right; font-variant-numeric: tabular-nums }
.share { width: 30%; min-width: 200px }
.bar { display: inline-block; height: 11px; margin-right: 6px; border-radius: 2px; background: var(--c) }

td.rails { position: relative; box-shadow: none }
.rails svg { position: absolute; inset: 0; width: 100%; height: calc(100% + 1px) }
.rails line, .rails circle { stroke: var(--c); stroke-width: 2 }
.rails .node { stroke: var(--soft); stroke-width: 1; opacity: .6 }
.writes { fill: var(--c) }
.reads { fill: var(--card) }

figure { margin: 0 0 12px; padding: 10px 14px }
figcaption { margin-bottom: 6px; font-size: 13px }
figcaption b { margin-right: 8px; text-transform: capitalize }
figure svg { display: block; width: 100% }
text { fill: var(--soft); font-size: 11px }
.middle { text-anchor: middle }
.end { text-anchor: end }
.label { fill: #11151c; font-size: 10px; pointer-events: none }
.grid { stroke: var(--line) }
.roof { fill: none; stroke: var(--text); stroke-width: 1.5 }
rect, .point { fill: var(--c) }
.framed, .point { stroke: var(--card) }
.held rect { fill-opacity: .15 }
.held .label { fill: var(--soft) }
.point { fill-opacity: .8 }
rect:hover, .point:hover { stroke: var(--text) }
)css";

}  // namespace ck::report
