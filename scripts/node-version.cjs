// Uses only syntax that Node 12 (Ubuntu 22.04) parses, so that its users get the message below and not a SyntaxError.
const requiredMajor = Number(require('../package.json').engines.node.replace('>=', ''));

if (parseInt(process.versions.node, 10) < requiredMajor) {
  console.error(
    `semfuse needs Node ${requiredMajor} or later, and this is Node ${process.versions.node}.\n` +
      "Ubuntu's own nodejs package is too old. Install a current one from https://nodejs.org/en/download\n" +
      'or with: sudo snap install node --classic',
  );
  process.exit(1);
}
