import assert from 'node:assert/strict';
import { IDENTITY, createPose, computePoseDistance } from '../../core/geometry/pose.js';
import { TransformTree } from '../../core/geometry/transform-tree.js';
import { createCameraPose, SMALL_CAMERA } from '../../mapping/box-room.fixture.js';
import { addTransforms, fromOdometry, toTransform } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import { BASE_FROM_CAMERA, BODY_FROM_OPTICAL } from '../../testing/robot.js';
import { openInProcessBus } from '../bus/in-process.js';
import { mapperSettings } from '../settings.js';
import { TOPICS } from '../topics.js';
import { TfListener } from './input/tf-listener.js';
import { OdometryPublisher } from './odometry-publisher.js';

const createPlanarPose = (x, y, yaw) => createPose([x, y, 0], [0, 0, Math.sin(yaw / 2), Math.cos(yaw / 2)]);
const MAP_FROM_CAMERA = createCameraPose([3, 1, 1.2], 0.7);
const ODOMETRY_FROM_CAMERA = createCameraPose([2, 2, 1], 0.2);
const CAMERA_EDGE = ['base_link', 'optical', BASE_FROM_CAMERA];

function assertPosesEqual(a, b) {
  const { distanceM, angleRad } = computePoseDistance(a, b);
  assert.ok(distanceM + angleRad < 1e-6, `${distanceM} m and ${angleRad} rad apart`);
}

/** Publishes one pose on a robot with the transforms `edges`, and returns the TF tree that a listener would build. */
function publishWithTransforms(edges, { frame = 'optical', raw = {} } = {}) {
  const [bus, settings, tree] = [openInProcessBus(), mapperSettings.parse(raw), new TransformTree()];
  const tfListener = new TfListener(bus, settings, () => {});
  const [publishedEdges, odoms] = [[], []];
  bus.subscribe(TOPICS.tf, (message) => addTransforms(tree, message, true));
  bus
    .advertise(TOPICS.tf)
    .publish({ transforms: edges.map(([parent, child, pose]) => toTransform(toHeader(1, parent), child, pose)) });
  bus.subscribe(TOPICS.tf, ({ transforms }) =>
    publishedEdges.push(...transforms.map((edge) => `${edge.header.frame_id}>${edge.child_frame_id}`)),
  );
  bus.subscribe(TOPICS.odom, (odom) => odoms.push(odom));
  const outputs = new OdometryPublisher(bus, tfListener, settings);
  const publish = (stampS, odomFromCamera, state = 'tracking', mapFromCamera = MAP_FROM_CAMERA) =>
    outputs.publish(
      { header: toHeader(stampS, frame), extrinsics: tfListener.getExtrinsics(frame, stampS) },
      { stampS, camera: SMALL_CAMERA },
      { mapFromCamera, odomFromCamera, state },
    );
  publish(1, ODOMETRY_FROM_CAMERA);
  return { tree, publishedEdges, odoms, outputs, publish, warnings: tfListener.getWarnings(frame) };
}

describe('TF from the mapper', () => {
  const odometryEdge = ['odom', 'base_link', createPlanarPose(5, -1, 2)];
  for (const [robot, edges, expected] of [
    ['no TF', [], ['map>odom', 'odom>optical']],
    ["a driver's tree", [['camera_link', 'optical', BODY_FROM_OPTICAL]], ['map>odom', 'odom>camera_link']],
    ['a base', [CAMERA_EDGE], ['map>odom', 'odom>base_link']],
    [
      'a footprint',
      [CAMERA_EDGE, ['base_footprint', 'base_link', createPlanarPose(0.1, 0, 0)]],
      ['map>odom', 'odom>base_footprint'],
    ],
    ['odometry of its own', [CAMERA_EDGE, odometryEdge], ['map>odom']],
    ['odometry, but no mount', [odometryEdge], ['map>optical']],
  ]) {
    it(`publishes the camera pose on a robot with ${robot}, without giving any frame a second parent`, () => {
      const { tree, publishedEdges, publish } = publishWithTransforms(edges);
      publish(2, ODOMETRY_FROM_CAMERA);
      assert.deepEqual(publishedEdges, [...expected, ...expected]);
      assertPosesEqual(tree.lookupTransform('map', 'optical'), MAP_FROM_CAMERA);
    });
  }

  it('is not published when another localizer provides map -> odom, or when tf is false', () => {
    assert.deepEqual(publishWithTransforms([CAMERA_EDGE, odometryEdge, ['map', 'odom', IDENTITY]]).publishedEdges, []);
    assert.deepEqual(publishWithTransforms([CAMERA_EDGE], { raw: { tf: false } }).publishedEdges, []);
  });

  it('warns when the base-to-camera transform is missing', () => {
    assert.match(
      publishWithTransforms([odometryEdge]).warnings.join(),
      /no transform in TF joins base_link to optical/,
    );
  });

  it('uses the optical child of a non-optical image frame', () => {
    const edges = [
      ['base_link', 'link', createPlanarPose(1, 0, 0)],
      ['link', 'link_optical', BODY_FROM_OPTICAL],
    ];
    const { tree, warnings } = publishWithTransforms(edges, { frame: 'link' });
    assertPosesEqual(tree.lookupTransform('map', 'link_optical'), MAP_FROM_CAMERA);
    assert.match(warnings.join(), /link is not optical.*link_optical is used/);
  });

  for (const [owner, edges] of [
    ["the robot's", [CAMERA_EDGE, odometryEdge]],
    ['its own', [CAMERA_EDGE]],
  ]) {
    it(`relies on ${owner} odometry in an unmerged submap, with or without dead reckoning`, () => {
      const { tree, publish } = publishWithTransforms(edges);
      for (const state of ['apart', 'blind']) {
        publish(2, ODOMETRY_FROM_CAMERA, state, IDENTITY);
        assertPosesEqual(tree.lookupTransform('map', 'optical'), MAP_FROM_CAMERA);
      }
      publish(3, ODOMETRY_FROM_CAMERA, 'tracking', IDENTITY);
      assertPosesEqual(tree.lookupTransform('map', 'optical'), IDENTITY);
    });
  }

  it('omits map -> odom for a loaded map until the camera is relocalized', () => {
    const { publishedEdges, outputs, publish } = publishWithTransforms([CAMERA_EDGE]);
    outputs.reset();
    publish(2, IDENTITY, 'apart', IDENTITY);
    assert.deepEqual(publishedEdges.slice(2), ['odom>base_link']);
  });

  it("initializes its odometry from the robot's, and keeps it continuous when the map is replaced", () => {
    const { odoms, outputs, publish } = publishWithTransforms([CAMERA_EDGE, odometryEdge]);
    outputs.reset();
    publish(2, IDENTITY);
    for (const odom of odoms) assertPosesEqual(fromOdometry(odom).pose, odometryEdge[2]);
  });
});
