import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const FAST_DDS_PROFILE = {
  path: fileURLToPath(new URL('../../../launch/fastdds.xml', import.meta.url)),
  /** Returns the name of the environment variable that selects the profile file, which Fast DDS 3 renamed. */
  getVariableName: ({ ROS_DISTRO = '' }: NodeJS.ProcessEnv): string =>
    `${['humble', 'iron', 'jazzy'].includes(ROS_DISTRO) ? 'FASTRTPS' : 'FASTDDS'}_DEFAULT_PROFILES_FILE`,
};

/**
 * Selects semfuse's Fast DDS profile in `env`, because the default shared-memory segment is too small for images. An
 * existing transport configuration is left unchanged.
 */
export function applyFastDdsProfile(env: NodeJS.ProcessEnv): void {
  const isConfigured =
    env.FASTRTPS_DEFAULT_PROFILES_FILE ||
    env.FASTDDS_DEFAULT_PROFILES_FILE ||
    env.FASTDDS_BUILTIN_TRANSPORTS ||
    ['DEFAULT_FASTRTPS_PROFILES.xml', 'DEFAULT_FASTDDS_PROFILES.xml'].some((name) => existsSync(name));
  if (!isConfigured) env[FAST_DDS_PROFILE.getVariableName(env)] = FAST_DDS_PROFILE.path;
}

/** Without `RMW_IMPLEMENTATION`, ROS 2 uses Fast DDS if it is installed. */
function usesFastDds({ RMW_IMPLEMENTATION, AMENT_PREFIX_PATH = '' }: NodeJS.ProcessEnv): boolean {
  if (RMW_IMPLEMENTATION) return RMW_IMPLEMENTATION.startsWith('rmw_fastrtps');
  const indexEntry = 'share/ament_index/resource_index/rmw_typesupport/rmw_fastrtps_cpp';
  return AMENT_PREFIX_PATH.split(delimiter).some((prefix) => existsSync(join(prefix, indexEntry)));
}

/** Returns the likely reason that the middleware selected by `env` drops large images, and the fix. */
export function formatImageLossHint(env: NodeJS.ProcessEnv): string {
  return usesFastDds(env)
    ? `Fast DDS loses large images unless the driver, too, is started with ${FAST_DDS_PROFILE.getVariableName(env)}=${FAST_DDS_PROFILE.path}`
    : `${env.RMW_IMPLEMENTATION || 'The middleware'} may be dropping large images. Check the network's bandwidth and the size of the receive buffers (net.core.rmem_max)`;
}
