// What the boards are made of.
import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { DataqueryBuilder, PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

export const datasource = { type: "prometheus", uid: "${datasource}" };

/** Figures are alike only if they agree in all of these, so each is a menu with one choice. */
const conditions = ["host", "memory", "wait", "touch", "cpus"];
const matchers = (labels: string[]) => labels.map((label) => `${label}="$${label}"`);

export const ofHost = (gauge: string, ...more: string[]) => `${gauge}{${[...matchers(["host"]), ...more].join(", ")}}`;

/** A gauge of the cases that the menus have chosen. */
export const ofCases = (gauge: string, ...more: string[]) =>
  ofHost(gauge, ...matchers(conditions.slice(1)), 'via=~"$via"', ...more);

/** One series for each combination of `labels`. In a run over many hosts, that is the median link. */
export const by = (labels: string, series: string) => `quantile by (${labels}) (0.5, ${series})`;

/** A backfilled run is one sample, which a graph's steps would otherwise miss. */
export const overTime = (selector: string) => `last_over_time(${selector}[$__interval])`;

export function menu(label: string, selector: string) {
  return new dashboard.QueryVariableBuilder(label)
    .datasource(datasource)
    .query(`label_values(${selector}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(label === "size" ? dashboard.VariableSort.NumericalAsc : dashboard.VariableSort.AlphabeticalAsc);
}

export function board(uid: string, title: string, from: string) {
  const built = new dashboard.DashboardBuilder(`hetbench: ${title}`)
    .uid(`hetbench-${uid}`)
    .tags(["hetbench"])
    .time({ from, to: "now" })
    .refresh("1m")
    .link(
      new dashboard.DashboardLinkBuilder("hetbench")
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(["hetbench"])
        .includeVars(true),
    )
    .withVariable(new dashboard.DatasourceVariableBuilder("datasource").type("prometheus"));
  const chosen = (count: number) => `hetbench_case_failed{${matchers(conditions.slice(0, count)).join(", ")}}`;
  conditions.forEach((label, count) => built.withVariable(menu(label, chosen(count))));
  return built.withVariable(menu("via", chosen(conditions.length)).multi(true).includeAll(true).allValue(".+"));
}

export const row = (title: string) => new dashboard.RowBuilder(title);

interface Panel {
  title: string;
  description: string;
  expr: string;
  /** Of the 24 columns. */
  span?: number;
}

interface Figures extends Panel {
  legend: string;
  unit: string;
}

const query = (expr: string) => new DataqueryBuilder().refId("A").datasource(datasource).expr(expr);
const lastValue = () => new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);

/** The same name gets the same colour on every panel. */
const colourByName = () => new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassicByName);

let lastId = 0;

function described<
  Builder extends bargauge.PanelBuilder | stat.PanelBuilder | table.PanelBuilder | timeseries.PanelBuilder,
>(builder: Builder, panel: Panel, height: number) {
  builder
    .id(++lastId)
    .title(panel.title)
    .description(panel.description)
    .datasource(datasource)
    .span(panel.span ?? 12)
    .height(height);
  return builder;
}

/** The newest figures, side by side. */
export function bars(panel: Figures) {
  return described(new bargauge.PanelBuilder(), panel, 11)
    .withTarget(query(panel.expr).instant().legendFormat(panel.legend))
    .unit(panel.unit)
    .min(0)
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .colorScheme(colourByName())
    .reduceOptions(lastValue());
}

/** Figures through time, which hold from one run to the next. */
export function lines(panel: Figures, scale = common.ScaleDistribution.Log) {
  return described(new timeseries.PanelBuilder(), panel, 10)
    .withTarget(query(panel.expr).range().legendFormat(panel.legend))
    .interval("2m")
    .unit(panel.unit)
    .spanNulls(true)
    .lineInterpolation(common.LineInterpolation.StepAfter)
    .scaleDistribution(new common.ScaleDistributionConfigBuilder().type(scale).log(10))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom))
    .colorScheme(colourByName());
}

/** One number, which takes the colour `alarm` from the value `from` on. */
export function status(panel: Panel, unit: string, alarm: string, from = 1) {
  const steps = [
    { value: null, color: "text" },
    { value: from, color: alarm },
  ];
  return described(new stat.PanelBuilder(), { span: 6, ...panel }, 4)
    .withTarget(query(panel.expr).instant())
    .unit(unit)
    .noValue("no results")
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps))
    .reduceOptions(lastValue());
}

/** A row for each series. With no `value`, the labels are all that matters. */
export function rows(panel: Panel, value?: { name: string; unit: string }) {
  const options = { excludeByName: { Time: true, Value: !value }, renameByName: { Value: value?.name } };
  const built = described(new table.PanelBuilder(), panel, 9)
    .withTarget(query(panel.expr).instant().format(PromQueryFormat.Table))
    .withTransformation({ id: "organize", options });
  return value ? built.overrideByName(value.name, [{ id: "unit", value: value.unit }]) : built;
}

/** Whether the figures below can be trusted. */
export function withHealth(built: dashboard.DashboardBuilder) {
  const count = (gauge: string) => `sum(${ofCases(gauge)} > bool 0)`;
  const age = `time() - max(${ofCases("hetbench_case_timestamp_seconds")})`;
  const twoDays = 2 * 24 * 3600;
  return built
    .withPanel(status({ title: "Age", description: "Of the newest chosen case.", expr: age }, "s", "orange", twoDays))
    .withPanel(
      status(
        { title: "Failed cases", description: "They have no figures below.", expr: count("hetbench_case_failed") },
        "none",
        "red",
      ),
    )
    .withPanel(
      status(
        {
          title: "Cases with warnings",
          description: "hetbench report lists them.",
          expr: count("hetbench_case_warnings"),
        },
        "none",
        "orange",
      ),
    )
    .withPanel(
      status(
        {
          title: "Emulated cases",
          description: "Their figures are no guide to real hardware.",
          expr: count("hetbench_case_emulated"),
        },
        "none",
        "orange",
      ),
    );
}
