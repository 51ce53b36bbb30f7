/** For `import`. It loads the CommonJS build, so `instanceof` holds however a class was loaded. */

export * from "./index.js";
