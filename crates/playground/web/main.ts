import wasm from "../bindings/engine_bg.wasm.gz";
import { messageOf, tell } from "./dom.ts";
import { start } from "./engine.ts";
import { Playground } from "./playground.ts";

start(wasm)
  .then(() => Playground.open())
  .catch((error: unknown) => tell(`The playground cannot start: ${messageOf(error)}`));
