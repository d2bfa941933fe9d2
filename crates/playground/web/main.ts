import wasm from "../bindings/engine_bg.wasm?bytes";
import { byId, messageOf } from "./dom.ts";
import { start } from "./engine.ts";
import { Playground } from "./playground.ts";

start(wasm)
  .then(() => new Playground().open())
  .catch((error: unknown) => {
    byId("notice", HTMLElement).textContent = `The playground cannot start: ${messageOf(error)}`;
  });
