import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Returns whether the ROS interface package `name` is built and on `AMENT_PREFIX_PATH`. */
export const hasRosInterfaces = (name: string): boolean =>
  (process.env.AMENT_PREFIX_PATH ?? '')
    .split(delimiter)
    .some((prefix) => existsSync(join(prefix, 'share/ament_index/resource_index/rosidl_interfaces', name)));
