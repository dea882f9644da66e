// Trajectories stored as row-major camera-to-world matrices, without stamps.
import { mat3 } from 'gl-matrix';
import { UserError } from '../runtime/errors.js';
import { createPoseFromRowMajor, type StampedPose } from '../geometry/pose.js';
import { assertColumnCount, parseNumberCell, createRowError, type TextTableRow, type TextTable } from './text-table.js';

const KITTI_COLUMNS = 'r11 r12 r13 tx r21 r22 r23 ty r31 r32 r33 tz'.split(' ');
const HOMOGENEOUS_COLUMNS = [...KITTI_COLUMNS, '0', '0', '0', '1'];
const LOG_METADATA_COLUMNS = ['id', 'id', 'frame'];
/** An Open3D log entry is one metadata row and four matrix rows. */
const LOG_ENTRY_ROW_COUNT = 5;

/** Receives each pose of a file, or undefined for one with a NaN or an infinity, and the row where it starts. */
export type PoseCallback = (pose: StampedPose | undefined, row: TextTableRow) => void;

/** Parses a table's rows in order, and passes each pose to a `PoseCallback`. */
export interface PoseRowParser {
  addRow(row: TextTableRow): void;
  /** Called after the last row. */
  finish?(): void;
}

const isOpen3dLog = ({ rows }: TextTable): boolean => rows[0]?.cells.length === 3 && rows[1]?.cells.length === 4;

/** Needs only the first two rows of `table`. */
export const isMatrixTable = (table: TextTable): boolean =>
  isOpen3dLog(table) ||
  [KITTI_COLUMNS, HOMOGENEOUS_COLUMNS].some(({ length }) => length === table.rows[0]?.cells.length);

function parseRow(table: TextTable, row: TextTableRow, columnNames: readonly string[]): number[] {
  assertColumnCount(table, row, columnNames);
  return row.cells.map((_, column) => parseNumberCell(table, row, column));
}

/** `values` are the 12 or 16 elements of the matrix that starts at `row`. Returns undefined if one is not finite. */
function convertMatrix(table: TextTable, row: TextTableRow, values: number[], index: number): StampedPose | undefined {
  if (!values.every(Number.isFinite)) return undefined;
  const lastRow = values.slice(12);
  if (lastRow.some((value, column) => Math.abs(value - (column === 3 ? 1 : 0)) > 1e-4)) {
    throw createRowError(
      table,
      row,
      `the matrix's last row is ${lastRow.join(' ')}, not 0 0 0 1; it must be row-major`,
    );
  }
  const rotation = values.slice(0, 12).filter((_, column) => column % 4 < 3) as mat3;
  if (Math.abs(mat3.determinant(rotation) - 1) > 0.1 || Math.abs(mat3.frob(rotation) ** 2 - 3) > 0.1) {
    throw createRowError(
      table,
      row,
      `expected a row-major ${values.length / 4} x 4 pose matrix, but it holds no rotation`,
    );
  }
  return { stampS: index, pose: createPoseFromRowMajor(values) };
}

/** Entries are indexed by their order and the metadata is otherwise ignored, as in Open3D's reader. */
function createOpen3dLogParser(table: TextTable, onPose: PoseCallback): PoseRowParser {
  const entryRows: TextTableRow[] = [];
  let [poseCount, pairCount] = [0, 0];

  function parseEntry(): void {
    const [metadataRow, ...matrixRows] = entryRows.splice(0);
    const [sourceId, targetId, third] = parseRow(table, metadataRow, LOG_METADATA_COLUMNS);
    if (matrixRows.length < 4) {
      throw createRowError(
        table,
        metadataRow,
        `the log entry is truncated: it has ${matrixRows.length} of its 4 matrix rows`,
      );
    }
    if (sourceId < targetId && targetId < third) pairCount++;
    const values = matrixRows.flatMap((row, index) =>
      parseRow(table, row, HOMOGENEOUS_COLUMNS.slice(4 * index, 4 * index + 4)),
    );
    onPose(convertMatrix(table, matrixRows[0], values, poseCount++), metadataRow);
  }

  return {
    addRow(row) {
      if (entryRows.push(row) === LOG_ENTRY_ROW_COUNT) parseEntry();
    },
    finish() {
      if (entryRows.length > 0) parseEntry();
      // A registration log has the same syntax, with two fragment ids and the fragment count as its metadata.
      if (poseCount > 1 && pairCount === poseCount) {
        throw new UserError(`${table.path} is a log of pairwise registrations between fragments, not a trajectory`);
      }
    },
  };
}

/** Selects the format by the first two rows of `table`. Each pose's `stampS` is its index in the file. */
export function createMatrixParser(table: TextTable, onPose: PoseCallback): PoseRowParser {
  if (isOpen3dLog(table)) return createOpen3dLogParser(table, onPose);
  const columnNames = HOMOGENEOUS_COLUMNS.slice(0, table.rows[0].cells.length);
  let poseCount = 0;
  return { addRow: (row) => onPose(convertMatrix(table, row, parseRow(table, row, columnNames), poseCount++), row) };
}
