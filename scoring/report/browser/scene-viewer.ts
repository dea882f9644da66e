// Renders several clouds in viewports of one canvas, with a shared camera.
import { Box3, PerspectiveCamera, Vector3, WebGLRenderer } from 'three';
import { OrbitControls } from 'three/addons/controls/OrbitControls.js';
import type { ScenePanel, ReportData } from './data.js';
import { createPointMaterial, COLOR_MODES, unpackCloudView, type RenderedCloud, type ColorMode } from './points.js';

export interface ViewOptions {
  readonly mode: ColorMode;
  /** If set, all other classes are dimmed. */
  readonly selectedClassId?: number;
  /** Points above this fraction of the scene's height are clipped. */
  readonly heightFraction: number;
  readonly cullsBackFaces: boolean;
}

const BACKGROUND = 0x14171c;
const INITIAL_VIEW_DIRECTION = new Vector3(0.25, -0.6, 0.85).normalize();

/** Returns the box between the 1st and 99th percentiles of each axis, which excludes outliers. */
function computeRobustBounds(samplesM: readonly Vector3[]): Box3 {
  const sorted = (['x', 'y', 'z'] as const).map((axis) => samplesM.map((pointM) => pointM[axis]).sort((a, b) => a - b));
  const getQuantileCorner = (quantile: number) =>
    new Vector3().fromArray(sorted.map((values) => values[Math.floor(quantile * values.length)]));
  return new Box3(getQuantileCorner(0.01), getQuantileCorner(0.99));
}

export class SceneViewer {
  readonly #renderer: WebGLRenderer;
  readonly #camera = new PerspectiveCamera(30, 1, 0.05, 2000);
  readonly #controls: OrbitControls;
  readonly #shading;
  #visibleClouds: { element: Element; isTruth?: boolean; cloud: RenderedCloud }[] = [];
  #box = new Box3();
  #isRedrawPending = false;

  /** Throws if WebGL is unavailable. */
  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly grid: HTMLElement,
    classes: ReportData['classes'],
    private readonly getViewOptions: () => ViewOptions,
  ) {
    this.#renderer = new WebGLRenderer({ canvas, alpha: true });
    this.#shading = createPointMaterial(classes);
    this.#camera.up.set(0, 0, 1);
    this.#controls = new OrbitControls(this.#camera, grid);
    this.#controls.addEventListener('change', () => this.requestRedraw());
    new ResizeObserver(() => this.requestRedraw()).observe(grid);
  }

  /** Renders each panel in the grid's child with the same index. Returns the label ids that occur. */
  showPanels(panels: readonly ScenePanel[]): Set<number> {
    for (const { cloud } of this.#visibleClouds) cloud.points.geometry.dispose();
    this.#visibleClouds = panels.flatMap(({ cloud, isTruth }, index) =>
      cloud
        ? { element: this.grid.children[index], isTruth, cloud: unpackCloudView(cloud, this.#shading.material) }
        : [],
    );
    if (this.#visibleClouds.length > 0) this.#fitCamera(this.#visibleClouds[0]);
    this.requestRedraw();
    return new Set(this.#visibleClouds.flatMap(({ cloud }) => [...cloud.labels]));
  }

  requestRedraw(): void {
    if (!this.#isRedrawPending) requestAnimationFrame(() => this.#renderPanels());
    this.#isRedrawPending = true;
  }

  #fitCamera({ cloud, element }: { cloud: RenderedCloud; element: Element }): void {
    this.#box = computeRobustBounds(cloud.sampleM);
    const radiusM = Math.max(this.#box.getSize(new Vector3()).length() / 2, 0.1);
    const aspectLimit = Math.min(1, element.clientWidth / element.clientHeight);
    const distanceM = (0.92 * radiusM) / (aspectLimit * Math.tan((Math.PI * this.#camera.fov) / 360));
    this.#camera.position
      .copy(this.#box.getCenter(this.#controls.target))
      .addScaledVector(INITIAL_VIEW_DIRECTION, distanceM);
    this.#controls.update();
  }

  #renderPanels(): void {
    this.#isRedrawPending = false;
    const [renderer, camera, { uniforms, material }] = [this.#renderer, this.#camera, this.#shading];
    const { mode, selectedClassId = -1, heightFraction, cullsBackFaces } = this.getViewOptions();
    const { min, max } = this.#box;
    uniforms.selectedClassId.value = selectedClassId;
    uniforms.cullsBackFaces.value = cullsBackFaces;
    uniforms.ceilingM.value = heightFraction < 1 ? min.z + heightFraction * (max.z - min.z) : 1e9;

    const canvasBounds = this.canvas.getBoundingClientRect();
    renderer.setDrawingBufferSize(canvasBounds.width, canvasBounds.height, devicePixelRatio);
    renderer.setClearColor(BACKGROUND);
    renderer.setScissorTest(true);
    for (const { element, isTruth, cloud } of this.#visibleClouds) {
      const { left, bottom, width, height } = element.getBoundingClientRect();
      const viewport = [left - canvasBounds.left, canvasBounds.bottom - bottom, width, height] as const;
      renderer.setViewport(...viewport);
      renderer.setScissor(...viewport);
      camera.aspect = width / height;
      camera.updateProjectionMatrix();
      uniforms.mode.value = COLOR_MODES.indexOf(isTruth ? 'labels' : mode);
      uniforms.spacingM.value = cloud.spacingM;
      uniforms.focalPx.value = (devicePixelRatio * height * camera.projectionMatrix.elements[5]) / 2;
      material.uniformsNeedUpdate = true;
      renderer.render(cloud.points, camera);
    }
  }
}
