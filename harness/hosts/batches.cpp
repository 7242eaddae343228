#include "hosts/batches.hpp"

#include "hosts/cpu_allocator.hpp"
#include "hosts/outliers.hpp"
#include "hosts/schedule.hpp"
#include "hosts/together.hpp"
#include "os/limits.hpp"
#include "rounds/interim.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

/// Each pair at work holds a few launchers for every contender.
constexpr std::size_t most_at_once = 32;
constexpr std::size_t most_in_star = 64, most_holders = 64;
/// Without --time, for each pair of many.
constexpr nanoseconds time_for_each = 1s;

/// Pairs that are measured at once; or, with none, one suite that has many ranks.
struct Batch {
  std::vector<Pair> pairs;
  const SuiteInfo* suite = nullptr;
};

class BatchRunner {
 public:
  BatchRunner(const Plan& plan, const Progress& progress)
      : plan_(plan), cluster_(plan.cluster.get()), progress_(progress) {
    std::vector<Batch> many_ranks;
    for (const SuiteInfo* listed : plan.suites) {
      SuiteInfo& suite = suites_.emplace_back(*listed);
      // Many links are told apart by one size: the smallest for a time, and the largest for a rate.
      if (hosts() > 2) suite.sizes = {suite.shape == Shape::stream ? suite.sizes.back() : suite.sizes.front()};
      // Each other host takes part, and there are at least as many ranks as on one host.
      if (suite.cast == Cast::star)
        suite.variants.back() = std::clamp(hosts(), suite.variants.back() + 1, most_in_star + 1) - 1;
      if (suite.cast == Cast::star || (suite.cast == Cast::targets && hosts() > 1)) {
        many_ranks.push_back({.suite = &suite});
      } else {
        pairwise_.push_back(&suite);
      }
    }
    if (!pairwise_.empty()) add_pairs();
    shares_of_pairs_ = batches_.size();
    batches_.insert(batches_.end(), many_ranks.begin(), many_ranks.end());
  }

  Measured run() {
    for (; done_ < batches_.size() && whole_.signal == 0; ++done_) {
      const Batch& batch = batches_[done_];
      for (Measured& part : measure_plans(batch.suite != nullptr ? std::vector{many_rank_plan(*batch.suite)}
                                                                 : pair_plans(batch.pairs))) {
        append(whole_.results, std::move(part.results));
        append(whole_.baseline, std::move(part.baseline));
      }
      if (done_ + 1 != batches_.size()) offer_with([] { return Results{}; });
    }
    if (hosts() > 2 && !plan_.comparison) {
      whole_.results.outliers = find_outliers(whole_.results.cases, std::bind_front(&BatchRunner::remeasure, this));
    }
    for (Results* results : {&whole_.results, &whole_.baseline}) {
      results->incomplete = whole_.signal != 0;
      put_in_order(results->cases);
    }
    return std::move(whole_);
  }

 private:
  [[nodiscard]] std::size_t hosts() const { return cluster_ == nullptr ? 0 : cluster_->hosts.size(); }

  std::vector<Placement> place(CpuAllocator& allocator, Pair pair) const {
    return allocator.place_pair(*cluster_, pair.first, pair.second);
  }

  /// Cuts each wave into batches whose ranks all have cores to themselves, unless the user has set their size.
  void add_pairs() {
    if (hosts() < 2) return batches_.push_back({{{0, 0}}});
    const std::size_t most = plan_.comparison ? 1 : cluster_->parallel != 0 ? cluster_->parallel : most_at_once;
    for (const Wave& wave : schedule(hosts(), cluster_->pairs, plan_.seed)) {
      CpuAllocator allocator;
      batches_.emplace_back();
      for (const Pair& pair : wave) {
        place(allocator, pair);
        const std::size_t size = batches_.back().pairs.size();
        if (size == most || (size != 0 && allocator.oversubscribed() && cluster_->parallel == 0)) {
          batches_.emplace_back();
          place(allocator = {}, pair);
        }
        batches_.back().pairs.push_back(pair);
      }
    }
  }

  /// The time goes by the number of suites, and that of the pairwise ones is divided among their batches.
  [[nodiscard]] Plan part_of(std::vector<const SuiteInfo*> suites, std::size_t batches) const {
    Plan part = plan_;
    part.suites = std::move(suites);
    if (plan_.time) part.time = *plan_.time * part.suites.size() / plan_.suites.size() / batches;
    if (!plan_.time && batches > 1) part.time = time_for_each;
    // A short batch is offered only at its end.
    if (batches_.size() > 1 && part.time && *part.time < 10s) part.interim = nullptr;
    return part;
  }

  [[nodiscard]] std::vector<Plan> pair_plans(const std::vector<Pair>& pairs) const {
    std::vector<Plan> plans;
    CpuAllocator allocator;
    for (const Pair& pair : pairs) {
      plans.push_back(part_of(pairwise_, shares_of_pairs_));
      if (cluster_ != nullptr) plans.back().ranks = place(allocator, pair);
    }
    for (Plan& plan : plans) plan.oversubscribed = allocator.oversubscribed();
    return plans;
  }

  [[nodiscard]] Plan many_rank_plan(const SuiteInfo& suite) const {
    Plan plan = part_of({&suite}, 1);
    const std::size_t others = suite.cast == Cast::star ? suite.variants.back() : std::min(hosts(), most_holders);
    if (cluster_ == nullptr) {
      for (std::size_t extra = 0; plan.ranks.size() <= others; ++extra) {
        plan.ranks.push_back(plan.ranks[1]);
        if (extra < plan.spare_cpus.size()) plan.ranks.back().cpu = plan.spare_cpus[extra];
      }
      plan.oversubscribed = plan.spare_cpus.size() < others - 1;
    } else {
      const std::vector<Host>& all = cluster_->hosts;
      CpuAllocator allocator;
      plan.ranks = {allocator.place(all[0])};
      for (std::size_t at = 0; at < others; ++at) {
        plan.ranks.push_back(allocator.place(all[suite.cast == Cast::targets ? at
                                                 : hosts() == 1              ? 0
                                                                             : 1 + at % (hosts() - 1)]));
      }
      plan.oversubscribed = allocator.oversubscribed();
    }
    // A rank that spins would keep the others on its CPU waiting for whole time slices.
    if (plan.oversubscribed && !plan.wait_chosen) plan.wait = Wait::adaptive;
    return plan;
  }

  /// Offers the batches that are done, with the one that is under way. Measuring a suspect link again adds nothing.
  void offer_with(const std::function<Results()>& current) {
    interim_.offer([&] {
      Results so_far = whole_.results;
      if (done_ < batches_.size()) append(so_far, current());
      put_in_order(so_far.cases);
      return so_far;
    });
  }

  std::vector<Measured> measure_plans(std::vector<Plan> plans) {
    if (plans[0].interim && batches_.size() > 1) {
      plans[0].interim = [this](const Results& part) { offer_with([&] { return part; }); };
    }
    const auto report = [&](const Step& step) {
      if (batches_.size() == 1) return progress_(step);
      const double share =
          std::clamp((static_cast<double>(done_) + step.done) / static_cast<double>(batches_.size()), 1e-6, 1.0);
      const std::chrono::duration<double> elapsed = steady_clock::now() - started_;
      progress_({share, elapsed.count() * (1 - share) / share, step.round});
    };
    const auto while_waiting = [&, began = steady_clock::now()](const std::function<Results()>& so_far) {
      const std::chrono::duration<double> spent = steady_clock::now() - began;
      report({std::min(spent / plans[0].time.value_or(time_for_each), 1.0), 0, 1});
      if (plans[0].interim) offer_with(so_far);
    };
    std::vector<Measured> parts =
        plans.size() == 1 ? std::vector{measure(plans[0], report)} : measure_together(plans, while_waiting);
    if (plans.size() > 1) report({1, 0, 1});
    for (std::size_t at = 0; at < parts.size(); ++at) {
      if (whole_.results.pinning.empty()) whole_.results.pinning = {plans[at].ranks[0].cpu, plans[at].ranks[1].cpu};
      whole_.signal = std::max(whole_.signal, parts[at].signal);
      if (!plans[at].oversubscribed) continue;
      for (Case& one : parts[at].results.cases)
        one.warnings.emplace_back("the CPUs are shared: there are more ranks than cores");
    }
    return parts;
  }

  std::vector<Case> remeasure(const std::string& source, const std::string& target) {
    const auto index = [&](const std::string& name) {
      const auto named = [&](const Host& host) { return host.remote.host == name; };
      return static_cast<std::size_t>(std::ranges::find_if(cluster_->hosts, named) - cluster_->hosts.begin());
    };
    if (whole_.signal != 0) return {};
    std::vector<Case> cases = std::move(measure_plans(pair_plans({{index(source), index(target)}}))[0].results.cases);
    return whole_.signal == 0 ? cases : std::vector<Case>();
  }

  /// By suite, size and variant; then by the hosts, in the user's order.
  void put_in_order(std::vector<Case>& cases) const {
    std::map<std::string, std::size_t> places;
    for (std::size_t at = 0; at < hosts(); ++at) places[cluster_->hosts[at].remote.host] = at;
    std::ranges::stable_sort(cases, {}, [&](const Case& one) {
      return std::tuple(std::ranges::find(suites_, one.suite, &SuiteInfo::name) - suites_.begin(), one.size,
                        one.variant, places[one.source], places[one.target]);
    });
  }

  const Plan& plan_;
  const Cluster* cluster_;
  const Progress& progress_;
  std::deque<SuiteInfo> suites_;
  std::vector<const SuiteInfo*> pairwise_;
  std::vector<Batch> batches_;
  std::size_t shares_of_pairs_ = 0, done_ = 0;
  steady_clock::time_point started_ = steady_clock::now();
  /// The results so far grow with every batch, so publishing them is kept to a tenth of the time.
  Interim interim_{plan_.interim, 10};
  Measured whole_;
};

}  // namespace

Measured measure_all(const Plan& plan, const Progress& progress) {
  lift_descriptor_limit();
  return BatchRunner(plan, progress).run();
}

}  // namespace hetbench
