// Formats a table for each output format, and escapes user-supplied names in all of them.
import TerminalTable from 'cli-table3';
import { stringify } from 'csv-stringify/sync';
import type { ReportTable } from './tables.js';

type Escape = (text: string) => string;

const toSingleLine: Escape = (text) => text.replace(/\p{Cc}+/gu, ' ');
const isNumericColumn = ({ rows }: ReportTable, column: number) => column >= (rows[0]?.names.length ?? 1);

function formatCells({ rows }: ReportTable, escape: Escape, emphasize: Escape): string[][] {
  return rows.map(({ names, cells }) => [
    ...names.map(escape),
    ...cells.map(({ text, isBest }) => (isBest ? emphasize(text) : text)),
  ]);
}

export function formatTerminalTable(table: ReportTable): string {
  const terminalTable = new TerminalTable({
    head: [...table.headers],
    colAligns: table.headers.map((_, column) => (isNumericColumn(table, column) ? 'right' : 'left')),
    style: { head: [], border: [], compact: true },
  });
  terminalTable.push(...formatCells(table, toSingleLine, toSingleLine));
  return [table.title, terminalTable.toString(), ...table.notes.map(toSingleLine)].join('\n');
}

/** Numbers have full precision. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe. */
export function formatCsvTable({ headers, rows, rowMetadata = [] }: ReportTable): string {
  const keys = [...new Set(rowMetadata.flatMap((metadata) => Object.keys(metadata)))];
  const records = rows.map(({ names, cells }, index) => [
    ...names,
    ...cells.map(({ value }) => (Number.isFinite(value) ? value : '')),
    ...keys.map((key) => rowMetadata[index][key] ?? ''),
  ]);
  // Quotes semicolons and tabs: a spreadsheet that splits cells at them could start a formula inside a name.
  return stringify([[...headers, ...keys], ...records], { escape_formulas: true, quoted_match: /[;\t]/ });
}

export const escapeMarkdown: Escape = (text) =>
  toSingleLine(text)
    .replace(/[\\`*_[\]<>|&~#$]|^[-+=]/g, '\\$&')
    .replace(/^(\d+)([.)])(?= )/, '$1\\$2');

export function formatMarkdownTable(table: ReportTable): string {
  const rule = table.headers.map((_, column) => (isNumericColumn(table, column) ? '--:' : '---'));
  const markdownRows = [
    table.headers.map(escapeMarkdown),
    rule,
    ...formatCells(table, escapeMarkdown, (text) => `**${text}**`),
  ];
  const grid = markdownRows.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
  return [`## ${escapeMarkdown(table.title)}`, grid, ...table.notes.map(escapeMarkdown)].join('\n\n');
}

const LATEX_COMMANDS: Record<string, string> = {
  '\\': 'textbackslash',
  '~': 'textasciitilde',
  '^': 'textasciicircum',
  '<': 'textless',
  '>': 'textgreater',
  '|': 'textbar',
};

/**
 * Braces prevent a leading `[` or `*` from being parsed as an argument of the preceding `\\`, and hyphens from forming
 * dashes.
 */
const escapeLatex: Escape = (text) =>
  toSingleLine(text).replace(/[\\~^<>|&%$#_{}[\]*]|-(?=-)/g, (character) => {
    if (character in LATEX_COMMANDS) return `\\${LATEX_COMMANDS[character]}{}`;
    return '[]*-'.includes(character) ? `{${character}}` : `\\${character}`;
  });

/** Returns a booktabs table for `\input`, preceded by its title and notes as comments. */
export function formatLatexTable(table: ReportTable, environment = 'tabular'): string {
  const formatRow = (cells: readonly string[]) => `${cells.join(' & ')} \\\\`;
  return [
    ...[table.title, ...table.notes].map((note) => `% ${toSingleLine(note)}`),
    `\\begin{${environment}}{${table.headers.map((_, column) => (isNumericColumn(table, column) ? 'r' : 'l')).join('')}}`,
    '\\toprule',
    formatRow(table.headers.map(escapeLatex)),
    '\\midrule',
    ...formatCells(table, escapeLatex, (text) => `\\textbf{${text}}`).map(formatRow),
    '\\bottomrule',
    `\\end{${environment}}\n`,
  ].join('\n');
}

export function formatLatexDocument(name: string, tables: readonly ReportTable[]): string {
  const sections = tables.map((table) => {
    const body =
      table.id === 'scenes'
        ? `{\\footnotesize\n${formatLatexTable(table, 'longtable')}}`
        : `\\fitted{%\n${formatLatexTable(table)}}`;
    const notes = table.notes.map((note) => `{\\footnotesize ${escapeLatex(note)}\\par}`);
    return [`\\subsection*{${escapeLatex(table.title)}}`, body, '\\smallskip', ...notes].join('\n\n');
  });
  return String.raw`\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,longtable}
\setlength{\parindent}{0pt}
\newcommand{\fitted}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
\begin{document}
\section*{${escapeLatex(name)}}

${sections.join('\n\n')}
\end{document}
`;
}

export const escapeHtml: Escape = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

export function formatHtmlTable(table: ReportTable): string {
  const formatRow = (tag: string, cells: readonly string[]) =>
    `<tr>${cells.map((cell, column) => `<${tag}${isNumericColumn(table, column) ? '' : ' class="name"'}>${cell}</${tag}>`).join('')}</tr>`;
  const body = formatCells(table, escapeHtml, (text) => `<b>${text}</b>`).map((cells) => formatRow('td', cells));
  return `<details class="card" id="table-${table.id}"${table.isDetail ? '' : ' open'}>
<summary>${escapeHtml(table.title)}</summary>
<div class="scroll"><table><thead>${formatRow('th', table.headers.map(escapeHtml))}</thead><tbody>${body.join('\n')}</tbody></table></div>
${table.notes.map((note) => `<p class="note">${escapeHtml(note)}</p>`).join('')}
</details>`;
}
