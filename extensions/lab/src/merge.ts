// Joins a tab's notebook with the file that something else has changed, cell by cell. It imports nothing, so
// that Node can run it for the tests.

export type Metadata = Record<string, unknown>;

export interface Cell {
  id: string;
  cell_type: string;
  source: string;
  metadata: Metadata;
  attachments?: unknown;
  outputs?: unknown[];
  execution_count?: number | null;
}

export interface Versions {
  /** The file as the tab last read or wrote it. */
  base: Cell[];
  mine: Cell[];
  /** The file now. A notebook from before format 4.5 has no ids. */
  theirs: (Omit<Cell, "id"> & { id?: string })[];
  /** By cell, the unsaved sources that the tab has run. The server may have written one into the file. */
  ran: Record<string, string[]>;
  /** The cells that the tab has run since `base`. */
  executed: string[];
}

export interface Merged {
  cells: Cell[];
  /** With the tab's ids: the next `base`. */
  theirs: Cell[];
  /** The number of cells that both have edited. Their version follows the tab's. */
  conflicts: number;
}

/** What says how a cell was run, and so goes with its outputs. */
const OF_OUTPUTS = ["execution", "trusted"];

/** `whoseOutputs` may know better than the rule that the tab's new outputs come first. */
export function merge(
  versions: Versions,
  newId: () => string,
  whoseOutputs: (theirs: Cell, hasChanged: boolean) => "mine" | "theirs" | undefined = () => undefined,
): Merged {
  const identified = identify(versions, newId);
  const [base, mine, theirs] = [byId(versions.base), byId(versions.mine), byId(identified)];
  const isEdited = (cell: Cell) => !isSameText(cell, base.get(cell.id));
  const isTheirEdit = (cell: Cell) => isEdited(cell) && !versions.ran[cell.id]?.includes(cell.source);
  // JupyterLab shows an empty cell for a file that has none.
  const isPlaceholder = (cell: Cell) => base.size === 1 && !cell.source && mine.size > 1;
  const kept = new Map<string, Cell[]>();
  let conflicts = 0;
  for (const id of new Set([...mine.keys(), ...theirs.keys()])) {
    const [before, my, their] = [base.get(id), mine.get(id), theirs.get(id)];
    if (my && their) {
      const isConflict = isEdited(my) && isTheirEdit(their) && !isSameText(my, their);
      const text = isTheirEdit(their) && !isConflict ? their : my;
      const hasChanged = !isSameOutput(their, before);
      const isNews = hasChanged && isSameOutput(my, before) && !isConflict;
      const side = whoseOutputs(their, hasChanged) ?? (isNews ? "theirs" : "mine");
      const run = text.cell_type !== my.cell_type || side === "theirs" ? their : my;
      const metadata = mergeMetadata(before?.metadata ?? {}, my.metadata, their.metadata);
      const cell = combine(text, run.cell_type === text.cell_type ? run : text, metadata);
      kept.set(id, isConflict ? [cell, { ...their, id: newId() }] : [cell]);
      conflicts += Number(isConflict);
    } else if (my && (isEdited(my) || versions.executed.includes(id) || isPlaceholder(my))) {
      kept.set(id, [my]);
    } else if (their && isTheirEdit(their)) {
      kept.set(id, [their]);
    }
  }
  const ids = order([...base.keys()], [...mine.keys()], [...theirs.keys()]);
  return { cells: ids.flatMap((id) => kept.get(id) ?? []), theirs: identified, conflicts };
}

/** Key by key. Where both have changed one, the tab's value stays. */
export function mergeMetadata(base: Metadata, mine: Metadata, theirs: Metadata): Metadata {
  const keys = [...new Set([...Object.keys(mine), ...Object.keys(theirs)])];
  const entries = keys.map((key) => [key, isEqual(mine[key], base[key]) ? theirs[key] : mine[key]] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function isEqual(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...keys].every((key) => isEqual((a as Metadata)[key], (b as Metadata)[key]));
}

export function isSameText(a: Cell, b: Cell | undefined): boolean {
  return (
    a.cell_type === b?.cell_type && a.source === b.source && isEqual(a.attachments ?? {}, b.attachments ?? {})
  );
}

export function isSameOutput(a: Cell, b: Cell | undefined): boolean {
  return (
    (a.execution_count ?? null) === (b?.execution_count ?? null) && isEqual(a.outputs ?? [], b?.outputs ?? [])
  );
}

function byId(cells: Cell[]): Map<string, Cell> {
  return new Map(cells.map((cell) => [cell.id, cell]));
}

function combine(text: Cell, run: Cell, metadata: Metadata): Cell {
  const entries = [
    ...Object.entries(metadata).filter(([key]) => !OF_OUTPUTS.includes(key)),
    ...Object.entries(run.metadata).filter(([key]) => OF_OUTPUTS.includes(key)),
  ];
  const { outputs, execution_count } = run;
  return { ...text, ...(outputs && { outputs, execution_count }), metadata: Object.fromEntries(entries) };
}

/** Where the file has no ids, or has been made anew, cells are known by their source and then by their place. */
function identify({ base, mine, theirs, ran }: Versions, newId: () => string): Cell[] {
  const known = new Set([...base, ...mine].map(({ id }) => id));
  const seen = new Set<string>();
  const unique = (wanted: string | undefined) => {
    const id = wanted && !seen.has(wanted) ? wanted : newId();
    seen.add(id);
    return id;
  };
  if (theirs.some(({ id }) => base.some((cell) => cell.id === id)))
    return theirs.map((cell) => ({ ...cell, id: unique(cell.id) }));

  const ids = theirs.map(({ id }) => (id && known.has(id) ? id : undefined));
  const sources = [
    ...base.map(({ id, source }) => ({ id, source })),
    ...Object.entries(ran).flatMap(([id, each]) => each.map((source) => ({ id, source }))),
    ...mine.map(({ id, source }) => ({ id, source })),
  ];
  theirs.forEach((cell, index) => {
    ids[index] ??= sources.find(({ id, source }) => source === cell.source && !ids.includes(id))?.id;
  });
  theirs.forEach((_, index) => {
    const previous = index ? base.findIndex(({ id }) => id === ids[index - 1]) : -1;
    const next = index && previous < 0 ? undefined : base[previous + 1];
    if (!ids[index] && next?.source && !ids.includes(next.id)) ids[index] = next.id;
  });
  return theirs.map((cell, index) => ({ ...cell, id: unique(ids[index] ?? cell.id) }));
}

/** Their order, unless the tab has moved cells. A cell that only the other side has follows its neighbour. */
function order(base: string[], mine: string[], theirs: string[]): string[] {
  const common = (ids: string[], others: string[]) => ids.filter((id) => others.includes(id));
  const hasMoved = !isEqual(common(base, mine), common(mine, base));
  const [ids, others] = hasMoved ? [[...mine], theirs] : [[...theirs], mine];
  others.forEach((id, index) => {
    if (!ids.includes(id)) ids.splice(ids.indexOf(others[index - 1] ?? "") + 1, 0, id);
  });
  return ids;
}
