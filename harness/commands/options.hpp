// The command line. CLI11 is slow to compile, so only main.cpp and the files named options_* include this. They turn
// what was typed into plain structures, which is all that the commands see.
#pragma once

#include <functional>
#include <memory>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace hetbench {

class LabelOptions;
struct HostOptions;
struct PlanOptions;
struct StoredGateOptions;

/// Runs a command once its options have been parsed, and returns the exit code.
using Action = std::function<int()>;

// Each of these adds the options of one command.
Action declare_run(CLI::App& command);
Action declare_gate(CLI::App& command);
Action declare_validate(CLI::App& command);
Action declare_check(CLI::App& command);
Action declare_compare(CLI::App& command);
Action declare_import(CLI::App& command);
Action declare_report(CLI::App& command);
Action declare_export(CLI::App& command);
Action declare_serve(CLI::App& command);

// These types let CLI11's `add_option_function` hand a value to one of the parsers of base/values.hpp, whose messages
// name what is valid.
using Text = std::string;
using Texts = std::vector<std::string>;

/// Makes it a list, which is split at commas and may be repeated.
inline CLI::Option* as_list(CLI::Option* option) { return option->type_name("LIST")->delimiter(','); }

void add_label_options(CLI::App& command, LabelOptions& options);

/// --history, and the other options that only a gate on stored runs has.
void add_stored_gate_options(CLI::App& command, StoredGateOptions& options);

void add_worker_option(CLI::App& command, std::vector<std::string>& paths);

void add_host_options(CLI::App& command, HostOptions& options);

/// `default_via` and `default_time` complete the help of the two options whose defaults depend on the command.
void add_plan_options(CLI::App& command, PlanOptions& options, const std::string& default_via,
                      const std::string& default_time);

/// After parsing: notes which options were typed, and then gives the others the profile's values.
void apply_profile(CLI::App& command, PlanOptions& options);

}  // namespace hetbench
