#include "programs/lockstep.hpp"

#include <fcntl.h>

#include <climits>

#include "os/interrupts.hpp"

namespace hetbench {
namespace {

/// A dozen small writes follow this before the next repetition begins.
constexpr std::string_view end_of_repetition = "-- LOG(2): Ran in ";
constexpr std::string_view start_of_log = "-- LOG(";

/// The library's own log takes about fifteen.
constexpr std::size_t most_writes_in_turn = 48;

class Stepper {
 public:
  explicit Stepper(const Launch& launch) : limit_(launch.limit) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC | O_DIRECT), "pipe");  // Each write then takes a page to itself.
    errors_ = {ends[0], "pipe"};
    const Descriptor write_end(ends[1], "pipe");
    checked(fcntl(errors_.get(), F_SETPIPE_SZ, 1), "fcntl");
    program_.emplace(launch, write_end.get());
    watched_ = {{errors_.get(), POLLIN, 0}, {program_->handle(), POLLIN, 0}};
  }

  /// Lets it run to the end of a repetition, or to its own.
  void take_turn() {
    if (exit_) return;
    program_->resume();
    for (std::size_t writes = 0; program_->time() < limit_; ++writes) {
      await_any(watched_, std::chrono::steady_clock::now() + limit_ - program_->time());
      if (watched_[0].revents == 0 && watched_[1].revents != 0) break;
      if (watched_[0].revents == 0 || !read_ends_repetition()) continue;
      was_hindered_ = was_hindered_ || (has_repeated_ && writes > most_writes_in_turn);
      program_->pause();  // Its other threads may spin.
      if (!std::exchange(has_repeated_, true)) code_ = code_files_of(program_->pid());
      return;
    }
    exit_ = program_->exit(own_errors_ + line_.substr(0, line_.find(start_of_log)));
    program_.reset();
  }

  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }
  [[nodiscard]] bool was_hindered() const { return was_hindered_; }
  [[nodiscard]] const CodeFiles& code() const { return code_; }

 private:
  bool read_ends_repetition() {
    std::array<char, PIPE_BUF> bytes;  // NOLINT(*-member-init): this runs a dozen times in each turn.
    const ssize_t size = read(errors_.get(), bytes.data(), bytes.size());
    if (size <= 0) watched_[0].fd = -1;
    for (const char letter : std::string_view(bytes.data(), std::max<ssize_t>(size, 0))) {
      line_ += letter;
      if (letter != '\n' && line_.size() < bytes.size()) continue;
      own_errors_ += line_.substr(0, line_.find(start_of_log));
      own_errors_.erase(0, own_errors_.size() - std::min(own_errors_.size(), errors_kept));
      line_.clear();
    }
    return size > 0 && line_.ends_with(end_of_repetition);
  }

  std::chrono::nanoseconds limit_;
  Descriptor errors_;
  std::optional<RunningProgram> program_;
  std::vector<pollfd> watched_;
  std::string line_, own_errors_;
  bool has_repeated_ = false, was_hindered_ = false;
  std::optional<Exit> exit_;
  CodeFiles code_;
};

}  // namespace

Lockstep run_in_lockstep(std::array<Launch, 2> launches, std::size_t first) {
  std::array<std::optional<Stepper>, 2> programs;
  const auto has_ended = [&](std::size_t side) { return programs.at(side) && programs.at(side)->exit(); };
  for (std::size_t side = first; !has_ended(0) || !has_ended(1); side = 1 - side) {
    if (!programs.at(side)) {
      launches.at(side).command.emplace_back("--v=2");
      programs.at(side).emplace(launches.at(side));
    }
    programs.at(side)->take_turn();
  }
  return {{*programs[0]->exit(), *programs[1]->exit()},
          programs[0]->was_hindered() || programs[1]->was_hindered(),
          {programs[0]->code(), programs[1]->code()}};
}

}  // namespace hetbench
