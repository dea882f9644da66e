import type { Mapper, MapperOptions, Reporter } from './types.js';

/** Opens a mapper. The first call downloads the network and, if WebGPU has no adapter, a software Vulkan driver. */
export async function openMapper(options: MapperOptions = {}, reporter?: Reporter): Promise<Mapper> {
  // Imported dynamically, so that a program that only reads or scores does not load WebGPU.
  return (await import('./session.js')).openLibraryMapper(options, reporter);
}
