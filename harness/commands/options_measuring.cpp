// The options of run, gate, validate and check.
#include <set>

#include "base/values.hpp"
#include "commands/check.hpp"
#include "commands/gate.hpp"
#include "commands/options.hpp"
#include "commands/run.hpp"
#include "commands/validate.hpp"
#include "control/deadline_options.hpp"
#include "control/load.hpp"
#include "results/figures.hpp"

namespace hetbench {
namespace {

std::size_t parse_count(const std::string& option, const Text& text) {
  const std::uint64_t count = parse_whole(option, text);
  if (count == 0) throw UsageError("bad " + option + " '" + text + "'; give a whole number from 1 up");
  return count;
}

template <class Target>
CLI::Option* add_time(CLI::App& command, const std::string& name, Target& target, const std::string& help) {
  const auto store = [name, &target](const Text& text) { target = parse_duration(name, text); };
  return command.add_option_function<Text>(name, store, help)->type_name("TIME");
}

template <class Target>
CLI::Option* add_whole(CLI::App& command, const std::string& name, Target& target, const std::string& help) {
  const auto store = [name, &target](const Text& text) { target = parse_whole(name, text); };
  return command.add_option_function<Text>(name, store, help)->type_name("N");
}

template <class Target>
CLI::Option* add_percentage(CLI::App& command, const std::string& name, Target& target, const std::string& help) {
  const auto store = [name, &target](const Text& text) { target = parse_percentage(name, text); };
  return command.add_option_function<Text>(name, store, help)->type_name("PERCENT");
}

void add_profile(CLI::App& command, Profile& profile, const std::string& help) {
  const auto read = [&profile, &command](const Text& path) {
    const CLI::Option* const workers = command.get_option_no_throw("--contender");
    profile = read_profile(path, workers != nullptr && !workers->empty());
  };
  command.add_option_function<Text>("--profile", read, help)->type_name("FILE");
}

void add_traffic_options(CLI::App& command, PlanOptions& options) {
  const auto sizes = [&](const Texts& texts) {
    options.sizes = parse_sizes(texts);
    // Stored profiles and scripts may have such a size, so it cannot be refused.
    for (const Text& text : texts) {
      if (const std::string doubt = doubt_about_size(text); !doubt.empty())
        tell_user("hetbench: " + doubt + ", which is how it is taken\n");
    }
  };
  as_list(command.add_option_function<Texts>(
      "--size", sizes, "Message sizes: 8,4KiB,1MB, or 8..4MiB for powers of two [each suite's own]"));
  command
      .add_option("--memory", options.memory,
                  "host, heap, cuda, opencl@gpu, ...; host:cuda for unlike ends; see hetbench list [host]")
      ->type_name("KIND");
  const auto wait = [&](const Text& text) {
    options.wait = static_cast<Wait>(choose_index("way of waiting", text, wait_names));
  };
  command.add_option_function<Text>("--wait", wait, "spin, sleep or adaptive [spin]")->type_name("MODE");
  command.add_flag("--touch", options.touch,
                   "The sender writes and the receiver reads every payload [on; or as the profile says]");
  command.add_flag("--no-touch", options.no_touch, "Neither does, as in the OSU benchmarks")->excludes("--touch");
  const auto rate = [&](const Text& text) { options.rate = parse_rate(text); };
  command.add_option_function<Text>("--rate", rate, "jitter: messages a second [25000, and fewer for large sizes]")
      ->type_name("N");
  add_time(command, "--deadline", options.deadline, "jitter: the time past which a round trip is late [100us]");
}

void add_deadline_options(CLI::App& command, PlanOptions& options) {
  const auto flows = [&](const Texts& texts) { options.flows = parse_flows(texts); };
  command
      .add_option_function<Texts>(
          "--flow", flows,
          "Traffic, as in 2MiB@200Hz or 64B@5kHz,deadline=500us; repeat it for flows that run together")
      ->type_name("FLOW");
  const auto priority = [&](const Text& text) { options.scheduling.priority = parse_priority(text); };
  command.add_option_function<Text>("--priority", priority, "Of the workers: fifo:N, rr:N or normal [inherited]")
      ->type_name("POLICY");
  command.add_flag("--lock-memory", options.scheduling.locks_memory, "The workers lock all their memory");
  const auto load = [&](const Texts& texts) {
    std::set<std::string> kinds;
    for (const Text& text : texts) kinds.emplace(choose("load", text, all_load_kinds).name);
    options.load.assign(kinds.begin(), kinds.end());
  };
  as_list(command.add_option_function<Texts>("--load", load,
                                             "Runs stress-ng beside them: cpu, memory, cache, io, interrupts [none]"));
}

/// A gate's slices are too short for these.
void add_watching_options(CLI::App& command, PlanOptions& options) {
  command.add_flag("--continuous", options.continuous, "jitter: watches one contender without a gap for all of --time");
  add_time(command, "--spikes", options.spikes, "jitter: records the worst round trips over this, with their causes");
}

void add_pair_options(CLI::App& command, PlanOptions& options) {
  const auto pairs = [&](const Text& text) {
    options.pairs = trim(text) == "all" ? PlanOptions::every_pair : parse_count("--pairs", text);
  };
  command
      .add_option_function<Text>(
          "--pairs", pairs,
          "Among many hosts, or CPUs in cores: a sample of this many pairs, or all [all, up to 64 hosts or 32 CPUs]")
      ->type_name("N");
  const auto parallel = [&](const Text& text) { options.parallel = parse_count("--parallel", text); };
  command
      .add_option_function<Text>("--parallel", parallel,
                                 "Among many hosts: pairs at once [32, or as many as have cores]")
      ->type_name("N");
}

void add_program_options(CLI::App& command, GateOptions& options) {
  command
      .add_flag("--gbench", options.gbench, "Those two are Google Benchmark programs, with a case for each benchmark")
      ->needs("--baseline", "--candidate");
  command.add_flag("--command", options.command, "Those two are shell commands, each timed whole")
      ->needs("--baseline", "--candidate")
      ->excludes("--gbench");
  command.add_option("--filter", options.filter, "Only the benchmarks that match; or, after a -, those that do not")
      ->type_name("REGEX");
  command
      .add_flag("--no-overlap", options.no_overlap, "Ends each of the two before it starts the other, which is slower")
      ->needs("--gbench");
  add_time(command, "--case-timeout", options.case_timeout,
           "The time after which one run of such a program counts as hung [a fifth of --time, and at least 10s]");
}

void add_criteria(CLI::App& command, Criteria& criteria) {
  add_percentage(command, "--threshold", criteria.threshold, "The slowdown that is tolerated [5%]");
  const auto choose_tails = [&](const Texts& texts) {
    std::set<std::string> tails;
    for (const Text& text : texts) tails.insert(parse_tail(text));
    criteria.median_only = tails.erase(std::string(no_tail)) != 0;
    if (criteria.median_only && !tails.empty()) throw UsageError("--tail takes either percentiles, or none");
    criteria.tails.assign(tails.begin(), tails.end());
  };
  as_list(command.add_option_function<Texts>(
      "--tail", choose_tails, "Judges these as well as the median: p99, p99.9, p99.99, or none [in jitter, p99]"));
  add_percentage(
      command, "--tail-threshold", criteria.tail_threshold,
      "The rise of a tail, or of missed deadlines, that is tolerated [the same; for a live gate's default tail, 100%]");
}

}  // namespace

void add_worker_option(CLI::App& command, std::vector<std::string>& paths) {
  command.add_option("--contender", paths, "Adds the contenders of a worker that you built; may be repeated")
      ->type_name("PATH");
}

void add_host_options(CLI::App& command, HostOptions& options) {
  as_list(command.add_option("--hosts", options.hosts,
                             "Run there: a,b or node[01-16] [here, or a Slurm allocation of several nodes]"));
  command.add_option("--hostfile", options.hostfile, "The same, with a host on each line")->type_name("FILE");
  command
      .add_option("--launcher", options.launcher,
                  "ssh, mpirun, srun, or a command with {host} in it [ssh, or srun under Slurm]")
      ->type_name("COMMAND");
  command
      .add_option("--remote-path", options.remote_paths,
                  "hetbench on the hosts: once for all, or once for each [the same path as here]")
      ->allow_extra_args(false)
      ->type_name("FILE");
  command
      .add_option("--bundle", options.bundles,
                  "First unpacks this bundle on each host, and uses that; once for each architecture")
      ->allow_extra_args(false)
      ->type_name("FILE")
      ->excludes("--remote-path");
  as_list(command.add_option("--interface", options.interfaces,
                             "For data: a name, subnet or address, for all hosts or for each [a shared subnet]"));
}

void add_plan_options(CLI::App& command, PlanOptions& options, const std::string& default_via,
                      const std::string& default_time) {
  as_list(
      command.add_option("--suite", options.suites, "What to measure; see hetbench list [latency,throughput,jitter]"));
  as_list(command.add_option("--via", options.vias, "Contenders, as stack/transport [" + default_via + "]"));
  add_worker_option(command, options.workers);
  add_traffic_options(command, options);
  add_deadline_options(command, options);
  const auto cpus = [&](const Texts& texts) {
    for (const Text& text : texts) options.cpus.push_back(parse_whole("--cpus", text));
  };
  as_list(command.add_option_function<Texts>("--cpus", cpus, "The CPU of each side, as in 0,1 [two separate cores]"));
  as_list(command.add_option(
      "--rdma-device", options.devices,
      "NAME[:PORT[:GID]][:sl=N][:tclass=N][:pkey=N], for both sides or for each [the one with the host's address]"));
  add_time(command, "--time", options.time, "The budget of the whole measurement [" + default_time + "]");
  add_whole(command, "--seed", options.seed, "Fixes the order of the slices [random]");
  add_profile(command, options.profile, "A hardware profile, which supplies the options that are not given");
  add_label_options(command, options.labels);
  add_host_options(command, options.hosts);
  add_pair_options(command, options);
}

void apply_profile(CLI::App& command, PlanOptions& options) {
  for (const CLI::Option* option : command.parse_order()) options.given.add(option->get_name());
  for (const Setting& setting : options.profile.settings) {
    CLI::Option* const option = command.get_option_no_throw(setting.option);
    if (option == nullptr || !option->empty() || setting.values.empty()) continue;
    // A profile may list several kinds of memory, and a run takes the first.
    option->add_result(option->get_expected_max() > 1 ? setting.values : Texts{setting.values.front()});
    option->run_callback();
  }
}

Action declare_run(CLI::App& command) {
  const auto options = std::make_shared<RunOptions>();
  add_plan_options(command, options->plan, "all that can run here", "35s, or less if 60 rounds fit");
  add_watching_options(command, options->plan);
  const auto max_late = [options](const Text& text) { options->max_late = parse_share("--max-late", text); };
  command
      .add_option_function<Text>("--max-late", max_late,
                                 "Fails if more of any case's messages miss their deadline, as in 0.01%")
      ->type_name("PERCENT");
  command.add_option("--out", options->out, "Saves the results as JSON; - for standard output")->type_name("FILE");
  command
      .add_option("--push", options->push, "Publishes the metrics to this Pushgateway, between rounds and at the end")
      ->type_name("URL");
  return [options, &command] {
    apply_profile(command, options->plan);
    return run_command(*options);
  };
}

Action declare_gate(CLI::App& command) {
  const auto options = std::make_shared<GateOptions>();
  command.add_option("results", options->files, "Stored runs: OLD and NEW; or NEW alone, with --history or --profile")
      ->type_name("FILE");
  command
      .add_option("--baseline", options->baseline,
                  "The old hetbench or worker, or the old program of --gbench or --command")
      ->type_name("PROGRAM");
  command.add_option("--candidate", options->candidate, "The new one [this hetbench]")->type_name("PROGRAM");
  add_program_options(command, *options);
  add_stored_gate_options(command, options->stored);
  add_criteria(command, options->criteria);
  command.add_flag("--full", options->full,
                   "Uses all of --time, for the narrowest intervals, though the verdict is clear sooner");
  command.add_option("--markdown", options->markdown, "Saves the verdict for a pull request; - for standard output")
      ->type_name("FILE");
  command.add_option("--junit", options->junit, "Saves the verdict as JUnit XML")->type_name("FILE");
  command.add_option("--out", options->out, "Saves the candidate's results and the verdict as JSON")->type_name("FILE");
  add_plan_options(command, options->plan, "hetcomm's own; of stored runs, all",
                   "5min, or less once the verdict is clear");
  return [options, &command] {
    options->typed = options->plan;
    apply_profile(command, options->plan);
    return gate_command(*options);
  };
}

Action declare_validate(CLI::App& command) {
  const auto options = std::make_shared<ValidateOptions>();
  validation::Filter& filter = options->filter;
  as_list(command.add_option("--via", filter.vias, "Transports, such as hetcomm/shm [all but hetcomm/ofi]"));
  as_list(command.add_option("--memory", filter.memory_kinds,
                             "Kinds of memory, such as opencl, window or host:cuda [host,heap]"));
  command.add_option("--only", filter.only, "Only the cases whose name contains this, such as R8.")->type_name("TEXT");
  command.add_option("--junit", options->junit, "Saves every case's verdict as JUnit XML")->type_name("FILE");
  command.add_option("--out", options->out, "Saves them as JSON results; - for standard output")->type_name("FILE");
  add_profile(command, options->profile, "A hardware profile: its hetcomm contenders and memory kinds must be present");
  command.add_flag("--slow", filter.slow, "Also sends messages over 4 GiB, and kills a thousand peers");
  add_time(command, "--soak", options->soak,
           "Instead, runs checksummed traffic with random kills, stops and reconnects");
  add_whole(command, "--kills", options->kills, "Ends the soak sooner, after this many kills in each case")
      ->needs("--soak");
  add_whole(command, "--seed", options->seed, "For the random cases [1]");
  add_time(command, "--case-timeout", options->case_timeout, "The time after which a case counts as hung [90s]");
  command.add_option("--program", options->program, "The suite [hetcomm-conformance, beside hetbench]")
      ->type_name("FILE");
  add_host_options(command, options->hosts);
  return [options] { return validate_command(*options); };
}

Action declare_check(CLI::App& command) {
  const auto options = std::make_shared<CheckOptions>();
  const auto misplaced = [](const Text& word) { throw UsageError("check takes its profile as --profile " + word); };
  command.add_option_function<Text>("file", misplaced)->group("");
  command.add_option("--report", options->report, "Saves the verdict and its evidence as one page that works offline")
      ->type_name("FILE");
  command.add_option("--junit", options->junit, "Saves the verdict of each part as JUnit XML")->type_name("FILE");
  command.add_option("--out", options->out, "Saves all of it as JSON results; - for standard output")
      ->type_name("FILE");
  add_plan_options(command, options->plan, "the profile's", "the profile's, or 35s");
  add_watching_options(command, options->plan);
  add_time(command, "--case-timeout", options->validation.case_timeout,
           "The time after which a case of the validation counts as hung [90s]");
  command
      .add_option("--program", options->validation.program,
                  "The suite that validates [hetcomm-conformance, beside hetbench]")
      ->type_name("FILE");
  return [options, &command] {
    apply_profile(command, options->plan);
    return check_command(*options);
  };
}

}  // namespace hetbench
