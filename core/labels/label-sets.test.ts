import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';
import { findClassIdByRole } from './class-names.js';
import { assertLabelSetMappable, createLabelIdMap, getScoringLabelSetName } from './label-mapping.js';
import { readLabelSet, writeLabelSet } from '../io/label-set-file.js';
import { classListSchema, createLabelSet } from './label-sets.js';
import { createIdMapFromNyu40, LABEL_SETS } from './labels.js';

const parseLabelSet = (list, name = 'mine') => createLabelSet(name, classListSchema.parse(list));
const getClassNames = ({ classes }) => classes.map(({ name }) => name);
const mapClassNames = (source, target, names) => {
  const ids = createLabelIdMap(source, target);
  return names.map((sourceName) => {
    const targetId = ids[source.classes.find(({ name }) => name === sourceName).id];
    return target.classes.find(({ id }) => id === targetId)?.name;
  });
};

describe('label sets', () => {
  it('accepts a class file with 4096 classes, and names the limit for one with more or none', async () => {
    const path = join(createTempDirectory(), 'classes.json');
    const readClasses = (length) => {
      writeFileSync(path, JSON.stringify({ classes: Array.from({ length }, (_, index) => `class ${index}`) }));
      return readLabelSet(path);
    };
    assert.equal((await readClasses(4096)).classes.length, 4096);
    await assert.rejects(readClasses(4097), /classes: expected at most 4096 classes/);
    await assert.rejects(readClasses(0), /classes: expected at least one class/);
  });

  it('recognizes a built-in set in any order and spelling, and does not match other sets to one', async () => {
    const upperCaseNames = getClassNames(LABEL_SETS.scannet20).map(
      (name) => ` ${name.toUpperCase().replace(' ', '_')}`,
    );
    const { labelSet, channelIds } = parseLabelSet(['unlabeled', ...upperCaseNames.toReversed()]);
    assert.deepEqual([labelSet, channelIds.slice(0, 3)], [LABEL_SETS.scannet20, [0, 39, 36]]);
    const ade = getClassNames(await readLabelSet('ade20k'));
    assert.deepEqual([ade.length, ade[7], ade[89], ade[149]], [150, 'bed', 'television receiver', 'flag']);
    assert.equal(parseLabelSet(ade.with(3, 'floor, flooring').with(7, 'bed ')).labelSet.name, 'ade20k');
    assert.equal(parseLabelSet(ade.with(2, 'pallet')).labelSet.name, 'mine');
    assert.equal(parseLabelSet(['a', 'b'], 'nyu40').labelSet.name, 'own nyu40');
  });

  it('sanitizes names to single-line text, and round-trips through classes.json', async () => {
    const { labelSet } = parseLabelSet([
      'a\u001b[2J\nb',
      { name: '"=é"', id: 700, color: '#ff8000' },
      'box, big',
      'box, small',
    ]);
    assert.deepEqual(getClassNames(labelSet), ['a [2J b', 'box, big', 'box, small', '"=é"']);
    assert.deepEqual(labelSet.classes[3].color, [255, 128, 0]);
    assert.deepEqual([...createLabelIdMap(labelSet, labelSet).filter(Boolean)], [1, 3, 4, 700]);
    const directory = createTempDirectory();
    await writeLabelSet(directory, labelSet);
    assert.deepEqual(await readLabelSet(join(directory, 'classes.json')), labelSet);
    assert.throws(() => parseLabelSet(['a', { name: 'b', id: 1 }]), /gives "a" and "b" the same id/);
  });

  it('maps ids between the built-in sets', async () => {
    const { nyu40, nyu13, scannet20 } = LABEL_SETS;
    for (const target of [nyu40, nyu13, scannet20])
      assert.deepEqual(createLabelIdMap(nyu40, target), createIdMapFromNyu40(target.name));
    const [ade, sampleNames] = [await readLabelSet('ade20k'), ['armchair', 'rug', 'door', 'bottle', 'sky']];
    assert.deepEqual(mapClassNames(ade, nyu40, sampleNames), ['chair', 'floor mat', 'door', 'otherprop', undefined]);
    assert.deepEqual(mapClassNames(ade, nyu13, sampleNames), ['chair', 'floor', 'wall', 'objects', undefined]);
    assert.deepEqual(mapClassNames(ade, scannet20, sampleNames), ['chair', undefined, 'door', undefined, undefined]);
    assert.deepEqual(mapClassNames(nyu40, ade, ['window', 'pillow', 'otherprop']), ['windowpane', 'pillow', undefined]);
    assert.throws(() => assertLabelSetMappable(nyu13, nyu40), /finer/);
  });

  it('finds class roles by name, and selects a scoring set only for classes that map to NYU40', () => {
    const { labelSet } = parseLabelSet(['pallet', 'Floor, flooring', 'floor mat', 'Pedestrians']);
    assert.deepEqual(
      ['floor', 'person', 'wall'].map((role) => findClassIdByRole(labelSet, role)),
      [2, 4, undefined],
    );
    assert.deepEqual([labelSet, LABEL_SETS.nyu13, parseLabelSet(['pallet']).labelSet].map(getScoringLabelSetName), [
      'nyu40',
      'nyu13',
      undefined,
    ]);
  });
});
