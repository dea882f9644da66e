// node 3-score-files.mjs REFERENCE ESTIMATE
// Scores one trajectory against another: files, bags, recordings or run directories. Requires no GPU or Vulkan driver.
import { score, UserError } from 'semfuse';

const [reference, estimate] = process.argv.slice(2);
try {
  const { ate } = await score('trajectory', reference, estimate, { maxGap: 0.02 });
  console.log(`ATE: ${(100 * ate.rmse).toFixed(2)} cm over ${ate.pairs} poses`);
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
