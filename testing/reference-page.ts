// Generates docs/reference.md from the command, setting and topic definitions. `npm run reference` writes it.
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { z } from 'zod';
import { COMMANDS } from '../cli/commands.js';
import { describeSetting, toDelimitedCase } from '../core/runtime/settings.js';
import {
  DETECTIONS_TOPIC,
  OPTIONAL_INPUT_TOPICS,
  PLAYBACK,
  REMOTE_LABEL_TOPICS,
  SERVICES,
  TOPICS,
} from '../nodes/topics.js';

export const REFERENCE_PATH = fileURLToPath(new URL('../../docs/reference.md', import.meta.url));

const formatCode = (text: string): string => `\`${text}\``;
const formatTable = (header: string[], rows: string[][]): string =>
  [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

function formatRange(schema: z.ZodType): string {
  const json = z.toJSONSchema(schema, { unrepresentable: 'any' });
  const bounds = { '≥': json.minimum, '>': json.exclusiveMinimum, '≤': json.maximum, '<': json.exclusiveMaximum };
  return Object.entries(bounds)
    .flatMap(([sign, bound]) => (typeof bound === 'number' && Math.abs(bound) < 2 ** 52 ? `${sign} ${bound}` : []))
    .join(', ');
}

function createSettingRows(): string[][] {
  const commandsByRow = new Map<string, string[]>();
  for (const { name, settings } of COMMANDS) {
    for (const [key, schema] of Object.entries<z.ZodType>(settings.shape)) {
      const { flag, help, defaultValue } = describeSetting(key, schema);
      const row = JSON.stringify([
        toDelimitedCase(key, '-'),
        formatCode(flag),
        help,
        defaultValue ? formatCode(defaultValue) : '',
        formatRange(schema),
      ]);
      commandsByRow.set(row, [...(commandsByRow.get(row) ?? []), name]);
    }
  }
  return [...commandsByRow.keys()]
    .sort()
    .map((row) => [...(JSON.parse(row) as string[]).slice(1), commandsByRow.get(row)!.join(', ')]);
}

function createTopicRows(): string[][] {
  const { tiles, ...otherTopics } = TOPICS;
  const topics = [
    ...Object.values(otherTopics),
    ...Object.values(OPTIONAL_INPUT_TOPICS),
    ...Object.values(REMOTE_LABEL_TOPICS),
  ];
  return [...topics, tiles[0], DETECTIONS_TOPIC, PLAYBACK.clock]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, type, qos, description }) => [
      name === tiles[0].name ? `${formatCode(name)} to ${formatCode(`_${tiles.length - 1}`)}` : formatCode(name),
      formatCode(type.name),
      `${qos.latched ? 'latched, ' : ''}depth ${qos.depth}`,
      description,
    ]);
}

export async function generateReferencePage(): Promise<string> {
  const services = [...Object.values(SERVICES), PLAYBACK.pause, PLAYBACK.resume];
  const commands = COMMANDS.map(({ name, operands, summary }) => [
    formatCode([name, ...operands.map(([notation]) => notation)].join(' ')),
    summary,
  ]);
  const text = `# Settings and topics

\`npm run reference\` generates this page from the code.

## Commands

Each has \`--help\` with an example. With \`--json\` it prints one JSON object, and nothing else, on standard output.

${formatTable(['`semfuse`', 'Description'], commands)}

## Settings

As a ROS parameter, \`--max-depth 4\` is \`max_depth:=4\` and \`--no-loops\` is \`loops:=false\`.

${formatTable(['Flag', 'Meaning', 'Default', 'Range', 'Commands'], createSettingRows())}

## Topics

All are published reliably. Names without a leading slash are to be remapped, as [On a robot](robot.md) shows.

${formatTable(['Topic', 'Type', 'History', 'Description'], createTopicRows())}

## Services

${formatTable(
  ['Service', 'Type', 'Description'],
  services.map(({ name, type, description }) => [formatCode(name), formatCode(type.name), description]),
)}
`;
  return format(text, { ...(await resolveConfig(REFERENCE_PATH)), filepath: REFERENCE_PATH });
}
