// What a person has made of each image and not saved yet, the latest first. Editing one version never replaces another.
import { same } from "./labels.js";

export class Drafts {
  // Two stores, each by file.
  constructor(latest, earlier) {
    Object.assign(this, { latest, earlier });
  }

  of(file) {
    const latest = this.latest.get(file);
    return latest === null ? [] : [latest, ...(this.earlier.get(file) ?? [])];
  }

  set(file, versions) {
    const [latest = null, ...earlier] = distinct(versions);
    this.earlier.set(file, earlier.length ? earlier : null);
    this.latest.set(file, latest);
  }

  // After those that it has.
  add(file, versions) {
    this.set(file, [...this.of(file), ...versions]);
  }

  edit(file, before, after) {
    this.set(file, [after, ...this.of(file).filter((version) => !same(version, before))]);
  }
}

export const distinct = (versions) =>
  versions.filter((version, at) => version !== null && versions.findIndex((other) => same(other, version)) === at);
