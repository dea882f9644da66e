const MAX_NAME_LENGTH = 200;

/** A Python global referenced by a pickle. Its name is only compared, never resolved. */
export class PickleGlobal {
  readonly text: string;

  constructor(...parts: unknown[]) {
    this.text = parts.map((part) => (typeof part === 'string' && part.length < MAX_NAME_LENGTH ? part : '')).join('.');
  }
}

/** A call requested by a pickle. It is recorded and never executed. */
export class PickleCall {
  constructor(
    readonly name: string,
    readonly args: unknown[],
  ) {}
}

/** A persistent id, which refers to data stored outside the pickle. */
export class PicklePersistentId {
  constructor(readonly id: unknown) {}
}

/** Far above the count for any checkpoint, whose pickle contains only names and shapes. */
const MAX_INSTRUCTIONS = 1_000_000;

function createCall(callee: unknown, args: unknown): unknown {
  if (!(callee instanceof PickleGlobal) || !Array.isArray(args)) return new PickleCall('', []);
  if (callee.text !== 'collections.OrderedDict') return new PickleCall(callee.text, args);
  // Python 2 passes the items as an argument; Python 3 sets them afterward. The list is emptied, so that a malicious
  // pickle cannot copy one long list repeatedly.
  return new Map((args[0] as [unknown, unknown][] | undefined)?.splice(0));
}

/** Reads one binary pickle at byte `start`. Lists, tuples and sets become arrays, dicts Maps, and bytes strings. */
export function readPickle(
  bytes: Buffer,
  start = 0,
): { value: unknown; references: PicklePersistentId[]; end: number } {
  let offset = start;
  let stack: unknown[] = [];
  const outerStacks: unknown[][] = [];
  const references: PicklePersistentId[] = [];
  const memo = new Map<number, unknown>();

  const readBytes = (count: number): Buffer => {
    if (count > bytes.length - offset) throw new Error('it is truncated');
    return bytes.subarray(offset, (offset += count));
  };
  const readUnsigned = (size: number) => readBytes(size).readUIntLE(0, size);
  const readLine = () =>
    readBytes((bytes.indexOf('\n', offset) + 1 || Infinity) - offset)
      .toString('latin1')
      .trim();
  const popItems = (count: number) => stack.splice(-count);
  const popToMark = (): unknown[] => {
    const items = stack;
    stack = outerStacks.pop() ?? [];
    return items;
  };
  const addItems = (items: unknown[]): void => {
    const target = stack.at(-1);
    if (Array.isArray(target)) for (const item of items) target.push(item);
    if (target instanceof Map) for (let i = 0; i < items.length; i += 2) target.set(items[i], items[i + 1]);
  };
  const decodeLong = (digits: Buffer) =>
    digits.reduceRight((sum, digit) => 256 * sum + digit, -((digits.at(-1) ?? 0) >> 7));

  /** Handlers of the opcodes that push a value onto the stack. */
  const valueOpcodes: Record<string, (() => unknown) | undefined> = {
    N: () => null,
    '\x88': () => true,
    '\x89': () => false,
    K: () => readUnsigned(1),
    M: () => readUnsigned(2),
    J: () => readBytes(4).readInt32LE(),
    '\x8a': () => decodeLong(readBytes(readUnsigned(1))),
    G: () => readBytes(8).readDoubleBE(),
    U: () => readBytes(readUnsigned(1)).toString('latin1'),
    C: () => readBytes(readUnsigned(1)).toString('latin1'),
    T: () => readBytes(readUnsigned(4)).toString('latin1'),
    B: () => readBytes(readUnsigned(4)).toString('latin1'),
    '\x8c': () => readBytes(readUnsigned(1)).toString(),
    X: () => readBytes(readUnsigned(4)).toString(),
    '}': () => new Map(),
    ']': () => [],
    ')': () => [],
    '\x85': () => popItems(1),
    '\x86': () => popItems(2),
    '\x87': () => popItems(3),
    t: popToMark,
    // EMPTY_SET and FROZENSET
    '\x8f': () => [],
    '\x91': popToMark,
    c: () => new PickleGlobal(readLine(), readLine()),
    '\x93': () => new PickleGlobal(...popItems(2)),
    R: () => createCall(...(popItems(2) as [unknown, unknown])),
    '\x81': () => createCall(...(popItems(2) as [unknown, unknown])),
    Q: () => references[references.push(new PicklePersistentId(stack.pop())) - 1],
    h: () => memo.get(readUnsigned(1)),
    j: () => memo.get(readUnsigned(4)),
  };
  const stackOpcodes: Record<string, (() => unknown) | undefined> = {
    '\x80': () => readBytes(1),
    '\x95': () => readBytes(8),
    '(': () => (outerStacks.push(stack), (stack = [])),
    q: () => memo.set(readUnsigned(1), stack.at(-1)),
    r: () => memo.set(readUnsigned(4), stack.at(-1)),
    '\x94': () => memo.set(memo.size, stack.at(-1)),
    a: () => addItems(popItems(1)),
    s: () => addItems(popItems(2)),
    e: () => addItems(popToMark()),
    u: () => addItems(popToMark()),
    // ADDITEMS
    '\x90': () => addItems(popToMark()),
    // POP and POP_MARK discard the duplicate of an object in a reference cycle, such as a scheduler's bound method.
    '0': () => (stack.length > 0 ? stack.pop() : popToMark()),
    '1': popToMark,
    // BUILD: discard the object's state, which tensors do not need.
    b: () => popItems(1),
  };

  for (let instructionCount = 0; instructionCount < MAX_INSTRUCTIONS; instructionCount++) {
    const opcode = String.fromCharCode(readUnsigned(1));
    if (opcode === '.') return { value: stack.pop(), references, end: offset };
    const [createValue, action] = [valueOpcodes[opcode], stackOpcodes[opcode]];
    if (createValue) {
      // Evaluate before pushing, because the handler may replace `stack`.
      const value = createValue();
      stack.push(value);
    } else if (action) action();
    else throw new Error(`its pickle has an unsupported opcode at byte ${offset - 1}`);
  }
  throw new Error(`its pickle has over ${MAX_INSTRUCTIONS} instructions`);
}
