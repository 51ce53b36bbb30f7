/** The types also reach a CommonJS program. */

import lifeloop = require("lifeloop-sidecar");

export const entry: Promise<lifeloop.Entry> = new lifeloop.Client().get("chat-7", "draft");
