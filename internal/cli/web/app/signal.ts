import { useLayoutEffect, useState } from "preact/hooks";

/** A value that is shared by the whole page. */
export class Signal<T> {
  private listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const tell of this.listeners) tell(value);
  }

  /** Gives the value, and renders the calling component again when it changes. */
  use(): T {
    const [, setSeen] = useState(this.value);
    useLayoutEffect(() => {
      this.listeners.add(setSeen);
      setSeen(this.value);
      return () => { this.listeners.delete(setSeen); };
    }, []);
    return this.value;
  }
}
