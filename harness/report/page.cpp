#include "report/page.hpp"

#include <ranges>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "gate/render.hpp"
#include "report/findings.hpp"
#include "report/series.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"
#include "results/timestamp.hpp"

namespace hetbench::report {
namespace {

using Json = nlohmann::json;

/// The page shows three digits, and all seventeen would be most of its size.
double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

Json describe(const Estimate& estimate) {
  Json object{{"value", rounded(estimate.value)}};
  // An end that is rounded to 1 would turn a verdict into a tie.
  if (estimate.interval) object["interval"] = {estimate.interval->low, estimate.interval->high};
  return object;
}

Json subject_of(const CaseKey& key) {
  Json object{{"suite", key.suite}, {"size", key.size}, {"variant", variant_name(key.axis, key.variant)}};
  if (!key.name.empty()) object["name"] = key.name;
  if (key.axis == "flow") object["label"] = label_of(key);
  return object;
}

Json subject_of(const Case& one) {
  Json object = subject_of(one.key());
  if (one.axis == "flow") object["label"] = label_of(one);
  return object;
}

std::string link_name(const CaseKey& key) { return key.source.empty() ? "" : key.source + " → " + key.target; }

Json entrant_of(const std::string& contender, const Case& one) {
  Json object{{"via", contender}, {"locality", one.locality}, {"metric", headline_of(one).metric}};
  if (is_unreliable(one)) object["unreliable"] = true;
  return object;
}

Json entrant_of(const History& history, const Case& one) {
  Json object = subject_of(one);
  object.update(entrant_of(history.contender(), one));
  if (!history.imported.empty()) object["imported"] = history.imported;
  return object;
}

/// Three points for each further nine, for as long as the samples support them.
Json tail_of(const Samples& samples) {
  Json tail = Json::array();
  for (double decade = 1; !samples.buckets.empty(); decade *= 10) {
    for (const double one_in : {2 * decade, 5 * decade, 10 * decade}) {
      const auto ns = supported_quantile(samples, 1 - 1 / one_in);
      if (!ns) return tail;
      tail.push_back({1 - 1 / one_in, rounded(*ns)});
    }
  }
  return tail;
}

Json describe_case(const History& history, const Setup& setup) {
  const Case& one = history.newest();
  Json object = entrant_of(history, one);
  object.update(describe(headline_of(one).estimate));
  object.update({{"run", history.figures.back().run},
                 {"spans", one.spans},
                 {"transport", one.transport},
                 {"adapter", format_adapters(one.adapters)},
                 {"route", one.route},
                 {"samples", one.samples},
                 {"rounds", Json::array()},
                 {"roundMetric", one.metric},
                 {"metrics", one.metrics},
                 {"tail", tail_of(one.histogram)},
                 {"warnings", one.warnings},
                 {"emulated", is_emulated(one)},
                 {"links", history.figures.back().links.size()}});
  if (!one.counters.empty()) object["counters"] = one.counters;
  for (const double figure : one.rounds) object["rounds"].push_back(rounded(figure));
  add_series(object, one);
  if (one.status != CaseStatus::ok) {
    object["failure"] = one.reason;
  } else if (const auto overhead = overhead_of(history, setup)) {
    object.update({{"baseline", one.baseline}, {"slowdown", describe(*overhead)}});
  }
  return object;
}

void add_trend(Json& trends, const History& history, Regressions& regressions) {
  Json points = Json::array();
  const Case* newest = nullptr;
  for (const Figure& figure : std::views::reverse(history.figures)) {
    const Case& one = figure.shown();
    const auto [metric, estimate] = headline_of(one);
    // One line is one statistic.
    if (one.status != CaseStatus::ok || (newest != nullptr && metric != headline_of(*newest).metric)) continue;
    if (newest == nullptr) newest = &one;
    Json point{figure.run, rounded(estimate.value)};
    if (const auto& interval = estimate.interval) {
      point.insert(point.end(), {rounded(interval->low), rounded(interval->high)});
    }
    points.push_back(std::move(point));
  }
  if (points.size() < 2) return;
  std::ranges::reverse(points.get_ref<Json::array_t&>());
  Json trend = entrant_of(history, *newest);
  trend["points"] = std::move(points);
  trend["regressions"] = Json::array();
  for (const auto& [run, since, judgement] : regressions.in(history)) {
    trend["regressions"].push_back({{"run", run},
                                    {"since", since},
                                    {"metric", judgement.metric},
                                    {"slowdown", describe(*judgement.slowdown)},
                                    {"link", link_name(judgement.key)}});
  }
  trends.push_back(std::move(trend));
}

Json describe_map(const History& history) {
  const Figure& figure = history.figures.back();
  std::vector<std::string> hosts;
  std::map<std::string, std::size_t> places;
  const auto place_of = [&](const std::string& host) {
    if (places.try_emplace(host, hosts.size()).second) hosts.push_back(host);
    return places[host];
  };
  // The links are in the order of their sources, which is the order in which the user named the hosts.
  for (const Case* link : figure.links) place_of(link->source);
  Json links = Json::array();
  for (const Case* link : figure.links) {
    const bool sound = link->status == CaseStatus::ok;
    links.push_back({place_of(link->source), place_of(link->target),
                     sound ? Json(rounded(headline_of(*link).estimate.value)) : Json("No figure: " + link->reason)});
  }
  Json map = entrant_of(history, figure.shown());
  map.update({{"run", figure.run}, {"hosts", hosts}, {"links", std::move(links)}});
  return map;
}

Json describe(const RunCase& candidate) {
  const Case& one = *candidate.measured;
  Json object = entrant_of(candidate.contender, one);
  object.update(
      {{"run", candidate.run}, {"value", rounded(headline_of(one).estimate.value)}, {"warnings", one.warnings}});
  if (const auto lateness = lateness_of(one)) object.update({{"late", lateness->late}, {"offered", lateness->offered}});
  return object;
}

Json describe(const Advice& advice) {
  Json object = subject_of(advice.best());
  object.update({{"run", advice.leaders.front().run}, {"locality", advice.locality}});
  for (const RunCase& leader : advice.leaders) object["leaders"].push_back(describe(leader));
  if (advice.next) object["next"] = describe(*advice.next);
  if (const auto lateness = lateness_of(advice.best())) {
    object["demand"] = {{"rate", lateness->offered_per_second}, {"deadline", lateness->deadline_ns}};
  }
  if (const auto& margin = advice.margin) {
    object["margin"] = describe(margin->factor);
    if (margin->run) object["margin"]["run"] = *margin->run;
    if (surprises(margin->factor.value, margin->of_figures))
      object["margin"]["ofFigures"] = rounded(margin->of_figures);
  }
  return object;
}

/// Two machines may have one name, as virtual ones often do.
std::string host_name(const Setup& setup, const std::vector<Setup>& all) {
  const history::Conditions& own = setup.conditions;
  const bool namesake = std::ranges::any_of(all, [&](const Setup& other) {
    return other.conditions.host == own.host && other.conditions.processor != own.processor;
  });
  return namesake && !own.processor.empty() ? fmt::format("{} ({})", own.host, own.processor) : own.host;
}

Json describe(const Setup& setup, const std::vector<Setup>& all, Regressions& regressions) {
  const auto& [host, processor, cpus, memory, wait, touch, remote, programs] = setup.conditions;
  Json object{{"host", host_name(setup, all)},
              {"cpus", cpus},
              {"memory", memory},
              {"wait", wait},
              {"touch", touch},
              {"remote", remote},
              {"programs", programs},
              {"runs", setup.runs}};
  for (const char* list : {"cases", "cutShort", "advice", "champions", "trends", "maps"}) object[list] = Json::array();
  for (const History& history : setup.histories) {
    add_trend(object["trends"], history, regressions);
    const Case& one = history.newest();
    if (one.has_figures())
      object[one.status == CaseStatus::ok ? "cases" : "cutShort"].push_back(describe_case(history, setup));
    if (one.status != CaseStatus::ok) continue;
    if (history.figures.back().median && !one.source.empty()) object["maps"].push_back(describe_map(history));
  }
  const std::vector<Advice> advice = history::advice_for(setup);
  for (const Advice& one : advice) object["advice"].push_back(describe(one));
  for (const auto& [locality, contenders, comparisons, leads, wins] : champions_of(advice)) {
    object["champions"].push_back(
        {{"locality", locality}, {"vias", contenders}, {"comparisons", comparisons}, {"leads", leads}, {"wins", wins}});
  }
  return object;
}

/// Empty if the run does not say when it was measured or judged.
std::string time_text(const StoredRun& run, std::time_t time) {
  const bool stated = !run.fact("time").empty() || time != run.time;
  return stated ? format_timestamp(time) : "";
}

/// A run goes by its commit, or else by its file. Runs that would share a name are numbered, the oldest first.
std::vector<std::string> names_of(const std::vector<StoredRun>& runs) {
  constexpr std::size_t short_commit = 7;
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::size_t>> bearers;
  for (const StoredRun& run : runs) {
    std::string name = run.fact("commit");
    const std::size_t digits = std::min(name.size(), name.find_first_not_of("0123456789abcdef"));
    // A build number or a date differs from the next in its last digits.
    const bool is_hash = name.find_first_not_of("0123456789") < digits;
    if (digits > short_commit && is_hash) name.erase(short_commit, digits - short_commit);
    if (name.empty()) name = run.file.filename();
    if (!run.results.cases.empty()) bearers[name].push_back(names.size());
    names.push_back(std::move(name));
  }
  for (const auto& [name, places] : bearers) {
    for (std::size_t at = 0; places.size() > 1 && at < places.size(); ++at) {
      names[places[at]] += fmt::format(" #{}", at + 1);
    }
  }
  return names;
}

Json describe(const StoredRun& run, const std::string& run_name) {
  const Results& results = run.results;
  Json facts = Json::array();
  const auto add_fact = [&](const std::string& name, const std::string& value) {
    facts.push_back(Json::array({name, value}));
  };
  for (const auto& [name, value] : results.context) add_fact(name, value);
  if (!results.pinning.empty()) add_fact("pinning", run.cpus());
  if (!results.pinning.empty()) add_fact("seed", fmt::to_string(results.seed));
  for (const auto& [stack, version] : results.libraries) add_fact(stack, version);
  for (const auto& [host, context] : results.hosts) {
    std::vector<std::string> parts;
    for (const auto& [name, value] : context) parts.push_back(name + ": " + value);
    add_fact(host, fmt::format("{}", fmt::join(parts, "; ")));
  }
  Json outliers = Json::array();
  for (const auto& [source, target, reason] : results.outliers) {
    outliers.push_back({{"source", source}, {"target", target}, {"reason", reason}});
  }
  return {{"file", run.file.string()},        {"name", run_name},         {"time", time_text(run, run.time)},
          {"commit", run.fact("commit")},     {"labels", results.labels}, {"cpu", run.fact("cpu")},
          {"incomplete", results.incomplete}, {"facts", facts},           {"outliers", outliers}};
}

std::string_view name_of(Verdict verdict) { return verdict_names.at(static_cast<std::size_t>(verdict)); }

Json describe(const Gate& gate) {
  Json cases = Json::array();
  for (const Judgement& one : gate.cases) {
    Json item = subject_of(one.key);
    item.update({{"via", one.key.via},
                 {"link", link_name(one.key)},
                 {"memory", one.key.memory},
                 {"metric", one.metric},
                 {"verdict", name_of(one.verdict)},
                 {"reason", one.reason}});
    if (one.reference) item["reference"] = *one.reference;
    if (one.value) item["value"] = *one.value;
    if (one.slowdown) item["slowdown"] = describe(*one.slowdown);
    if (one.own && one.relative) {
      item.update({{"own", describe(*one.own)}, {"relative", describe(*one.relative)}, {"baseline", one.baseline}});
    }
    cases.push_back(std::move(item));
  }
  Json object{{"form", gate.form},       {"threshold", gate.threshold}, {"verdict", name_of(gate.verdict)},
              {"counts", Json::array()}, {"notes", gate.notes},         {"cases", cases},
              {"steps", steps_in(gate)}};
  for (const auto& [verdict, count] : counts_of(gate)) object["counts"].push_back({name_of(verdict), count});
  if (const Judgement* worst = worst_slowdown_in(gate)) object["worst"] = worst - gate.cases.data();
  return object;
}

/// For each host, the newest gate of each form.
Json gates_of(const std::vector<StoredRun>& runs) {
  Json gates = Json::array();
  std::set<std::pair<std::string, std::string>> gated;
  for (const StoredRun* run : newest_gates_first(pointers_to(runs))) {
    const std::string host = run->fact("host");
    if (!gated.emplace(host, run->results.gate->form).second) continue;
    gates.emplace_back(describe(*run->results.gate))
        .update({{"run", run - runs.data()}, {"host", host}, {"time", time_text(*run, run->gate_time)}});
  }
  return gates;
}

/// For each host and profile, the newest.
Json checks_of(const std::vector<StoredRun>& runs) {
  Json checks = Json::array();
  std::set<std::pair<std::string, std::string>> seen;
  for (const StoredRun& run : std::views::reverse(runs)) {
    const std::optional<Check>& check = run.results.check;
    if (!check || !seen.emplace(run.fact("host"), run.fact("profile")).second) continue;
    Json parts = Json::array();
    for (const CheckPart& part : check->parts) {
      parts.push_back({{"title", part.title},
                       {"verdict", name_of(part.verdict)},
                       {"summary", part.summary},
                       {"findings", part.findings}});
    }
    checks.push_back({{"run", &run - runs.data()},
                      {"host", run.fact("host")},
                      {"verdict", name_of(check->verdict)},
                      {"headline", check->headline},
                      {"explanation", check->explanation},
                      {"parts", parts}});
  }
  return checks;
}

/// The gates and, for each host, the newest result of each check.
void add_verdicts(Json& page, const std::vector<StoredRun>& runs) {
  page["checks"] = checks_of(runs);
  page["gates"] = gates_of(runs);
  page["validations"] = Json::array();
  std::set<std::pair<std::string, std::string>> checked;
  for (std::size_t run = runs.size(); run-- > 0;) {
    const Results& results = runs[run].results;
    const std::string host = runs[run].fact("host");
    Json checks = Json::array();
    for (const RuleCheck& check : results.validation) {
      if (!checked.emplace(host, check.name).second) continue;
      checks.push_back({{"name", check.name},
                        {"rule", check.rule},
                        {"via", check.via},
                        {"memory", check.memory},
                        {"verdict", check.verdict},
                        {"detail", check.detail}});
    }
    if (!checks.empty()) page["validations"].push_back({{"run", run}, {"host", host}, {"checks", checks}});
  }
}

/// Every failure, warning and reason for skipping in one setup, once, with all that it concerns. A note is current if
/// it is about the newest state of a case, in the last run or in one whose figures are shown.
Json notes_of(const Setup& setup) {
  enum Kind : std::uint8_t { failed, warning, skipped };
  constexpr std::array kind_names{"failed", "warning", "skipped"};
  struct Concerns {
    std::set<std::string> vias;
    std::set<CaseKey> subjects;
    std::set<std::size_t> runs;
  };
  std::set<std::size_t> shown{setup.runs.back()};
  for (const History& history : setup.histories) {
    if (history.newest().status == CaseStatus::ok) shown.insert(history.figures.back().run);
  }
  std::map<std::tuple<Kind, std::string, bool>, Concerns> notes;
  const auto add_notes = [&](const Case& one, std::size_t run, bool current) {
    const auto note = [&](Kind kind, const std::string& text) {
      Concerns& concerns = notes[{kind, text, current}];
      concerns.vias.insert(one.via);
      concerns.subjects.insert({.suite = one.suite, .size = one.size, .name = one.name});
      concerns.runs.insert(run);
    };
    if (one.status != CaseStatus::ok) note(one.status == CaseStatus::failed ? failed : skipped, one.reason);
    for (const std::string& text : one.warnings) note(warning, text);
  };
  for (const History& history : setup.histories) {
    for (const Figure& figure : history.figures) {
      const bool current = &figure == &history.figures.back() && shown.contains(figure.run);
      for (const Case* link : figure.links) add_notes(*link, figure.run, current);
    }
  }
  Json all = Json::array();
  for (const auto& [note, concerns] : notes) {
    std::vector<std::string> subjects;
    subjects.reserve(concerns.subjects.size());
    for (const CaseKey& subject : concerns.subjects) subjects.push_back(label_of(subject));
    const auto& [kind, text, current] = note;
    all.push_back({{"kind", kind_names.at(kind)},
                   {"text", text},
                   {"current", current},
                   {"vias", concerns.vias},
                   {"subjects", subjects},
                   {"runs", concerns.runs}});
  }
  return all;
}

std::string page_data(const Archive& archive) {
  Json page{{"unreadable", archive.unreadable}, {"setups", Json::array()}};
  const std::vector<std::string> names = names_of(archive.runs);
  for (std::size_t run = 0; run < names.size(); ++run) page["runs"].push_back(describe(archive.runs[run], names[run]));
  Regressions regressions(archive.runs);
  const std::vector<Setup> setups = history::setups_of(pointers_to(archive.runs));
  for (const Setup& setup : setups) {
    page["setups"].emplace_back(describe(setup, setups, regressions))["notes"] = notes_of(setup);
  }
  add_verdicts(page, archive.runs);

  // Inside a script element only `<` means anything to HTML, and in JSON it can occur only inside a string.
  std::string data;
  for (const char letter : page.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    data += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return data;
}

}  // namespace

void require_template() {
  if (page_template.empty()) throw UsageError("this build has no report; install libjs-chart.js and build again");
}

std::string to_html(const Archive& archive) {
  constexpr std::string_view placeholder = "HETBENCH_REPORT_DATA";
  std::string page(page_template);
  return page.replace(page.find(placeholder), placeholder.size(), page_data(archive));
}

}  // namespace hetbench::report
