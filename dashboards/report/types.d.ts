// What harness/report/page.cpp embeds in the page, and the shapes that the scripts pass around.

type Interval = [low: number, high: number];

interface Estimate {
  value: number;
  interval?: Interval;
}

/** What was measured. `variant` is text such as "blocks: 16", and empty in most suites. */
interface Subject {
  suite: string;
  size: number;
  variant: string;
  /** Of one of the user's own benchmarks or commands, which has no size. */
  name?: string;
  /** Of a flow, which goes by what was typed for it. */
  label?: string;
}

/** What the filters look at, and what a chart needs to know of a contender. */
interface Entrant {
  via: string;
  locality: string;
  metric: string;
  /** Its source, if the figure is not of hetbench's own rounds. */
  imported?: string;
  /** Whether it may lose messages. */
  unreliable?: boolean;
  /** As in `Subject`. */
  name?: string;
}

interface Case extends Subject, Entrant, Estimate {
  run: number;
  spans: string;
  transport: string;
  /** The RDMA devices or network interfaces that it used. */
  adapter: string;
  route: string;
  samples: number;
  rounds: number[];
  /** What `rounds` hold. It differs from `metric` in `jitter`, whose figure is the tail of all samples. */
  roundMetric: string;
  metrics: Record<string, number>;
  counters?: Record<string, number>;
  tail: [share: number, ns: number][];
  warnings: string[];
  emulated: boolean;
  /** Over 1 if it stands for the median link of a run over many hosts. */
  links: number;
  baseline?: string;
  /** Against the baseline. Over 1 is worse. */
  slowdown?: Estimate;
  /** Each stretch, by when it ended. Its times are 0 if no message came back. */
  timeline?: [seconds: number, offered: number, late: number, median: number, longest: number][];
  spikes?: Spike[];
  cpuPairs?: [first: number, second: number, ns: number, distance: string][];
  /** A sentence that names it. */
  bestPair?: string;
  /** Why it was cut short. */
  failure?: string;
}

interface Spike {
  seconds: number;
  time: string;
  length: number;
  messages: number;
  cause: string;
  /** What the kernel counted, for each side. */
  counts: string[];
}

/** A contender, with its newest figure. */
interface Candidate extends Entrant {
  run: number;
  value: number;
  warnings: string[];
  /** Messages that missed the deadline, and all that were due. */
  late?: number;
  offered?: number;
}

interface Margin extends Estimate {
  /** In whose rounds it was taken. Without one, it is the ratio of two runs' figures. */
  run?: number;
  /** The ratio of the two figures shown, if that is not much the same. */
  ofFigures?: number;
}

interface Advice extends Subject {
  run: number;
  locality: string;
  /** All that no other beats, the best figure first. */
  leaders: Candidate[];
  /** The closest that the first beats, and by what factor. */
  next?: Candidate;
  margin?: Margin;
  /** In a suite with a deadline, where contenders are ranked by how often they missed it. */
  demand?: { rate: number; deadline: number };
}

/** Whoever leads most often at one locality. See harness/results/advice.hpp. */
interface Champions {
  locality: string;
  vias: string[];
  comparisons: number;
  leads: number;
  wins: number;
}

interface Regression {
  run: number;
  since: number;
  /** What the gate judged, which in `jitter` need not be what the chart shows. */
  metric: string;
  slowdown: Estimate;
  link: string;
}

interface Trend extends Subject, Entrant {
  points: [run: number, value: number, low?: number, high?: number][];
  regressions: Regression[];
}

interface LinkMap extends Subject, Entrant {
  run: number;
  hosts: string[];
  /** A link that gave no figure has the reason instead. */
  links: [source: number, target: number, value: number | string][];
  /** It is of CPUs, whose links have no direction, and the best of which is outlined. */
  symmetric?: boolean;
}

/** Cases that may share a chart: one machine, placement, memory kind and way of waiting. */
interface Setup {
  host: string;
  cpus: string;
  memory: string;
  wait: string;
  touch: boolean;
  /** Whether its sides were on separate hosts. */
  remote: boolean;
  /** Whether its cases are the user's own benchmarks and commands. */
  programs: boolean;
  runs: number[];
  /** The newest of each that gave a figure. */
  cases: Case[];
  /** Those that failed, with what they had measured until then. */
  cutShort: Case[];
  advice: Advice[];
  champions: Champions[];
  trends: Trend[];
  maps: LinkMap[];
  notes: Note[];
}

interface Note {
  kind: "failed" | "warning" | "skipped";
  text: string;
  vias: string[];
  subjects: string[];
  /** False if it is only about figures that later runs have replaced. */
  current: boolean;
  runs: number[];
}

interface Run {
  file: string;
  /** Its commit or its file, with a number if other runs have the same. */
  name: string;
  time: string;
  commit: string;
  labels: Record<string, string>;
  cpu: string;
  incomplete: boolean;
  facts: [name: string, value: string][];
  outliers: { source: string; target: string; reason: string }[];
}

interface Judgement extends Subject {
  via: string;
  link: string;
  memory: string;
  metric: string;
  verdict: string;
  reason: string;
  reference?: number;
  value?: number;
  slowdown?: Estimate;
  /** Between stored runs: the change of its own figure, and of its figure over that of `baseline`. */
  own?: Estimate;
  relative?: Estimate;
  baseline?: string;
}

interface Gate {
  run: number;
  host: string;
  form: string;
  threshold: number;
  verdict: string;
  /** When it gave its verdict. */
  time: string;
  counts: [verdict: string, count: number][];
  /** The place in `cases` of the worst slowdown, if anything was slower. */
  worst?: number;
  notes: string[];
  /** A sentence for each run that was the first bad one of some cases. */
  steps: string[];
  cases: Judgement[];
}

interface Validation {
  run: number;
  host: string;
  checks: { name: string; rule: string; via: string; memory: string; verdict: string; detail: string }[];
}

interface CheckPart {
  title: string;
  verdict: string;
  summary: string;
  findings: string[];
}

interface Check {
  run: number;
  host: string;
  verdict: string;
  headline: string;
  explanation: string;
  parts: CheckPart[];
}

interface ReportData {
  /** The oldest first. */
  runs: Run[];
  setups: Setup[];
  checks: Check[];
  gates: Gate[];
  validations: Validation[];
  unreadable: string[];
}

interface Look {
  colour: string;
  marker: string;
  dash: number[];
  hollow: boolean;
}

interface Point {
  x: number;
  y: number;
  interval?: Interval;
  tip: string[];
  hollow?: boolean;
  ringed?: boolean;
}

interface Series {
  label: string;
  entrant: Entrant;
  look: Look;
  points: Point[];
  /** Each point's figure holds from the point before it. */
  stepped?: boolean;
  /** No line joins its points. */
  unjoined?: boolean;
}

interface Axis {
  log?: boolean;
  min: number;
  max: number;
  ticks: number[];
  format: (value: number) => string | string[];
  title?: string;
}

interface Plot {
  x: Axis;
  y: Axis;
  series: Series[];
  /** A row for each point, with the figure along x. Otherwise lines, with the figure along y. */
  rows?: boolean;
  /** A figure at which to draw a line. */
  reference?: number;
  /** Its points' intervals are ranges of samples, and not 95% intervals. */
  ranges?: boolean;
}

type Child = Node | string | false | undefined | Child[];

interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  kind?: "number" | "prose";
}

interface Sheet<Row> {
  rows: Row[];
  columns: Column<Row>[];
}

/** A place on a canvas that has a tip, in CSS pixels. */
interface Spot {
  x: number;
  y: number;
  /** The left and right arrows prefer to stay in it. */
  series: number;
  tip: () => Child;
}

interface Picture {
  content: Child;
  /** The legend, and a line of explanation, for the saved image. */
  series: { label: string; look: Look }[];
  note: string;
  /** Draws it again, away from the page. It may exceed `height`. */
  paint: (width: number, height: number, pixelRatio: number) => HTMLCanvasElement;
}

interface FigureCard<Row> {
  /** Such as "Tails of latency 8 B", and "Within a host". */
  subject: string;
  part: string;
  remark: string;
  picture: Picture;
  sheet: Sheet<Row>;
  /** Those shown, whose warnings and runs go with it. */
  cases: Case[];
}

declare const Chart: any;
