// `npm ci && npm run generate` writes ../boards. With `-- FOLDER`, it writes there instead.
import { writeFileSync } from "node:fs";

import { compare } from "./compare.js";
import { tails } from "./tails.js";
import { trends } from "./trends.js";

for (const [name, board] of Object.entries({ compare, tails, trends })) {
  writeFileSync(`${process.argv[2] ?? "../boards"}/${name}.json`, `${JSON.stringify(board.build(), null, 2)}\n`);
}
