import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { IDENTITY } from '../core/geometry/pose.js';
import { TransformTree } from '../core/geometry/transform-tree.js';
import { getDeviceWords } from './camera-names.js';
import { findCameras, formatCamera, resolveCamera } from './camera-topics.js';

const [IMAGE, COMPRESSED_IMAGE, CAMERA_INFO] = ['Image', 'CompressedImage', 'CameraInfo'].map(
  (name) => `sensor_msgs/msg/${name}`,
);
const HUMBLE_PLUGINS = {
  compressed: COMPRESSED_IMAGE,
  compressedDepth: COMPRESSED_IMAGE,
  theora: 'theora_image_transport/msg/Packet',
  ffmpeg: 'ffmpeg_image_transport_msgs/msg/FFMPEGPacket',
};
const PLUGINS_BY_DISTRIBUTION = {
  'no plugins': {},
  Humble: HUMBLE_PLUGINS,
  'Jazzy and later': { ...HUMBLE_PLUGINS, zstd: COMPRESSED_IMAGE, foxglove: 'foxglove_msgs/msg/CompressedVideo' },
};

/**
 * Each line is `IMAGE ENCODING FRAME [CAMERA_INFO [CAMERA_INFO_FRAME [FOCAL_LENGTH]]]`; `.` is the camera info beside
 * the image.
 */
function createListing(namespace, lines, { plugins = {}, hasSamples = true } = {}) {
  const topics = lines
    .trim()
    .split(/\s*\n\s*/)
    .flatMap((line) => {
      const [image, encoding, frameId, info, infoFrameId = frameId, focalLength = 500] = line.split(' ');
      const camera = { width: 640, height: 480, fx: Number(focalLength), fy: Number(focalLength), cx: 320, cy: 240 };
      const name = namespace + image;
      const infoName = info === '.' ? name.replace(/[^/]*$/, 'camera_info') : namespace + info;
      return [
        { name, type: IMAGE, sample: hasSamples ? { frameId, encoding } : undefined },
        ...Object.entries(plugins).map(([plugin, type]) => ({ name: `${name}/${plugin}`, type })),
        ...(info
          ? [{ name: infoName, type: CAMERA_INFO, sample: hasSamples ? { frameId: infoFrameId, camera } : undefined }]
          : []),
      ];
    });
  return [...new Map(topics.map((topic) => [topic.name, topic])).values()];
}
const formatTopics = ({ color, depth }, namespace = '/') =>
  [color.name, color.info, depth.name, depth.info].map((name) => name?.slice(namespace.length) ?? '-').join(' ');

const REALSENSE = `
  color/image_raw rgb8 color .
  depth/image_rect_raw 16UC1 depth .
  infra1/image_rect_raw mono8 infra1 .
  infra2/image_rect_raw mono8 infra2 . infra1`;
const ORBBEC = `
  color/image_raw rgb8 color .
  ir/image_raw mono16 ir .
  left_ir/image_raw mono8 left_ir .
  right_ir/image_raw mono8 right_ir .`;
const createZedStreams = (sensor, frameId) =>
  ['color/rect', 'color/raw', 'gray/rect', 'gray/raw']
    .flatMap((kind) => {
      const line = `${sensor}/${kind}/image ${kind.startsWith('color') ? 'bgra8' : 'mono8'} ${frameId}`;
      return [`${line} .`, `${line} ${sensor}/${kind}/image/camera_info`];
    })
    .join('\n');
const KINECT = `
  rgb/image_raw bgra8 rgb .
  depth/image_raw 16UC1 depth .
  depth_to_rgb/image_raw 16UC1 rgb .
  rgb_to_depth/image_raw bgra8 depth .
  ir/image_raw mono16 depth .
  body_index_map/image_raw mono8 depth`;
const ALIGNED = 'color/image_raw color/camera_info aligned_depth_to_color/image_raw aligned_depth_to_color/camera_info';
const COLOR_AND_DEPTH = 'color/image_raw color/camera_info depth/image_raw depth/camera_info';

/** The preset, if any; the namespace; the image topics; and the expected color, its info, depth and its info. */
const DRIVERS = {
  RealSense: [
    'realsense',
    '/camera/camera/',
    REALSENSE,
    'color/image_raw color/camera_info depth/image_rect_raw depth/camera_info',
  ],
  'RealSense with align_depth': [
    'realsense',
    '/camera/camera/',
    `${REALSENSE}
    aligned_depth_to_color/image_raw 16UC1 color .
    aligned_depth_to_infra1/image_raw 16UC1 infra1 .`,
    ALIGNED,
  ],
  Orbbec: ['orbbec', '/camera/', `${ORBBEC}\ndepth/image_raw 16UC1 depth .`, COLOR_AND_DEPTH],
  'Orbbec with depth_registration': [
    'orbbec',
    '/camera/',
    `${ORBBEC}
    depth/image_raw 16UC1 color .
    depth/image_unaligned 16UC1 depth
    depth_to_color/image_raw rgb8 color`,
    COLOR_AND_DEPTH,
  ],
  'ZED 5.1': [
    'zed',
    '/zed/zed_node/',
    `
    ${createZedStreams('rgb', 'left')}
    ${createZedStreams('left', 'left')}
    ${createZedStreams('right', 'right')}
    stereo/color/rect/image bgra8 center
    stereo/color/raw/image bgra8 center
    depth/depth_registered 32FC1 left .
    depth/depth_registered 32FC1 left depth/depth_registered/camera_info
    disparity/map 32FC1 left
    disparity/image mono8 left
    image/depth_image mono8 left
    roi_mask/image mono8 left
    confidence/confidence_map 32FC1 left`,
    'rgb/color/rect/image rgb/color/rect/image/camera_info depth/depth_registered depth/depth_registered/camera_info',
  ],
  'ZED before 5.1': [
    'zed',
    '/zed/zed_node/',
    `
    ${['rgb', 'left', 'right']
      .map(
        (sensor) => `
      ${sensor}/image_rect_color bgra8 ${sensor === 'right' ? 'right' : 'left'} .
      ${sensor}_raw/image_raw_color bgra8 ${sensor === 'right' ? 'right' : 'left'} .
      ${sensor}_gray/image_rect_gray mono8 ${sensor === 'right' ? 'right' : 'left'} .`,
      )
      .join('')}
    stereo/image_rect_color bgra8 center
    stereo_raw/image_raw_color bgra8 center
    depth/depth_registered mono16 left .
    confidence/confidence_map 32FC1 left`,
    'rgb/image_rect_color rgb/camera_info depth/depth_registered depth/camera_info',
  ],
  OAK: [
    'oak',
    '/oak/',
    `
    rgb/image_raw bgr8 rgb .
    rgb/image_rect bgr8 rgb
    rgb/preview/image_raw bgr8 rgb .
    stereo/image_raw 16UC1 rgb .
    left/image_raw mono8 left .
    right/image_rect mono8 right .
    nn/passthrough/image_raw bgr8 rgb . rgb 700
    nn/passthrough_depth/image_raw 16UC1 rgb .`,
    'rgb/image_rect rgb/camera_info stereo/image_raw stereo/camera_info',
  ],
  'OAK without i_align_depth': [
    'oak',
    '/oak/',
    `
    rgb/image_raw bgr8 rgb .
    stereo/image_raw 16UC1 right .
    right/image_rect mono8 right .`,
    'rgb/image_raw rgb/camera_info stereo/image_raw stereo/camera_info',
  ],
  'OAK with gray cameras only': [
    'oak',
    '/oak/',
    'left/image_rect mono8 left .\nright/image_rect mono8 right .\nstereo/image_raw 16UC1 right .',
    'right/image_rect right/camera_info stereo/image_raw stereo/camera_info',
  ],
  'a gray camera with colorized depth': [
    undefined,
    '/camera/',
    'left/image_rect mono8 left .\ndepth/image 16UC1 left\ndepth/colorized rgb8 left\ndepth/colormap bgr8 left',
    'left/image_rect left/camera_info depth/image -',
  ],
  'Azure Kinect': [
    'kinect',
    '/',
    KINECT,
    'rgb/image_raw rgb/camera_info depth_to_rgb/image_raw depth_to_rgb/camera_info',
  ],
  Gazebo: ['gazebo', '/depth_camera/', 'image rgb8 link .\ndepth_image 32FC1 link', 'image camera_info depth_image -'],
  'Gazebo with a scoped camera info frame': [
    'gazebo',
    '/rgbd/',
    'image rgb8 optical . robot/link/rgbd\ndepth_image 32FC1 optical',
    'image camera_info depth_image -',
  ],
  'Gazebo Classic': [
    undefined,
    '/camera/',
    'image_raw rgb8 link .\ndepth/image_raw 32FC1 link .',
    'image_raw camera_info depth/image_raw depth/camera_info',
  ],
  'Isaac Sim': [
    undefined,
    '/front_stereo_camera/left/',
    `
    rgb rgb8 left .
    depth 32FC1 left
    semantic_segmentation 32SC1 left
    instance_segmentation 32SC1 left`,
    'rgb camera_info depth -',
  ],
  Astra: [
    undefined,
    '/camera/',
    'color/image_raw rgb8 color .\ndepth/image_raw 16UC1 depth .\nir/image_raw mono16 depth .',
    COLOR_AND_DEPTH,
  ],
  OpenNI: [
    undefined,
    '/camera/',
    `
    rgb/image_raw rgb8 rgb .
    rgb/image_mono mono8 rgb
    ir/image 16UC1 depth .
    depth/image_raw 16UC1 depth .
    depth_registered/image_raw 16UC1 rgb`,
    'rgb/image_raw rgb/camera_info depth_registered/image_raw -',
  ],
  Kinect2: [
    undefined,
    '/kinect2/',
    `
    ${['hd', 'qhd']
      .map(
        (size) => `
      ${size}/image_color bgr8 rgb .
      ${size}/image_color_rect bgr8 rgb
      ${size}/image_mono mono8 rgb
      ${size}/image_mono_rect mono8 rgb
      ${size}/image_depth_rect 16UC1 rgb`,
      )
      .join('')}
    sd/image_color_rect bgr8 ir .
    sd/image_depth 16UC1 ir
    sd/image_depth_rect 16UC1 ir
    sd/image_ir 16UC1 ir
    sd/image_ir_rect 16UC1 ir`,
    'hd/image_color_rect hd/camera_info hd/image_depth_rect -',
  ],
  'TUM RGB-D': [
    undefined,
    '/camera/',
    'rgb/image_color rgb8 rgb .\ndepth/image 32FC1 rgb .',
    'rgb/image_color rgb/camera_info depth/image depth/camera_info',
  ],
  'a namespace with an auxiliary word': [
    undefined,
    '/thermal_robot/',
    'color/image_raw rgb8 color .\ndepth/image_raw 16UC1 depth .',
    COLOR_AND_DEPTH,
  ],
  'our player': [
    undefined,
    '/',
    'rgb rgb8 optical .\ndepth 32FC1 optical\nsemfuse/label_image rgb8 optical',
    'rgb camera_info depth -',
  ],
};

const createSpotCamera = (name, encoding = 'rgb8', frameId = name) =>
  `spot/camera/${name}/image ${encoding} ${frameId} .\nspot/depth_registered/${name}/image 16UC1 ${frameId} .\n`;
const formatSpotCamera = (name) => `/spot/camera/${name}/image,/spot/depth_registered/${name}/image`;
const createDefaultFrameCamera = (namespace, focalLength) =>
  `${namespace}/rgb/image rgb8 optical . optical ${focalLength}\n${namespace}/depth/image 16UC1 optical\n`;

/** The image topics, and the expected cameras in the syntax of `--camera`. */
const RIGS = {
  "Spot's left and right cameras": [
    createSpotCamera('left') + createSpotCamera('right'),
    ['left', 'right'].map(formatSpotCamera),
  ],
  "Spot's layout with equal frames": [
    createSpotCamera('left', 'rgb8', 'optical') + createSpotCamera('right', 'rgb8', 'optical'),
    ['left', 'right'].map(formatSpotCamera),
  ],
  "Spot's gray and color cameras": [
    createSpotCamera('frontleft', 'mono8') + createSpotCamera('hand'),
    ['frontleft', 'hand'].map(formatSpotCamera),
  ],
  "Spot's gray camera and a color camera without depth": [
    `${createSpotCamera('frontleft', 'mono8')}spot/camera/hand/image rgb8 hand .`,
    [formatSpotCamera('frontleft')],
  ],
  "Spot's color camera and a depth sensor without color": [
    `${createSpotCamera('hand')}spot/depth_registered/back/image 16UC1 back .`,
    [formatSpotCamera('hand')],
  ],
  ...Object.fromEntries(
    ['camera/rear', 'camera_hd'].map((name) => [
      `/camera and /${name}, with default frames and different intrinsics`,
      [
        createDefaultFrameCamera('camera', 500) + createDefaultFrameCamera(name, 504),
        ['camera', name].map((namespace) => `/${namespace}/rgb/image,/${namespace}/depth/image`),
      ],
    ]),
  ),
  'a camera and a copy with the same intrinsics': [
    createDefaultFrameCamera('camera', 500) + createDefaultFrameCamera('camera/throttled', 500),
    ['/camera/rgb/image,/camera/depth/image'],
  ],
  ...Object.fromEntries(
    ['depth_anything/depth', 'camera/network/depth'].map((name) => [
      `unregistered depth and ${name} in the color frame`,
      [
        `camera/rgb/image rgb8 color .\ncamera/depth/image 16UC1 depth .\n${name} 32FC1 color`,
        ['camera/depth/image', name].map((depthName) => `/camera/rgb/image,/${depthName}`),
      ],
    ]),
  ),
};

describe('the camera resolver', () => {
  for (const [driver, [preset, namespace, lines, expected]] of Object.entries(DRIVERS)) {
    it(`finds the one camera of ${driver}, with any transport plugins and in any order`, async () => {
      for (const [distribution, plugins] of Object.entries(PLUGINS_BY_DISTRIBUTION)) {
        const listing = createListing(namespace, lines, { plugins });
        const property = fc.property(fc.shuffledSubarray(listing, { minLength: listing.length }), (topics) => {
          for (const choice of [undefined, preset])
            assert.equal(formatTopics(resolveCamera({ topics }, choice), namespace), expected, distribution);
        });
        await fc.assert(property, { seed: 1, numRuns: 2 });
        const topics = createListing(namespace, lines, { plugins, hasSamples: false });
        assert.equal(findCameras({ topics }).length, 1, `${distribution}, before any message`);
      }
    });
  }

  for (const [rig, [lines, expected]] of Object.entries(RIGS)) {
    it(`finds the cameras of ${rig}`, () => {
      const graph = { topics: createListing('/', lines) };
      assert.deepEqual(findCameras(graph).map(formatCamera).sort(), expected.toSorted());
      if (expected.length > 1) assert.throws(() => resolveCamera(graph), /several cameras[^]*--camera/);
      for (const camera of expected) assert.equal(formatCamera(resolveCamera(graph, camera.split(',')[1])), camera);
    });
  }

  it('never pairs the streams of different cameras, whatever their names', async () => {
    // Auxiliary words such as `ir` are absent, since they remove a stream by design.
    const words =
      'camera robot left right front 2 rgb color mono gray depth aligned registered to hd sd stereo preview image raw rect';
    const segment = fc
      .array(fc.constantFrom(...words.split(' ')), { minLength: 1, maxLength: 2 })
      .map((parts) => parts.join('_'));
    const namespace = fc.array(segment, { minLength: 1, maxLength: 3 }).map((segments) => segments.join('/'));
    const camera = fc.record({
      colorEncoding: fc.constantFrom('rgb8', 'mono8'),
      depthEncoding: fc.constantFrom('16UC1', '32FC1', 'mono16'),
      isRegistered: fc.boolean(),
    });
    const property = fc.property(
      fc.array(camera, { minLength: 1, maxLength: 2 }),
      fc.uniqueArray(namespace, { minLength: 4, maxLength: 4 }),
      (cameras, namespaces) => {
        const transforms = new TransformTree();
        const lines = cameras.flatMap(({ colorEncoding, depthEncoding, isRegistered }, index) => {
          const [link, colorFrame, depthFrame] = ['link', 'color', 'depth'].map((frame) => frame + index);
          for (const edge of [
            ['base', link],
            [link, colorFrame],
            [link, depthFrame],
          ])
            transforms.add(...edge, { stampS: 0, pose: IDENTITY }, true);
          return [
            `${namespaces[2 * index]}/image ${colorEncoding} ${colorFrame} .`,
            `${namespaces[2 * index + 1]}/image ${depthEncoding} ${isRegistered ? colorFrame : depthFrame} .`,
          ];
        });
        const graph = { topics: createListing('/', lines.join('\n')), transforms };
        const getCameraIndex = (name) => graph.topics.find((topic) => topic.name === name).sample.frameId.at(-1);
        const found = findCameras(graph);
        // A gray or resampled pair is an alternative of the other one if no word tells their depth topics apart.
        const mayMerge = isDeepStrictEqual(getDeviceWords(namespaces[1]), getDeviceWords(namespaces[3]));
        assert.ok(found.length === cameras.length || (mayMerge && found.length === 1));
        const selected = cameras.map((_, index) => {
          try {
            return resolveCamera(graph, `/${namespaces[2 * index + 1]}/image`);
          } catch (error) {
            assert.match(error.message, /several cameras/);
            return found[0];
          }
        });
        for (const { color, depth } of [...found, ...selected]) {
          const names = [color.name, color.info, depth.name, depth.info ?? color.info];
          assert.equal(new Set(names.map(getCameraIndex)).size, 1, names.join());
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  const createRealSenseListing = (name, framePrefix = name) =>
    createListing(
      `/${name}/`,
      DRIVERS['RealSense with align_depth'][2].replaceAll(/ (color|depth|infra\d)\b(?!\/)/g, ` ${framePrefix}_$1`),
      {
        plugins: PLUGINS_BY_DISTRIBUTION['Jazzy and later'],
      },
    );

  it('lists two cameras, also if both keep the default frame names, and selects either', () => {
    for (const [first, second] of [
      ['front', 'back'],
      ['left', 'right'],
      ['camera', 'camera2'],
    ]) {
      for (const framePrefix of [undefined, 'camera']) {
        const topics = [...createRealSenseListing(first, framePrefix), ...createRealSenseListing(second, framePrefix)];
        assert.equal(findCameras({ topics }).length, 2);
        assert.throws(() => resolveCamera({ topics }, 'realsense'), /several cameras/);
        for (const name of [first, second])
          assert.equal(formatTopics(resolveCamera({ topics }, name), `/${name}/`), ALIGNED);
        assert.throws(() => resolveCamera({ topics }, 'rear'), /no camera fits rear/);
      }
    }
  });

  it("ignores other sensors' images, derived images and republished copies", () => {
    const others = createListing(
      '/',
      `
      webcam/image_raw yuv422_yuy2 webcam .
      ouster/range_image mono16 lidar
      rear/depth/image_raw 16UC1 rear_depth .
      mono_camera/image_raw mono16 mono .
      yolo/debug_image bgr8 front_color
      network/output 16UC1 front_color
      labels mono8 front_color
      throttled/color rgb8 front_color
      throttled/depth 16UC1 front_color`,
      { plugins: HUMBLE_PLUGINS },
    );
    assert.equal(
      formatTopics(resolveCamera({ topics: [...others, ...createRealSenseListing('front')] }), '/front/'),
      ALIGNED,
    );
  });

  it('finds no camera in color with infrared, or in a webcam with transport plugins', () => {
    for (const lines of ['rgb/image_raw rgb8 rgb .\nir/image_raw mono16 ir .', 'depth_camera/image_raw rgb8 rgb .'])
      assert.equal(resolveCamera({ topics: createListing('/', lines, { plugins: HUMBLE_PLUGINS }) }), undefined);
  });

  it('pairs unregistered depth with the color frame that is nearest in TF, whatever the names', () => {
    const transforms = new TransformTree();
    for (const edge of ['base a', 'base b', 'a a_color', 'b b_color', 'b b_depth'])
      transforms.add(...edge.split(' '), { stampS: 0, pose: IDENTITY }, true);
    const topics = createListing(
      '/',
      'x/color/image rgb8 a_color .\ny/color/image rgb8 b_color .\nx/depth/image 16UC1 b_depth .',
    );
    assert.equal(resolveCamera({ topics, transforms }).color.name, '/y/color/image');
  });

  it('does not guess between equal candidates, nor use the camera info of another frame', () => {
    for (const lines of [
      'rgb_a rgb8 a\ndepth_a 16UC1 a\nrgb_b rgb8 b\ndepth_b 16UC1 b',
      'a/rgb rgb8 a\nb/rgb rgb8 b\ndepth 16UC1 c',
    ])
      assert.throws(() => resolveCamera({ topics: createListing('/', lines) }), /several cameras/);
    const topics = createListing('/', 'cam/rgb rgb8 a\ncam/depth 16UC1 a\ncam2/rgb rgb8 b .\ncam2/depth 16UC1 b');
    assert.equal(formatTopics(resolveCamera({ topics }, 'cam')), 'cam/rgb - cam/depth -');
    assert.equal(
      formatTopics(resolveCamera({ topics }, 'cam2/rgb,/cam/depth')),
      'cam2/rgb cam2/camera_info cam/depth -',
    );
  });

  it('prefers a stream that publishes to one that is only advertised', () => {
    const topics = createListing('/', KINECT).map((topic) =>
      topic.name.includes('_to_') ? { ...topic, sample: undefined } : topic,
    );
    assert.equal(
      formatTopics(resolveCamera({ topics })),
      'rgb/image_raw rgb/camera_info depth/image_raw depth/camera_info',
    );
  });

  it('uses the camera info beside registered depth that keeps the depth frame', () => {
    const topics = createListing(
      '/',
      'color/image_raw rgb8 color .\naligned_depth_to_color/image_raw 16UC1 depth . color\ninfra1/image mono8 depth .',
    );
    assert.equal(formatTopics(resolveCamera({ topics })), ALIGNED);
  });

  it('selects the best recorded transport, a named transport, and another resolution', () => {
    const createTransport = (name, encoding) => ({
      name,
      type: COMPRESSED_IMAGE,
      sample: { frameId: 'optical', encoding },
    });
    const topics = [
      createTransport('/color/compressed', 'rgb8'),
      createTransport('/color/compressedDepth', 'rgb8'),
      createTransport('/depth/compressed', undefined),
      createTransport('/depth/compressedDepth', '16UC1'),
    ];
    for (const choice of [undefined, '/color,/depth'])
      assert.equal(formatTopics(resolveCamera({ topics }, choice)), 'color/compressed - depth/compressedDepth -');
    const kinect2 = createListing('/', DRIVERS.Kinect2[2], { plugins: HUMBLE_PLUGINS });
    assert.equal(
      formatTopics(resolveCamera({ topics: kinect2 }, 'qhd')),
      'qhd/image_color_rect qhd/camera_info qhd/image_depth_rect -',
    );
    assert.equal(
      formatTopics(resolveCamera({ topics: kinect2 }, '/sd/image_color_rect/compressed,/sd/image_depth')),
      'sd/image_color_rect/compressed sd/camera_info sd/image_depth -',
    );
  });
});
