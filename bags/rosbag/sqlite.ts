import { statSync } from 'node:fs';
import type { DatabaseSync } from 'node:sqlite';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { openReadOnlyDatabase } from './sqlite-open.js';
import { createBagChannel, type BagChannel, type StorageFile } from './storage.js';

/** Returns the file size implied by the page size and page count in the SQLite header. */
function getDeclaredSize(fileHeader: Buffer): number {
  const pageSize = fileHeader.readUInt16BE(16);
  return (pageSize === 1 ? 0x10000 : pageSize) * fileHeader.readUInt32BE(28);
}

/** Opens a rosbag2 sqlite3 file. `fileHeader` is the first 32 bytes of the file. */
export function openSqliteStorage(path: string, name: string, fileHeader: Buffer, reporter: Reporter): StorageFile {
  using cleanupOnError = new DisposableStack();
  let database: DatabaseSync;
  const channels = new Map<number, BagChannel>();
  try {
    database = cleanupOnError.use(openReadOnlyDatabase(path));
    for (const row of database.prepare('SELECT id, name, type, serialization_format AS format FROM topics').all()) {
      channels.set(
        row.id as number,
        createBagChannel(`${row.name as string}`, `${row.type as string}`, row.format as string),
      );
    }
    database.prepare('SELECT id, topic_id, data FROM messages LIMIT 0');
  } catch (error) {
    throw new UserError(`cannot read ${name} as a rosbag2 database: ${getErrorMessage(error)}`);
  }
  // A cleanly closed file has the size that its header declares.
  const missingBytes = getDeclaredSize(fileHeader) - statSync(path).size;

  const selectData = database.prepare('SELECT data FROM messages WHERE id = ?');
  const readData = (id: number) => selectData.get(id)!.data as Uint8Array;

  function getLastRowId(): number {
    try {
      return database.prepare('SELECT max(id) AS id FROM messages').get()!.id as number;
    } catch {
      return Infinity;
    }
  }

  const file: StorageFile = {
    getChannels: () => channels.values(),

    *scan() {
      const lastRowId = getLastRowId();
      let rowId = 0;
      let isTruncated = missingBytes > 0;
      try {
        const rows = database.prepare('SELECT id, topic_id, length(data) AS length FROM messages ORDER BY id');
        for (const row of rows.iterate()) {
          const { id, topic_id, length } = row as Record<string, number>;
          // Listing a row does not read the overflow pages of a large message, so check that they exist.
          if (isTruncated) readData(id);
          rowId = id;
          const channel = channels.get(topic_id);
          if (channel) yield [{ file, channel, offset: rowId, length }, rowId / lastRowId];
        }
      } catch (error) {
        if (missingBytes === 0)
          throw new UserError(`${name} is corrupt after message ${rowId}: ${getErrorMessage(error)}`);
        isTruncated = true;
      }
      if (isTruncated) reporter.warn(`${name} is truncated; using its first ${rowId} messages`);
    },

    read: ({ offset: rowId }) => readData(rowId),
    describeLocation: ({ offset: rowId }) => `${name} at message ${rowId}`,
    close: () => database.close(),
  };
  cleanupOnError.move();
  return file;
}
