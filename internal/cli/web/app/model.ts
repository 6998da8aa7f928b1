// What the server sends. The Go types of package web, and of its package content, say what the fields mean.

export interface Session { place: string; embedded: boolean; user: string; version: string }

export type Status = "planning" | "waiting" | "applying" | "succeeded" | "failed" | "cancelled";

export interface Stack {
  name: string;
  owner: string;
  limited?: boolean;
  resources: number;
  pending: number;
  last_run: { id: string; command: string; status: Status; started: string } | null;
  drift: { objects: number; run: string; checked: string } | null;
  needs: string[];
}

export interface Version { version: number; run: string; command: string; time: string }
export interface StackHistory { versions: Version[]; runs: RunRow[] }

export interface Resource { address: string; type: string; id?: string; notes?: string[] }
export interface Output { name: string; value: string; sensitive?: boolean }
export interface Pending { address: string; action: string; run: string; since: string; reason: string }
export interface Contents { resources: Resource[]; outputs: Output[]; pending: Pending[] }

export interface Party { run: string; calls: number; address: string; quarantined?: boolean }
export interface Wait { for: string; name: string; text: string; calls: number; holders: Party[] }

export interface RunRow {
  id: string;
  stack: string;
  estate?: boolean;
  command: string;
  status: Status;
  user?: string;
  host?: string;
  started: string;
  ended?: string;
  working?: number;
  waits?: Wait[];
}

export interface Counts { import: number; add: number; change: number; destroy: number; forget: number }
export interface Standing { folder: string; name: string; status: string; because?: string; counts: Counts }
export interface Diag { warning?: boolean; summary: string; detail?: string; address?: string; file?: string; line?: number }
export interface Review { round: number; plan: number; teams: string[]; expires: string; approved_by: string[]; own: boolean }

export interface Run extends RunRow {
  plans: number;
  lines: number;
  calls: { read: number; done: number; failed: number; pending: number };
  stacks: Standing[];
  diags: Diag[];
  more_diags: number;
  stopping: boolean;
  review: Review | null;
}

export type Action = "create" | "update" | "replace" | "delete" | "forget" | "drift" | "outputs" | "other";
export interface Member { folder?: string; address: string; differs?: string }
export interface Group { action: Action; title: string; lines: string[]; members: Member[] }
export interface Plan { counts: Counts; groups: Group[] }

export interface LogLine { stage: string; address?: string; action?: string; text?: string; took?: number }

export interface Trace {
  summary: string;
  advice: string;
  tables: { title: string; header: string[]; rows: string[][] }[];
  bars: import("../../report/timeline.js").Bar[];
  link: string;
}

export interface Worker { id: string; host: string; pool: string; slots: number; draining: boolean; version: string; since: string }
export interface Lock { limit: string; key: string; max: number; rate: boolean; holders: Party[]; waiters: Party[] }
export interface Fleet { workers: Worker[]; locks: Lock[]; runs: RunRow[] }
