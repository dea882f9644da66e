import { SCORE_OPTIONS, type ScoreKind } from '../scoring/evaluation/request.js';
import { serializeScoreResponse } from '../scoring/serialization/scores.js';
import { defineCommand, type Command } from './command.js';

const GEOMETRY_INPUT_HELP =
  'a PLY or PCD, a ScanNet, Pointcept or Replica scene directory, a run directory, or a directory of these';
const LABEL_INPUT_HELP = 'also label PNGs, and ScanNet .txt or .npy files with one id per vertex';

function createScoreCommand(
  kind: ScoreKind,
  summary: string,
  example: string,
  reference: string,
  estimate: string,
): Command {
  return defineCommand({
    name: `score ${kind}`,
    summary,
    example: `semfuse score ${kind} ${example}`,
    operands: [
      ['<REFERENCE>', reference],
      ['<ESTIMATE>', estimate],
    ],
    settings: SCORE_OPTIONS[kind],
    async execute([reference, estimate], options, reporter) {
      const { scoreFiles } = await import('../scoring/evaluation/score-files.js');
      const request = { kind, reference, estimate, options };
      const result = await scoreFiles(request, reporter);
      const { formatScoreReport } = await import('./score-tables.js');
      return {
        json: serializeScoreResponse(request, result),
        get text() {
          return formatScoreReport(result.scores, result.accumulators.length);
        },
      };
    },
  });
}

export const SCORE_COMMANDS = [
  createScoreCommand(
    'trajectory',
    'Absolute and relative error of a trajectory, as evo measures them.',
    'groundtruth.txt runs/xyz/trajectory.tum',
    'a TUM, KITTI, EuRoC or Open3D .log file, rows of 16 numbers, a bag, a recording or a run directory',
    'the same',
  ),
  createScoreCommand(
    'surface',
    'Distance to the ground-truth surface, completeness and F-score.',
    'scene0000_00 runs/scene0000',
    GEOMETRY_INPUT_HELP,
    'the same',
  ),
  createScoreCommand(
    'labels',
    'Accuracy, FIoU and mIoU of class labels, in 3D or in images.',
    'scene0000_00 runs/scene0000 --classes scannet20',
    `${GEOMETRY_INPUT_HELP}; ${LABEL_INPUT_HELP}`,
    'the same',
  ),
  createScoreCommand(
    'instances',
    "ScanNet's AP, and the overlap of greedily matched objects.",
    'scans submission --classes scannet20',
    "a ScanNet or Pointcept scene directory, a PLY with label and instance, a .txt of ScanNet's ground-truth instance ids, or a directory of these",
    'a run directory, a ScanNet list of masks, a PLY with instance, or any input with class labels, which are clustered',
  ),
];
