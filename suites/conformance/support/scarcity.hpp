// Ways to make this process run out of things.
#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <vector>

#include "support/process.hpp"

namespace hetcomm::conformance {

/// Lowers one of the kernel's limits while it exists.
class Limit {
 public:
  Limit(int resource, rlim_t value);
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit();

 private:
  int resource_;
  rlimit before_{};
};

/// Leaves exactly that many descriptors free while it exists.
class FewDescriptors {
 public:
  explicit FewDescriptors(int free);

 private:
  Limit limit_;
  std::vector<Descriptor> fillers_;
};

/// The bytes that this process has mapped, which is what RLIMIT_AS counts.
std::uint64_t address_space();

/// Refuses the n-th request, and optionally all after it, among those that this thread makes inside `apply`.
class Refusal {
 public:
  enum class Of : std::uint8_t {
    allocations,  ///< Through operator new.
    handles,      ///< Sockets, events, memory files, epoll sets, mappings and threads.
  };

  Refusal(Of what, std::uint64_t after, bool lasts) noexcept : what_(what), left_(after), lasts_(lasts) {}

  /// After a refusal, later calls get all that they ask for.
  template <class Call>
  auto apply(Call call) {
    const Scope scope(has_happened_ ? nullptr : this);
    return call();
  }
  [[nodiscard]] bool has_happened() const noexcept { return has_happened_; }

  /// For the functions that stand in front of the C and C++ libraries'. A `caller` in libfabric is never refused:
  /// it checks only some of its own calls, which nothing that uses it can mend.
  static bool refuses(Of what, const void* caller = nullptr) noexcept;

 private:
  struct Scope {
    explicit Scope(Refusal* refusal) noexcept { in_force() = refusal; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { in_force() = nullptr; }
  };
  static Refusal*& in_force() noexcept;

  Of what_;
  std::uint64_t left_;
  bool lasts_;
  bool has_happened_ = false;
};

}  // namespace hetcomm::conformance
