// node 1-map-a-recording.mjs OUT [SOURCE] [FRAMES]
// Maps a recording, or the generated room if SOURCE is omitted, saves a run directory, and scores the trajectory.
import { openGeneratedRoom, openMapper, openSource, scoreTrajectory } from 'semfuse';

const [outputDirectory, sourcePath, maxFrameCount = 60] = process.argv.slice(2);
const source = sourcePath ? await openSource(sourcePath) : await openGeneratedRoom();
const mapper = await openMapper();
try {
  for (let index = 0; index < Math.min(maxFrameCount, source.stampsS.length); index++) {
    await mapper.process(await source.readFrame(index));
  }
  await mapper.save(outputDirectory);

  const { labels } = await mapper.cloud();
  for (const { id, name } of mapper.labelSet.classes) {
    const fraction = labels.filter((label) => label === id).length / labels.length;
    if (fraction > 0.02) console.log(`${name}: ${Math.round(100 * fraction)} % of the map`);
  }
  if (source.poses.length > 0) {
    const { ate } = scoreTrajectory(source.poses, await mapper.trajectory());
    console.log(`ATE: ${(100 * ate.rmse).toFixed(2)} cm`);
  }
} finally {
  await mapper.close();
  source.close();
}
