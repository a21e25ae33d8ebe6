/** In the pixels of the upright image. */
export type Point = [x: number, y: number];

export interface Region {
  /** The text, or the name of a class. */
  text: string;
  /** The probability that it is a wanted text, and is read right. */
  confidence: number;
  /** Clockwise from the text's top left. */
  points: [Point, Point, Point, Point];
}

/** `confidence` and `reasons` need a site's graph, or one that was exported with --reasons. */
export interface Reading {
  regions: Region[];
  /** The probability that all the texts are right, and that none is missed. */
  confidence?: number;
  /** Why the confidence is below 0.9, if it is. */
  reasons?: string[];
}

/** Every code that `reasons` can have. */
export const REASONS: string[];

export class Reader {
  private constructor();
  /** Loads a file from `glyphsmith export --standalone`: by default, the one beside this module. */
  static load(model?: string | URL | Uint8Array): Promise<Reader>;
  /** Takes a file, an image, a video, a canvas or its pixels. A model of crops gives one region. */
  read(image: ImageBitmapSource): Promise<Region[]>;
  /** The same, with the confidence of the image as a whole. */
  readImage(image: ImageBitmapSource): Promise<Reading>;
  /** Frees the model's memory. */
  close(): Promise<void>;
}
