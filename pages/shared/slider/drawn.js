// Mounted last, so it arrives when everything else has. slider.js is listening.
export default ({ data }) => {
  dispatchEvent(new CustomEvent("metadid:drawn", { detail: data.heard }));
};
