// Workers that users build, and how their contenders join the catalog.
#pragma once

#include <optional>

#include "control/remote.hpp"
#include "worker/protocol.hpp"

namespace hetbench {

struct UserWorker {
  std::string path;  ///< Absolute.
  protocol::Offers offers;

  /// Empty unless it was built with another release of hetbench than this.
  [[nodiscard]] std::string release_warning() const;
};

/// Asks a program what it offers, on `host` if there is one. Throws UsageError, naming `option`, the path and the
/// cause, unless it is a worker that this hetbench can use.
UserWorker open_worker(std::string_view option, const std::string& path, const std::optional<Remote>& host);

/// The same, but a program that is no worker at all gives nothing.
std::optional<UserWorker> open_if_worker(std::string_view option, const std::string& path,
                                         const std::optional<Remote>& host);

/// Adds its contenders to the catalog, which moves its entries. Throws UsageError if a name is taken.
void add_contenders(const UserWorker& worker);

/// Adds those of two builds of one worker, to be run by whichever `Placement::worker` names.
void add_compared_contenders(const UserWorker& baseline, const UserWorker& candidate);

/// Why a user's contender may not have this name, or nothing if it may.
std::string why_bad_name(std::string_view name);

}  // namespace hetbench
