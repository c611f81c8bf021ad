import { svg } from "./dom.js";

const PATHS = {
  refresh: "M4 12a8 8 0 1 0 2.6-5.9M4 4v4.5h4.5",
  alert: "M12 4 2.8 20h18.4zM12 10v4.5M12 17.4v.1",
  back: "m14.5 6-6 6 6 6",
  cancel: "m6 6 12 12M18 6 6 18",
  check: "m5 12.5 4.5 4.5L19 7.5",
  compare: "M12 3v18M8.5 6H4v12h4.5M15.5 6H20v12h-4.5",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  cube: "m12 3 8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  forward: "m9.5 6 6 6-6 6",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17M15.5 9v.1",
  layers: "m12 4 9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5 12 21l9-4.5",
  "sign-out": "M10 4H5v16h5M10 12h10m-4-4 4 4-4 4",
  server: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8v.1M7.5 16v.1",
  minus: "M5 12h14",
  sort: "M8 19V5M4 9l4-4 4 4M16 5v14m-4-4 4 4 4-4",
  pause: "M9 5v14M15 5v14",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  theme: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 4v16M12 9l5-3M12 14l7.5-4.5M12 19l7.5-4.5",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M5 15v5h14v-5",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
