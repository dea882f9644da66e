import type { Header, Time } from './standard.js';

/** Converts a ROS time to seconds, as the nearest double. */
export function fromTime({ sec, nanosec }: Time): number {
  const totalNs = sec * 1e9 + nanosec;
  return Number.isSafeInteger(totalNs) ? totalNs / 1e9 : sec + nanosec / 1e9;
}

/**
 * Converts seconds to a ROS time. A double resolves a current Unix time to 0.2 µs, so the result is rounded to
 * microseconds if that converts back to the same double.
 */
export function toTime(stampS: number): Time {
  const sec = Math.floor(stampS);
  const roundToUnit = (unitNs: number): Time => {
    const nanosec = Math.round(((stampS - sec) * 1e9) / unitNs) * unitNs;
    return nanosec < 1e9 ? { sec, nanosec } : { sec: sec + 1, nanosec: 0 };
  };
  const inMicroseconds = roundToUnit(1000);
  return fromTime(inMicroseconds) === stampS ? inMicroseconds : roundToUnit(1);
}

export function toHeader(stampS: number, frame: string): Header {
  return { stamp: toTime(stampS), frame_id: frame };
}

export function getMessageStampS({ header }: { readonly header: Header }): number {
  return fromTime(header.stamp);
}
