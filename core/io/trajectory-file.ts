import { UserError } from '../runtime/errors.js';
import { TrajectoryBuilder, type PackedTrajectory } from '../geometry/packed-trajectory.js';
import { createMatrixParser, isMatrixTable, type PoseCallback, type PoseRowParser } from './pose-matrices.js';
import { createPose, type StampedPose } from '../geometry/pose.js';
import { SILENT_REPORTER, type Reporter } from '../runtime/reporter.js';
import { MIB } from './text-file.js';
import {
  assertColumnCount,
  parseNumberCell,
  createRowError,
  scanTable,
  type TextTableRow,
  type TextTable,
} from './text-table.js';

export interface TrajectoryFile {
  /** Sorted by stamp. Rows that mark an invalid pose with NaN or infinity are skipped, with a warning. */
  readonly trajectory: PackedTrajectory;
  /** The pose count of a file of matrices, which has no stamps. Each `stampS` is then the pose's index, from 0. */
  readonly unstampedRowCount?: number;
}

const COLUMNS = ['timestamp', 'tx', 'ty', 'tz', 'qx', 'qy', 'qz', 'qw'];
const EUROC_COLUMNS = 'timestamp tx ty tz qw qx qy qz vx vy vz bwx bwy bwz bax bay baz'.split(' ');
/** Larger stamps must be nanoseconds: as seconds they would be after the year 30,000,000. */
const MIN_NANOSECOND_STAMP = 1e15;

/** Three hours at 200 Hz in the widest format, EuRoC's 17 columns, with NumPy's default 25 bytes a value. */
const MAX_FILE_BYTES = 1024 * MIB;

const POSITION_NAME = /^(t|p|prsr|pos|.*(position|trans|translation))?[xyz]$/;
const ROTATION_NAME = /^((q|qrs|r|o|.*(quat|quaternion|ori|orientation|rot|rotation))[xyzw]|w)$/;
const NON_METER_UNIT = /(?:^|[[(_])(mm|cm)[\])]?$/i;

/** Converts header cells to the names in `COLUMNS`, for example `pos.x [m]` to `tx`. */
function normalizeColumnNames(header: readonly string[]): string[] {
  return header
    .map((cell) => cell.toLowerCase().replace(/[[(].*|^[^[(]*[\])]$|_[mnu]?s$|_m$/, ''))
    .map((cell) => cell.replace(/[\s_.%-]/g, ''))
    .filter(Boolean)
    .map((name) => {
      if (POSITION_NAME.test(name)) return `t${name.at(-1)}`;
      if (ROTATION_NAME.test(name)) return `q${name.at(-1)}`;
      return /^(t|time|stamp|.*headerstamp)$/.test(name) ? 'timestamp' : name;
    });
}

/** Returns the header's column names if it names all of `COLUMNS`, in any order and possibly among other columns. */
function parseHeaderColumns(header: readonly string[], columnCount: number): string[] | undefined {
  const allNames = normalizeColumnNames(header);
  // Names beyond `columnCount` are free text, or belong to empty columns.
  const names = allNames.length > columnCount ? allNames.filter((name) => COLUMNS.includes(name)) : allNames;
  if (names.length === COLUMNS.length - 1) names.unshift('timestamp');
  if (names.length === COLUMNS.length && !names.includes('timestamp')) names[0] = 'timestamp';
  const occursOnce = (name: string) => names.filter((other) => other === name).length === 1;
  return names.length === columnCount && names.includes('timestamp') && COLUMNS.slice(1).every(occursOnce)
    ? names
    : undefined;
}

/** Throws if the heading suggests a w-first quaternion, which contradicts the default TUM column order. */
function assertTumColumnOrder({ path, heading }: TextTable): void {
  const getNameSuffixes = (cells: readonly string[]) => normalizeColumnNames(cells).map((name) => name.at(-1));
  const header = heading.find((cells) => /wxyz|0123/.test(getNameSuffixes(cells).join('')));
  if (!header) return;
  throw new UserError(
    `${path}: its header "${header.join(' ')}" leaves the order of the quaternion unclear. Name the columns ${COLUMNS.join(', ')}, in the file's order`,
  );
}

function parseStampedPose(
  table: TextTable,
  row: TextTableRow,
  names: string[],
  columnIndices: number[],
  unitsPerS: number,
): StampedPose | undefined {
  assertColumnCount(table, row, names);
  const values = columnIndices.map((column) => parseNumberCell(table, row, column));
  if (!values.every(Number.isFinite)) return undefined;
  const [stamp, x, y, z, qx, qy, qz, qw] = values;
  const length = Math.sqrt(qx * qx + qy * qy + qz * qz + qw * qw);
  if (Math.abs(length - 1) > 0.1) {
    throw createRowError(table, row, `qx qy qz qw is not a rotation: its length is ${length.toPrecision(3)}, not 1`);
  }
  return { stampS: stamp / unitsPerS, pose: createPose([x, y, z], [qx, qy, qz, qw]) };
}

/** Identifies the format by the heading and the first two rows, which are all that `table` holds. */
function createParser(table: TextTable, onPose: PoseCallback): PoseRowParser & { readonly hasStamps: boolean } {
  const { path, heading, rows } = table;
  const columnCount = rows[0]?.cells.length;
  const units = heading.map((cells) => cells.flatMap((cell) => NON_METER_UNIT.exec(cell)?.[1] ?? []));
  const [unit] = units.find(({ length }) => length === 3) ?? [];
  if (unit) throw new UserError(`${path}: its header gives positions in ${unit}; they must be in meters`);
  const headerColumns = heading.map((header) => parseHeaderColumns(header, columnCount)).findLast(Boolean);
  if (!headerColumns && isMatrixTable(table)) return { ...createMatrixParser(table, onPose), hasStamps: false };

  const isEuroc =
    heading.some((header) => /p_?rs_?r_?x/i.test(header.join(''))) ||
    (!headerColumns && columnCount === EUROC_COLUMNS.length && Number(rows[0].cells[0]) > MIN_NANOSECOND_STAMP);
  const names = headerColumns ?? (isEuroc ? EUROC_COLUMNS.slice(0, Math.max(columnCount, COLUMNS.length)) : COLUMNS);
  if (!headerColumns && !isEuroc && columnCount === COLUMNS.length) assertTumColumnOrder(table);
  // `rostopic echo -p` writes the receive time first and the header stamp second, so the last match is used.
  const columnIndices = COLUMNS.map((name) => names.lastIndexOf(name));
  return {
    addRow: (row) => onPose(parseStampedPose(table, row, names, columnIndices, isEuroc ? 1e9 : 1), row),
    hasStamps: true,
  };
}

/** Streams a TUM, EuRoC or KITTI file, 4 x 4 matrix rows or an Open3D log, so memory grows only by the packed poses. */
export async function readTrajectoryFile(path: string, reporter: Reporter = SILENT_REPORTER): Promise<TrajectoryFile> {
  const builder = new TrajectoryBuilder();
  let entryCount = 0;
  let firstInvalidLine: number | undefined;
  const onPose: PoseCallback = (pose, { line }) => {
    entryCount++;
    if (pose) builder.add(pose);
    else firstInvalidLine ??= line;
  };

  const firstRows: TextTableRow[] = [];
  const startParser = (heading: TextTable['heading']) => {
    const started = createParser({ path, heading, rows: firstRows }, onPose);
    for (const row of firstRows) started.addRow(row);
    return started;
  };
  let parser: ReturnType<typeof startParser> | undefined;
  const onRow = (row: TextTableRow, heading: TextTable['heading']) => {
    if (parser) parser.addRow(row);
    else if (firstRows.push(row) === 2) parser = startParser(heading);
  };
  const heading = await scanTable(path, onRow, MAX_FILE_BYTES);
  parser ??= startParser(heading);
  parser.finish?.();

  const trajectory = builder.build().toSorted();
  if (trajectory.length === 0) throw new UserError(`${path} holds no poses: expected rows of "${COLUMNS.join(' ')}"`);
  if (trajectory.length < entryCount) {
    reporter.warn(
      `${path}: left out ${entryCount - trajectory.length} of ${entryCount} rows for a NaN or an infinity, the first at line ${firstInvalidLine}`,
    );
  }
  return { trajectory, unstampedRowCount: parser.hasStamps ? undefined : entryCount };
}

/** Reads a trajectory file as poses in meters, sorted by stamp in seconds. Throws if the format has no stamps. */
export async function readTrajectory(path: string, reporter?: Reporter): Promise<StampedPose[]> {
  const { trajectory, unstampedRowCount } = await readTrajectoryFile(path, reporter);
  if (unstampedRowCount)
    throw new UserError(`${path} holds pose matrices (KITTI, 4 x 4 rows or an Open3D log), which have no stamps`);
  return trajectory.toStampedPoses();
}

/** Formats poses as TUM text. Stamps keep full precision, so that other tools associate poses identically. */
export function formatTrajectory(poses: readonly StampedPose[]): string {
  const rows = poses.map(({ stampS, pose }) =>
    [stampS, ...[...pose.translation, ...pose.rotation].map((value) => value.toFixed(9))].join(' '),
  );
  return [`# ${COLUMNS.join(' ')}`, ...rows, ''].join('\n');
}
