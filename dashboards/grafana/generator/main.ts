// Writes ../boards. Run it as `npm ci && npm run generate`.
import { writeFileSync } from "node:fs";

import { compare } from "./compare.js";
import { tails } from "./tails.js";
import { trends } from "./trends.js";

for (const [name, board] of Object.entries({ compare, tails, trends })) {
  writeFileSync(new URL(`../../boards/${name}.json`, import.meta.url), `${JSON.stringify(board.build(), null, 2)}\n`);
}
