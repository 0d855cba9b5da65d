// Crops and frames with box overlays. Boxes and regions are [left, top, right, bottom] in frame pixels.

import { buildSearchUrl } from "../api.js";
import { html, useEffect, useState } from "./widgets.js";

const LOOP_STEP_MS = 200;
const MIN_AREA_PX = 48;

function computeBoxStyle(box, window) {
  const [width, height] = [window[2] - window[0], window[3] - window[1]];
  return {
    left: `${(100 * (box[0] - window[0])) / width}%`,
    top: `${(100 * (box[1] - window[1])) / height}%`,
    width: `${(100 * (box[2] - box[0])) / width}%`,
    height: `${(100 * (box[3] - box[1])) / height}%`,
  };
}

// Shows the part `window` of an image that covers `region` of its frame.
function ImageWindow({ path, region, window, box, boxClass = "", alt = "", ...imageProps }) {
  const src = buildSearchUrl(path);
  return html`<div class="image-window" style=${{ "--aspect": (window[2] - window[0]) / (window[3] - window[1]) }}>
    <img key=${src} alt=${alt} draggable=${false} style=${computeBoxStyle(region, window)} ...${imageProps}
      src=${src} />
    ${box && html`<i class="box ${boxClass}" style=${computeBoxStyle(box, window)} />`}
  </div>`;
}

export function Crop({ view }) {
  return html`<${ImageWindow} path=${view.crop} region=${view.region} window=${view.close_up} box=${view.box}
    alt="${view.camera} close-up" />`;
}

export function FullFrame({ view }) {
  const frame = [0, 0, ...view.size];
  return html`<${ImageWindow} path="${view.image}.jpg" region=${frame} window=${frame} box=${view.box}
    alt="The whole frame" />`;
}

export function AreaCrop({ view: { image, box, size } }) {
  const side = Math.min(Math.max(box[2] - box[0], box[3] - box[1], MIN_AREA_PX), Math.min(...size) / 2);
  const [left, top] = [0, 1].map((axis) =>
    Math.min(Math.max((box[axis] + box[axis + 2] - side) / 2, 0), size[axis] - side),
  );
  const window = [left, top, left + side, top + side];
  return html`<${ImageWindow} path="${image}.jpg" region=${[0, 0, ...size]} window=${window} box=${box} boxClass="area"
    loading="lazy" />`;
}

// Animates a horizontal strip of square frames.
export function Loop({ path }) {
  const [frameCount, setFrameCount] = useState(1);
  const [step, setStep] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setStep((previous) => previous + 1), LOOP_STEP_MS);
    return () => clearInterval(timer);
  }, []);
  const index = step % frameCount;
  const onLoad = ({ target }) => setFrameCount(Math.round(target.naturalWidth / target.naturalHeight));
  return html`<${ImageWindow} path=${path} region=${[0, 0, frameCount, 1]} window=${[index, 0, index + 1, 1]}
    onLoad=${onLoad} />`;
}
