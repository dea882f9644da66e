/** Disjoint sets over the integers 0 to `count` - 1. */
export class UnionFind {
  readonly #parents: Int32Array;

  constructor(count: number) {
    this.#parents = new Int32Array(count).map((_, member) => member);
  }

  findRoot(member: number): number {
    const parents = this.#parents;
    while (parents[member] !== member) member = parents[member] = parents[parents[member]];
    return member;
  }

  /** Merges the two sets. The root of `target` remains the root. */
  union(target: number, other: number): void {
    this.#parents[this.findRoot(other)] = this.findRoot(target);
  }
}

/** Groups `members` by key, in order of each key's first occurrence. */
export function groupIndicesBy(members: Iterable<number>, getKey: (member: number) => number): number[][] {
  const groups = new Map<number, number[]>();
  for (const member of members) {
    const key = getKey(member);
    const group = groups.get(key);
    if (group) group.push(member);
    else groups.set(key, [member]);
  }
  return [...groups.values()];
}
