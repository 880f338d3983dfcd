// The static site's replacements for Streamlit's widgets.

/** @import { ControlSpec, SettingValue } from "../payload.js" */
import { appendElement, appendRangeInput } from "../dom.js";
import { appendTerm } from "../glossary.js";

/** @typedef {{input: HTMLInputElement | HTMLSelectElement, setValue(value: SettingValue): void}} Control */
/** @typedef {(value: SettingValue) => void} ChangeListener */

/**
 * @param {Element} parent
 * @param {ChangeListener} onChange
 * @returns {Control}
 */
function appendCheckbox(parent, onChange) {
  const input = appendElement(parent, "input");
  input.type = "checkbox";
  input.addEventListener("input", () => onChange(input.checked));
  return {
    input,
    setValue(value) {
      input.checked = Boolean(value);
    },
  };
}

/**
 * @param {Element} parent
 * @param {string[]} values
 * @param {Record<string, string>} labels
 * @param {ChangeListener} onChange
 * @returns {Control}
 */
function appendSelect(parent, values, labels, onChange) {
  const input = appendElement(parent, "select");
  for (const value of values) appendElement(input, "option", "", labels[value]).value = value;
  input.addEventListener("input", () => onChange(input.value));
  return {
    input,
    setValue(value) {
      input.value = String(value);
    },
  };
}

/**
 * @param {Element} parent
 * @param {SettingValue[]} values
 * @param {ChangeListener} onChange
 * @returns {Control}
 */
function appendSlider(parent, values, onChange) {
  const output = appendElement(parent, "output");
  const input = appendRangeInput(parent);
  input.max = String(values.length - 1);
  input.addEventListener("input", () => onChange(values[Number(input.value)]));
  return {
    input,
    setValue(value) {
      input.value = String(values.indexOf(value));
      input.ariaValueText = String(value);
      output.textContent = String(value);
    },
  };
}

/**
 * Append a labelled checkbox, select or slider that offers `values` for the setting `name`.
 * @param {Element} parent
 * @param {string} name
 * @param {ControlSpec} spec
 * @param {SettingValue[]} values
 * @param {ChangeListener} onChange
 */
export function appendControl(parent, name, { title, description, names: labels }, values, onChange) {
  const container = appendElement(parent, "div", "control");
  appendTerm(appendElement(container, "span"), title, description);
  let control;
  if (typeof values[0] === "boolean") control = appendCheckbox(container, onChange);
  else if (labels) control = appendSelect(container, values.map(String), labels, onChange);
  else control = appendSlider(container, values, onChange);
  control.input.name = name;
  control.input.ariaLabel = title;
  return control;
}
