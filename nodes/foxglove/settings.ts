import { z } from 'zod';
import { createNumberSchema, defineSetting } from '../../core/runtime/settings.js';

/** Normalizes a URL to the Origin header's form: no path and no default port. Desktop apps may use a custom scheme. */
const origin = z
  .url({ hostname: /./, error: 'expected an origin such as https://viewer.example.com' })
  .transform((url) => new URL(url))
  .transform(({ protocol, host }) => `${protocol}//${host}`);

export const foxgloveSettings = z.object({
  port: defineSetting(
    createNumberSchema().int().min(0).max(65535).default(8765),
    'N',
    'port of the Foxglove server; 0 selects a free port',
  ),
  host: defineSetting(
    z.string().min(1).default('127.0.0.1'),
    'ADDRESS',
    'address on which the Foxglove server listens; 0.0.0.0 exposes the camera images and the map to the whole network',
  ),
  allowOrigins: defineSetting(
    z.preprocess((list) => (typeof list === 'string' ? list.split(',') : list), z.array(origin)).default([]),
    'URL,...',
    'additional web origins that may connect, such as a self-hosted viewer',
  ),
  bandwidth: defineSetting(createNumberSchema().min(0.01).default(1), 'MB_PER_S', 'bandwidth limit for each viewer'),
  control: defineSetting(
    z.boolean().default(false),
    undefined,
    'let viewers call services and set parameters even when --host is not loopback',
  ),
});

export type FoxgloveSettings = z.output<typeof foxgloveSettings>;
