"""How the report looks on a desk, on a phone and on paper."""

STYLE = """
:root { color-scheme: light; --ink: #1c2230; --muted: #566072; --rule: #dde1e8; --blue: #0b5ca8; }
* { box-sizing: border-box; }
body { margin: 0; background: #fff; color: var(--ink); overflow-wrap: anywhere;
  font: 16px/1.55 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
  -webkit-text-size-adjust: 100%; }
main { max-width: 54rem; margin: 0 auto; padding: 3.5rem 1.5rem 2rem; }
h1, h2 { font-family: Charter, "Iowan Old Style", Georgia, serif; line-height: 1.2; }
h1 { font-size: 2.3rem; margin: .2rem 0 .8rem; }
h2 { font-size: 1.6rem; margin: 3.5rem 0 1rem; padding-top: 1rem; border-top: 2px solid; }
h3 { font-size: 1.1rem; margin: 2.4rem 0 .4rem; line-height: 1.3; }
p { margin: .6rem 0; }
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
.kicker { color: var(--blue); font-weight: 600; letter-spacing: .04em; margin: 0; }
.lead { font-size: 1.1rem; color: var(--muted); }
.tag { font-size: .75rem; font-weight: 600; letter-spacing: .03em; padding: .1rem .45rem;
  border: 1px solid #b9cfe6; border-radius: .3rem; background: #eef4fb; color: var(--blue);
  vertical-align: .08em; }
header .tag { font-size: .9rem; }
nav ol { margin: 2rem 0 0; padding-left: 1.5rem; }
nav li { margin-bottom: .8rem; }
nav li::marker, .quiet, dt { color: var(--muted); }
nav a { font-weight: 600; }
nav p { margin: .1rem 0; font-size: .95rem; }
.finding ~ .finding { margin-top: 2rem; }
figure { margin: 1.2rem 0; }
svg { display: block; width: 100%; height: auto; margin: 0 auto; }
/* A shadow shows while there is more to the right, lest a half-hidden number be read as whole. */
.table { overflow-x: auto; margin: 1rem 0 .6rem;
  background: linear-gradient(to left, #fff 1rem, #fff0) right / 2rem 100% no-repeat local,
    linear-gradient(to left, #1c223099, #1c223000) right / 1rem 100% no-repeat scroll; }
table { border-collapse: collapse; min-width: 70%; margin: 0 auto; font-size: .82rem;
  font-variant-numeric: tabular-nums; overflow-wrap: normal;
  border-top: 1.5px solid; border-bottom: 1.5px solid; }
th, td { padding: .2rem .45rem; text-align: right; }
td { white-space: nowrap; vertical-align: top; }
th { font-weight: 600; vertical-align: bottom; border-bottom: 1px solid var(--muted); }
.name { text-align: left; }
td.long { white-space: normal; min-width: 16rem; }
details { margin: .8rem 0; }
summary { color: var(--blue); font-size: .9rem; font-weight: 600; cursor: pointer; }
tbody tr:nth-child(even) { background: #1c22300b; }
.notes, .method, aside, dl, footer { font-size: .85rem; }
.notes, .method, footer { color: var(--muted); }
.method { border-left: 3px solid var(--rule); padding-left: .8rem; margin-top: 1rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .25rem 1.2rem; }
dd { margin: 0; }
aside { margin-top: 2rem; padding: .8rem 1rem; background: #f5f6f8; border-radius: .4rem; }
aside h3 { font-size: .95rem; margin: 0; }
aside ul { list-style: none; margin: 0; padding: 0; color: var(--muted); }
aside li { margin-top: .5rem; }
aside b { color: var(--ink); font-weight: 500; }
footer { margin-top: 3rem; padding-top: 1rem; border-top: 1px solid var(--rule); }
@media screen and (max-width: 600px) {
  main { padding: 1.8rem .9rem; }
  h1 { font-size: 1.7rem; }
  table { font-size: .75rem; }
  th, td { padding: .2rem .3rem; }
  h2 { font-size: 1.35rem; }
  dl { display: block; }
  dd { margin-bottom: .4rem; }
}
@page { margin: 16mm; }
@media print {
  html { font-size: 12.5px; }
  body { font-size: 1rem; }
  main { max-width: none; padding: 0; }
  h2, h3, .finding { break-after: avoid; }
  figure, tr, aside, nav li, .finding, .method { break-inside: avoid; }
  svg { max-height: 95mm; }
  .table { overflow: visible; background: none; }
  summary { color: var(--muted); list-style: none; break-after: avoid; }
  details::details-content { content-visibility: visible; }
  td.name { white-space: normal; }
  th, td { padding: .15rem .35rem; }
}
"""
