import type { Reporter } from '../core/runtime/reporter.js';
import { foxgloveSettings } from '../nodes/foxglove/settings.js';
import { labelerNodeSettings, playerNodeSettings } from '../nodes/graphs/settings.js';
import { scorerSettings } from '../nodes/score/settings.js';
import { mapperSettings, segmenterSettings } from '../nodes/settings.js';
import { defineCommand, type Command } from './command.js';
import { formatRunScores, toRunCommandOutput } from './run-summary.js';

async function loadGraphs(reporter: Reporter) {
  const [graphs, { createGraphContext }] = await Promise.all([
    import('../nodes/graphs/standalone.js'),
    import('./graph-context.js'),
  ]);
  return [graphs, createGraphContext(reporter)] as const;
}

export const NODE_COMMANDS: Command[] = [
  defineCommand({
    name: 'node player',
    summary: 'Publish a recording, and its ground truth, on a ROS 2 graph.',
    example: 'semfuse node player rgbd_dataset_freiburg1_xyz --ros-args -p rate:=0.5',
    operands: [['[SOURCE]', 'as for run; by default a generated room']],
    settings: playerNodeSettings,
    async execute([path], _, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      const { total, played, skipped } = await graphs.runPlayer(path, rawArguments, context);
      return { json: { total, played, skipped }, text: `Played ${played} of ${total} frames and skipped ${skipped}.` };
    },
  }),
  defineCommand({
    name: 'node mapper',
    summary: 'Map and label the images on a ROS 2 graph. Ctrl-C writes the run directory.',
    example: 'semfuse node mapper --ros-args -p camera:=realsense -p every:=5',
    operands: [],
    settings: mapperSettings,
    async execute(_, __, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      return toRunCommandOutput(await graphs.runMapper(rawArguments, context));
    },
  }),
  defineCommand({
    name: 'node segmenter',
    summary: 'Run the network for a mapper that has --model remote, on this machine or another.',
    example: 'semfuse node segmenter --device gpu',
    operands: [],
    settings: segmenterSettings,
    async execute(_, __, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      const imageCount = await graphs.runSegmenter(rawArguments, context);
      return { json: { labelled: imageCount }, text: `Labeled ${imageCount} images.` };
    },
  }),
  defineCommand({
    name: 'node labeler',
    summary: "Label the mapper's map offline when a recording ends or on request, on a ROS 2 graph.",
    example: 'semfuse node labeler --method minkunet --weights ponderv2',
    operands: [],
    settings: labelerNodeSettings,
    async execute(_, __, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      const outputDirectories = await graphs.runLabeler(rawArguments, context);
      return {
        json: { outs: outputDirectories },
        text: outputDirectories.length > 0 ? `Saved in ${outputDirectories.join(', ')}` : 'Nothing was labeled.',
      };
    },
  }),
  defineCommand({
    name: 'node scorer',
    summary: "Score any mapper's poses and labeled cloud against the ground truth, and serve /semfuse/score.",
    example: 'semfuse node scorer --pose-topic /odom --cloud-topic /semantic_map',
    operands: [],
    settings: scorerSettings,
    async execute(_, __, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      const { scores, offline, problems } = await graphs.runScorer(rawArguments, context);
      const lines = [
        formatRunScores(scores, [], offline) || 'Nothing was scored.',
        ...problems.map((problem) => `Missing: ${problem}.`),
      ];
      return { json: { ...scores, offline, problems }, text: lines.join('\n') };
    },
  }),
  defineCommand({
    name: 'node foxglove',
    summary: "Serve a ROS 2 graph's semfuse topics to Foxglove.",
    example: 'semfuse node foxglove --port 8766',
    operands: [],
    settings: foxgloveSettings,
    async execute(_, __, reporter, rawArguments) {
      const [graphs, context] = await loadGraphs(reporter);
      const url = await graphs.runFoxglove(rawArguments, context);
      return { json: { url }, text: `Stopped serving ${url}.` };
    },
  }),
];
