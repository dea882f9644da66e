// Opens a bag's database without creating, changing or deleting a file in its directory.
import { closeSync, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { pathToFileURL } from 'node:url';

const WAL_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const MAX_PAGE_BYTES = 65_536;

/** Whether the write-ahead log has a commit frame with its header's salt. See sqlite.org/fileformat.html, section 4. */
function hasCommittedTransaction(walPath: string): boolean {
  if (!existsSync(walPath)) return false;
  using cleanup = new DisposableStack();
  const descriptor = cleanup.adopt(openSync(walPath, 'r'), closeSync);
  const header = Buffer.alloc(WAL_HEADER_BYTES);
  readSync(descriptor, header);
  const frameBytes = FRAME_HEADER_BYTES + Math.min(header.readUInt32BE(8), MAX_PAGE_BYTES);
  const frame = Buffer.alloc(frameBytes);
  for (let offset = WAL_HEADER_BYTES; ; offset += frameBytes) {
    if (readSync(descriptor, frame, { position: offset }) < frameBytes) return false;
    if (!frame.subarray(8, 16).equals(header.subarray(16, 24))) return false;
    if (frame.readUInt32BE(4) !== 0) return true;
  }
}

/** Includes the messages that a crash left in the write-ahead log, and accepts a truncated file. */
export function openReadOnlyDatabase(path: string): DatabaseSync {
  const realPath = realpathSync(path);
  const url = pathToFileURL(realPath);
  // `immutable` ignores the log. `unix-none` reads it without locks, but on closing deletes one that has no commit.
  url.search = hasCommittedTransaction(`${realPath}-wal`) ? 'vfs=unix-none' : 'immutable=1';
  const database = new DatabaseSync(url, { readOnly: true, defensive: false });
  // The first keeps the log's index in memory, not in a `-shm` file. The second skips the check of the file's size.
  database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON');
  return database;
}
