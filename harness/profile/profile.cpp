#include "profile/profile.hpp"

#include <sstream>

#include <fmt/format.h>

#include "base/values.hpp"
#include "control/deadline_options.hpp"
#include "control/load.hpp"
#include "control/run.hpp"
#include "control/user_workers.hpp"
#include "profile/entry.hpp"
#include "profile/shipped.hpp"
#include "results/figures.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_mebibytes = 1;
constexpr std::size_t most_items = 1000;

// Each of these checks one value, and returns it as the results would spell it.
std::string suite_name(const std::string& text) { return std::string(choose("suite", text, all_suites()).name); }

std::string own_contender_name(const std::string& text) {
  add_fabric_contenders(plain_name(text));
  return std::string(choose("contender", text, all_contenders()).name);
}

std::string any_contender_name(const std::string& text) {
  return why_bad_name(plain_name(text)).empty() ? plain_name(text) : own_contender_name(text);
}

using ContenderName = std::string (*)(const std::string& text);

std::string memory_name(const std::string& text) { return parse_memory(text, memory_kind_names()); }

enum class Form : std::uint8_t { one, list, paths, flag };

struct Key {
  std::string_view name, option;
  Form form;
  /// Throws UsageError for a value that no machine would take.
  std::function<void(const std::string& text)> check = [](const std::string& /*text*/) {};
};

using Text = const std::string&;
std::vector<Key> option_keys(ContenderName contender_name) {
  return {
      {"cpus", "--cpus", Form::list, [](Text text) { parse_whole("CPU", text); }},
      {"hosts", "--hosts", Form::list},
      {"launcher", "--launcher", Form::one},
      {"rdma_devices", "--rdma-device", Form::list},
      {"suites", "--suite", Form::list, [](Text text) { suite_name(text); }},
      {"sizes", "--size", Form::list, [](Text text) { parse_sizes({text}); }},
      {"contenders", "--via", Form::list, contender_name},
      {"workers", "--contender", Form::paths},
      {"memory", "--memory", Form::list, [](Text text) { memory_name(text); }},
      {"wait", "--wait", Form::one, [](Text text) { choose_index("way of waiting", text, wait_names); }},
      {"touch", "--touch", Form::flag},
      {"rate", "--rate", Form::one, [](Text text) { parse_rate(text); }},
      {"deadline", "--deadline", Form::one, [](Text text) { parse_duration("time", text); }},
      {"continuous", "--continuous", Form::flag},
      {"spikes", "--spikes", Form::one, [](Text text) { parse_duration("time", text); }},
      {"priority", "--priority", Form::one, [](Text text) { parse_priority(text); }},
      {"lock_memory", "--lock-memory", Form::flag},
      {"load", "--load", Form::list, [](Text text) { choose("load", text, all_load_kinds); }},
      {"time", "--time", Form::one, [](Text text) { parse_duration("time", text); }},
      {"threshold", "--threshold", Form::one, [](Text text) { parse_percentage("threshold", text); }},
      {"tails", "--tail", Form::list, [](Text text) { parse_tail(text); }},
      {"tail_threshold", "--tail-threshold", Form::one, [](Text text) { parse_percentage("threshold", text); }},
  };
}

std::vector<Entry> items_of(const Entry& list) {
  std::vector<Entry> items = list.items();
  if (items.size() > most_items) list.refuse(fmt::format("more than the limit of {} items", most_items));
  return items;
}

/// A string in a list may hold several values, between commas, as on the command line. A path is one
/// value, and starts from the folder of `file`.
std::vector<std::string> read_values(const Entry& entry, const Key& key, const std::filesystem::path& file) {
  if (key.form == Form::flag) return std::vector<std::string>(entry.flag() ? 1 : 0, "true");
  if (key.form == Form::one) {
    entry.parsed_by(key.check);
    return {entry.text()};
  }
  std::vector<std::string> values;
  for (const Entry& item : items_of(entry)) {
    if (key.form == Form::paths) {
      if (item.text().empty()) item.refuse("give the path of a worker");
      values.push_back(file.parent_path() / item.text());
      continue;
    }
    item.parsed_by([&](const std::string& text) {
      std::istringstream parts(text);
      for (std::string part; std::getline(parts, part, ',');) {
        if (values.size() == most_items) throw UsageError(fmt::format("more than the limit of {} items", most_items));
        key.check(values.emplace_back(trim(part)));
      }
    });
  }
  return values;
}

/// As --flow takes them.
std::vector<std::string> read_flows(const Entry& tables) {
  std::vector<std::string> flows;
  for (const Entry& table : items_of(tables)) {
    table.allow_keys({"size", "rate", "deadline"});
    std::string flow = table.at("size").text() + "@" + table.at("rate").text();
    if (const auto deadline = table.find("deadline")) {
      deadline->parsed_by([](Text text) { return parse_duration("deadline", text); });
      flow += ",deadline=" + deadline->text();
    }
    flows.push_back(flow);
    try {
      parse_flows(flows);
    } catch (const UsageError& error) {
      table.refuse(error.what());
    }
  }
  return flows;
}

std::size_t one_size(const std::string& text) {
  const std::vector<std::size_t> sizes = parse_sizes({text});
  if (sizes.size() != 1) throw UsageError("a budget takes one size; leave it out for every size");
  return sizes[0];
}

double parse_limit(std::string_view metric, const std::string& text) {
  if (metric.ends_with("_ns")) return static_cast<double>(parse_duration("time", text).count());
  if (metric == "bytes_per_second") return parse_bandwidth(text);
  if (metric.ends_with("_per_second")) return parse_rate(text);
  if (metric.ends_with("_share")) return parse_share("share", text);
  if (text.find('.') != std::string::npos)
    throw UsageError(fmt::format("bad count '{0}'; give a whole number, or a share as in \"{0}%\"", text));
  return static_cast<double>(parse_whole("count", text));
}

/// What the suite is there to show.
std::string usual_metric(const std::string& suite) {
  if (suite == "flows") return "late";
  const Shape shape = choose("suite", suite, all_suites()).shape;
  if (shape == Shape::stream) return "bytes_per_second";
  if (shape == Shape::open_loop) return "p99_ns";
  return shape == Shape::shares ? "overlap_share" : "p50_ns";
}

Budget read_budget(const Entry& table, ContenderName contender_name) {
  table.allow_keys({"suite", "via", "size", "memory", "figure", "at_most", "at_least", "within", "of"});
  Budget budget{.place = table.place(),
                .suite = table.at("suite").parsed_by(suite_name),
                .via = table.at("via").parsed_by(contender_name)};
  if (const auto size = table.find("size")) budget.size = size->parsed_by(one_size);
  if (const auto memory = table.find("memory")) budget.memory = memory->parsed_by(memory_name);
  const auto figure = table.find("figure");
  budget.metric = figure ? figure->parsed_by(parse_figure) : usual_metric(budget.suite);

  const char* const bound = more_is_better(budget.metric) ? "at_least" : "at_most";
  if (const auto wrong = table.find(more_is_better(budget.metric) ? "at_most" : "at_least")) {
    wrong->refuse(fmt::format("the figure '{}' takes {}", figure_of(budget.metric).name, bound));
  }
  const bool relative = table.find("within") || table.find("of");
  if (relative == table.find(bound).has_value()) table.refuse(fmt::format("give either {}, or within and of", bound));
  if (relative) {
    budget.limit = table.at("within").parsed_by(parse_factor);
    budget.rival = table.at("of").parsed_by(contender_name);
    if (budget.rival == budget.via) table.at("of").refuse("a contender cannot be its own rival");
    if (is_count(budget.metric)) figure.value_or(table).refuse("a count takes at_most, since the rival's may be 0");
  } else {
    const bool has_share = budget.metric == "late" || budget.metric == "lost";
    if (has_share && table.at(bound).text().ends_with('%')) budget.metric += "_share";
    budget.limit = table.at(bound).parsed_by([&](const std::string& text) { return parse_limit(budget.metric, text); });
  }
  return budget;
}

}  // namespace

std::vector<std::string> Profile::values_of(std::string_view option) const {
  const auto found = std::ranges::find(settings, option, &Setting::option);
  return found == settings.end() ? std::vector<std::string>{} : found->values;
}

void Profile::sign(Results& results) const {
  if (!name.empty()) results.context["profile"] = name;
}

Profile parse_profile(std::string_view text, const std::string& file, bool has_workers) {
  const toml::table document = parse_toml(text, file);
  const Entry root(document, "profile");
  std::vector<std::string_view> keys{"name", "measured", "flow", "budget", "waive"};
  const ContenderName contender_name = has_workers || root.find("workers") ? any_contender_name : own_contender_name;
  const std::vector<Key> options = option_keys(contender_name);
  for (const Key& key : options) keys.push_back(key.name);
  root.allow_keys(keys);
  if (document.empty()) throw UsageError(file + ": the profile has no keys");

  Profile profile{.file = file, .name = std::filesystem::path(file).stem()};
  if (const auto name = root.find("name")) profile.name = name->text();
  if (const auto measured = root.find("measured")) profile.measured = measured->flag();
  for (const Key& key : options) {
    if (const auto entry = root.find(key.name))
      profile.settings.push_back({std::string(key.option), read_values(*entry, key, file)});
  }
  if (const auto flows = root.find("flow")) profile.settings.push_back({"--flow", read_flows(*flows)});
  if (const auto waive = root.find("waive")) {
    const auto check = [](const std::string& part) {
      if (part.empty()) throw UsageError("an empty name would waive every case");
    };
    profile.waived = read_values(*waive, {"waive", "", Form::list, check}, file);
  }
  if (const auto budgets = root.find("budget")) {
    for (const Entry& table : items_of(*budgets)) {
      const Budget& budget = profile.budgets.emplace_back(read_budget(table, contender_name));
      if (budget.metric == "spikes" && (budget.suite != "jitter" || !root.find("spikes")))
        table.refuse("a budget on spikes is of the jitter suite, and needs a threshold, as in spikes = \"100us\"");
    }
  }
  return profile;
}

Profile read_profile(const std::filesystem::path& path, bool has_workers) {
  if (path.empty()) return {};
  const std::filesystem::path file = find_profile(path);
  return parse_profile(read_input(file, most_mebibytes), file.string(), has_workers);
}

}  // namespace hetbench
