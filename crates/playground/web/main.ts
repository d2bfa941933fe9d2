import wasm from "../bindings/engine_bg.wasm.gz";
import { messageOf, tell } from "./dom.ts";
import { start } from "./engine.ts";
import { example } from "./examples.ts";
import { linked } from "./link.ts";
import { startPlayground } from "./playground.ts";

start(wasm)
  .then(() => linked("What you see is an example, not what the link held."))
  .then((scenario) => startPlayground(scenario ?? example("pod-security")))
  .catch((error: unknown) => tell(`The playground cannot start: ${messageOf(error)}`));
