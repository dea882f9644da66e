export const DEVICE_CHOICES = ['auto', 'gpu', 'cpu'] as const;

/** The device that runs kernels and networks. `auto` prefers a discrete GPU, then an integrated GPU, then the CPU. */
export type DeviceChoice = (typeof DEVICE_CHOICES)[number];
