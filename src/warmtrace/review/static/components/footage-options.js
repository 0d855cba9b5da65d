// Form sections for flight settings and for what is known of the subject.

import { Icon, html } from "./widgets.js";

// Keys of the `flight` settings section: [label, min, max, hint].
const FLIGHT_FIELDS = {
  gimbal_pitch_deg: ["Camera tilt (°)", -90, 0, "-90 is straight down"],
  gimbal_yaw_deg: ["Camera heading (°)", -360, 360, "From north, if it faced one way"],
  thermal_fov_deg: ["Thermal field of view (°)", 1, 170, "Horizontal"],
  visible_fov_deg: ["Visible field of view (°)", 1, 170, "Horizontal"],
  takeoff_elevation_m: ["Take-off elevation (m)", -500, 9000, "Above sea level"],
  ground_below_takeoff_m: ["Ground below take-off (m)", -5000, 5000, "Negative if it is higher"],
  clock_offset_s: ["Video start in the flight log (s)", -86400, 86400, "If the two do not line up"],
};

const OPTION_LABELS = { "--telemetry": '"Flight log" below', "--terrain": '"Terrain" below' };

// The inspection's advice names settings and options, which this form shows under labels.
export const replaceSettingNames = (text) =>
  text.replace(/flight\.(\w+)|--[a-z]+/g, (match, key) =>
    key in FLIGHT_FIELDS ? `"${FLIGHT_FIELDS[key][0]}" below` : (OPTION_LABELS[match] ?? match),
  );

function NumberField({ label, hint, value, onChange, isSuggested, ...inputProps }) {
  const onInputChange = ({ target }) => onChange(target.value === "" ? undefined : target.valueAsNumber);
  return html`<label class=${isSuggested ? "suggested" : ""}>${label}
    <input type="number" step="any" placeholder=${hint} defaultValue=${value ?? ""}
      onChange=${onInputChange} ...${inputProps} />
  </label>`;
}

export function FlightFields({ flight, advice, onChange }) {
  return html`<div class="fields">
    ${Object.entries(FLIGHT_FIELDS).map(
      ([
        key,
        [label, min, max, hint],
      ]) => html`<${NumberField} label=${label} hint=${hint} min=${min} max=${max} value=${flight[key]}
        isSuggested=${advice.some((text) => text.includes(key))}
        onChange=${(value) => onChange({ ...flight, [key]: value })} />`,
    )}
  </div>`;
}

export function ColorPicker({ names, colors, onChange }) {
  const toggle = (color) =>
    onChange(colors.includes(color) ? colors.filter((other) => other !== color) : [...colors, color]);
  return html`<div class="button-row compact" role="group" aria-label="Colours">
    ${[...new Set([...names, ...colors])].map(
      (color) => html`<button type="button" aria-pressed=${colors.includes(color)} onClick=${() => toggle(color)}>
        <i class="swatch" style=${{ background: color }} />${color}${colors.includes(color) &&
          html`<${Icon} name="check" />`}
      </button>`,
    )}
    <label class="button">Other <input type="color" onChange=${({ target }) => toggle(target.value)} /></label>
  </div>`;
}

export function TemperatureFields({ range, onChange }) {
  return html`<div class="fields">
    ${["Lowest temperature (°C)", "Highest temperature (°C)"].map(
      (label, index) =>
        html`<${NumberField} label=${label} hint="Calibrated photos only" value=${range[index]}
          onChange=${(value) => onChange(range.with(index, value ?? null))} />`,
    )}
  </div>`;
}
