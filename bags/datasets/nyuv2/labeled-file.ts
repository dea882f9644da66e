import { resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { Dataset, File, Group, Reference } from 'h5wasm/node';
import { getErrorMessage, UserError } from '../../../core/runtime/errors.js';
import type { ColorImage, DepthImage, LabelImage } from '../../../core/geometry/frame.js';

export const NYUV2_LABELED_FILE_NAME = 'nyu_depth_v2_labeled.mat';
const MAX_SIDE_PX = 4096;
const MAX_IMAGE_COUNT = 1_000_000;

/** HDF5 errors contain a call stack, whose last entry is the root cause. */
const getRootCause = (error: unknown): string =>
  [...getErrorMessage(error).matchAll(/\(\): (.*)/g)].at(-1)?.[1] ?? getErrorMessage(error);

/** Reader of NYUv2's labeled images in MATLAB 7.3 (HDF5) format. Images are read on demand; indices are 0-based. */
export class Nyuv2LabeledFile {
  readonly imageCount: number;
  readonly width: number;
  readonly height: number;
  readonly #path: string;
  readonly #file: File;
  #isOpen = true;
  #namesByReference: Map<string, string> | undefined;

  static async open(path: string): Promise<Nyuv2LabeledFile> {
    const hdf5 = await import('h5wasm/node');
    (await hdf5.ready).activate_throwing_error_handler();
    let file: File | undefined;
    try {
      file = new hdf5.File(resolve(path), 'r');
      return new Nyuv2LabeledFile(path, file);
    } catch (error) {
      file?.close();
      throw new UserError(`cannot read ${path} as NYUv2's labeled file (MATLAB 7.3): ${getRootCause(error)}`);
    }
  }

  private constructor(path: string, file: File) {
    this.#path = path;
    this.#file = file;
    const shape = this.#getVariable('images').shape ?? [];
    [this.imageCount, , this.width, this.height] = shape;
    if (
      shape.length !== 4 ||
      shape[1] !== 3 ||
      this.imageCount > MAX_IMAGE_COUNT ||
      Math.max(...shape.slice(2)) > MAX_SIDE_PX
    ) {
      throw new Error(`images has the shape (${shape.join(', ')}); expected a shape such as (1449, 3, 640, 480)`);
    }
    for (const name of ['depths', 'rawDepths', 'labels'].filter((name) => this.hasVariable(name))) {
      const otherShape = this.#getVariable(name).shape?.join(', ');
      if (otherShape !== shape.toSpliced(1, 1).join(', '))
        throw new Error(`${name} has the shape (${otherShape}), which does not match images`);
    }
  }

  hasVariable(name: string): boolean {
    return this.#file.keys().includes(name);
  }

  readColor(index: number): Promise<ColorImage> {
    return this.#readImage('images', index, new Uint8Array(3 * this.width * this.height));
  }

  /** Returns inpainted depth in meters, or raw depth if the file has only `rawDepths`. */
  readDepth(index: number): Promise<DepthImage> {
    const name = this.hasVariable('depths') || !this.hasVariable('rawDepths') ? 'depths' : 'rawDepths';
    return this.#readImage(name, index, new Float32Array(this.width * this.height));
  }

  /** Returns ids of the 894-class label set. */
  readLabels(index: number): Promise<LabelImage> {
    return this.#readImage('labels', index, new Uint16Array(this.width * this.height));
  }

  /** Reads a cell array with one string per image. */
  readStrings(name: string): string[] {
    return this.#withErrorContext(name, () => {
      const cells = this.#getVariable(name);
      if (cells.metadata.total_size !== this.imageCount) throw new Error('it does not have one entry for each image');
      // Index the references once; HDF5 would search the entire file to resolve each one.
      const strings = this.#file.get('#refs#') as Group;
      const getReferenceKey = (reference: Reference) => reference.ref_data.join();
      this.#namesByReference ??= new Map(
        strings.keys().map((key) => [getReferenceKey((strings.get(key) as Dataset).create_reference()), key]),
      );
      return (cells.value as Reference[]).map((reference) => {
        const key = this.#namesByReference!.get(getReferenceKey(reference));
        return key ? String.fromCharCode(...((strings.get(key) as Dataset).value as Uint16Array)) : '';
      });
    });
  }

  close(): void {
    if (this.#isOpen) this.#file.close();
    this.#isOpen = false;
  }

  #getVariable(name: string): Dataset {
    if (!this.hasVariable(name)) throw new Error(`it has no variable ${name}`);
    return this.#file.get(name) as Dataset;
  }

  #withErrorContext<Result>(description: string, read: () => Result): Result {
    try {
      return read();
    } catch (error) {
      throw new UserError(`cannot read ${description} in ${this.#path}: ${getRootCause(error)}`);
    }
  }

  /** Converts MATLAB's planar, column-major layout to interleaved, row-major pixels. */
  async #readImage<Pixels extends Uint8Array | Uint16Array | Float32Array>(name: string, index: number, data: Pixels) {
    // HDF5 reads are synchronous, so yield to the event loop first.
    await setImmediate();
    const { width, height } = this;
    const stored = this.#withErrorContext(
      `${name} ${index + 1}`,
      () => this.#getVariable(name).slice([[index, index + 1]]) as Pixels,
    );
    const channels = data.length / (width * height);
    for (let channel = 0, sourceIndex = 0; channel < channels; channel++) {
      for (let x = 0; x < width; x++) {
        for (let y = 0; y < height; y++) data[channels * (y * width + x) + channel] = stored[sourceIndex++];
      }
    }
    return { width, height, data };
  }
}
