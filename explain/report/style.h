// The page's style sheet.
#pragma once

namespace kiln::report {

inline constexpr const char* kStyle = R"css(
:root {
  color-scheme: light dark;
  --page: #f6f5f2; --card: #fff; --ink: #1d1c1a; --soft: #66625b; --line: #e3e0d9;
  --compute: #c2410c; --memory: #1d63c4; --overhead: #7c3aad; --good: #15803d; --bad: #c81e1e;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #151514; --card: #1f1f1d; --ink: #ecebe7; --soft: #a5a199; --line: #373633;
    --compute: #fb923c; --memory: #6cabf7; --overhead: #c596f2; --good: #4ade80; --bad: #f87171;
  }
}
.compute { --tone: var(--compute) } .memory { --tone: var(--memory) }
.overhead { --tone: var(--overhead) } .unknown { --tone: var(--soft) }

* { box-sizing: border-box }
body { margin: 0 auto; max-width: 980px; padding: 36px 20px 56px; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 28px; line-height: 1.25 }
h2 { margin: 34px 0 2px; font-size: 19px }
h3 { margin: 0 0 10px; font-size: 16px }
p { margin: 2px 0 12px; color: var(--soft) }
.warning { color: var(--bad) }
a { color: inherit; text-decoration: none }
code, pre { font: 13px/1.5 var(--mono) }
pre { margin: 10px 0 0; overflow-x: auto }
summary { cursor: pointer; font-weight: 600 }
.card, .tiles div { background: var(--card); border: 1px solid var(--line); border-radius: 10px;
  padding: 14px 18px }
.card { margin: 12px 0; overflow-x: auto }
.card:target { border-color: var(--tone) }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 12px;
  margin-top: 20px; color: var(--soft); font-size: 13px }
.tiles b { display: block; color: var(--tone, var(--ink)); font-size: 17px; white-space: nowrap }
.tiles div { padding: 12px 4px 12px 14px }
.verdict { color: var(--tone); font-weight: 600 }
.badge { display: inline-block; min-width: 22px; margin-right: 8px; border-radius: 11px;
  background: var(--tone); color: var(--card); font: 700 12px/22px system-ui, sans-serif;
  text-align: center; vertical-align: 1px }
.bar { display: inline-block; width: 70px; height: 7px; margin-left: 8px; border-radius: 4px;
  background: var(--line); overflow: hidden }
.bar i { display: block; height: 100%; background: var(--tone) }
dl { display: grid; grid-template-columns: 110px 1fr; gap: 4px 12px; margin: 0 }
dt { color: var(--soft) } dd { margin: 0 } ul { margin: 0; padding-left: 18px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 5px 0 5px 14px; text-align: right; white-space: nowrap }
th { color: var(--soft); font-size: 13px; font-weight: 500 }
td { border-top: 1px solid var(--line) }
th:first-child, td:first-child { padding-left: 0; text-align: left }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)); gap: 0 12px }

svg { display: block; width: 100%; min-width: 640px }
svg text { fill: var(--soft); font-size: 12.5px }
svg path { fill: none }
.middle { text-anchor: middle } .end { text-anchor: end } .code { font-family: var(--mono) }
.grid { stroke: var(--line) } .axis { stroke: var(--soft) }
.roof path { stroke: var(--soft); stroke-dasharray: 3 4 }
.roof text { paint-order: stroke; stroke: var(--card); stroke-width: 3 }
.roof.used path { stroke: var(--ink); stroke-width: 2; stroke-dasharray: none }
.roof.used text { fill: var(--ink); font-weight: 600 }
.stem { stroke: var(--tone); stroke-dasharray: 2 3 }
.dot circle { fill: var(--tone); stroke: var(--card) }
.dot text { fill: var(--card); font-size: 11px; font-weight: 700; text-anchor: middle }
.box rect { fill: var(--tone); fill-opacity: .08; stroke: var(--tone); stroke-width: 1.5 }
.box .name { fill: var(--ink); font-size: 14px; font-weight: 700 }
.box .end { fill: var(--tone) } .box .code { fill: var(--ink) }
svg .result { fill: var(--ink); font-weight: 700 }
.edge { stroke: var(--soft); stroke-width: 1.3; marker-end: url(#tip) }
marker path { fill: var(--soft) }
.trial { fill: var(--soft); opacity: .45 } .trial.leads { fill: var(--good); opacity: 1 }
.best { stroke: var(--good); stroke-width: 2 } .fault { stroke: var(--bad); stroke-width: 2 }
)css";

}  // namespace kiln::report
