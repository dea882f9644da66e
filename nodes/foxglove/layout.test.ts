import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { SERVICES, TOPICS } from '../topics.js';

const readLaunchFile = (name) => readFileSync(new URL(`../../../launch/${name}`, import.meta.url), 'utf8');
const topics = Object.values(TOPICS).flat();

for (const file of ['foxglove-layout.json', 'foxglove-live.json', 'foxglove-offline.json']) {
  describe(`the layout ${file}`, () => {
    const text = readLaunchFile(file);

    it('makes every tile topic visible, since unlisted topics are hidden', () => {
      const { topics } = JSON.parse(text).configById['3D!map'];
      for (const { name } of TOPICS.tiles) assert.equal(topics[name]?.visible, true, name);
    });

    it('references only existing topics, services and message fields', () => {
      const names = [...topics, ...Object.values(SERVICES)].map(({ name }) => name);
      const paths = [...text.matchAll(/"(\/[\w/]+)(?:\.(\w+))?"/g)];
      assert.ok(paths.length > TOPICS.tiles.length);
      for (const [, topic, field] of paths) {
        assert.ok(names.includes(topic), topic);
        if (field) assert.match(topics.find(({ name }) => name === topic).type.schema, new RegExp(` ${field}$`, 'm'));
      }
    });
  });
}

describe('the RViz configuration', () => {
  it('subscribes to each topic with the matching type and durability', () => {
    for (const { Class, Topic } of parse(readLaunchFile('semfuse.rviz'))['Visualization Manager'].Displays) {
      const { type, qos } = topics.find(({ name }) => name === Topic.Value);
      assert.equal(Class.split('/')[1].replace(/^Map$/, 'OccupancyGrid'), type.name.split('/')[2]);
      assert.equal(Topic['Durability Policy'], qos.latched ? 'Transient Local' : 'Volatile');
    }
  });
});
