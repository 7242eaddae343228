// A user's nested class `Window` as a OneSidedWindow.
#pragma once

#include <hetbench/detail/open_side.hpp>

namespace hetbench::detail {

template <class Own>
class AdaptedWindow {
 public:
  static constexpr bool has_atomics = requires(Own own) { own.fetch_add(std::size_t{}); };

  AdaptedWindow(const StackBase& stack, const Exposure& exposure)
      : site_(stack.site), side_(open_side(site_, {})), own_(side_, exposure.bytes, exposure.targets) {}
  AdaptedWindow(const AdaptedWindow&) = delete;
  AdaptedWindow& operator=(const AdaptedWindow&) = delete;
  ~AdaptedWindow() { meet_before_closing(site_); }

  std::byte* memory(std::size_t target) { return own_.memory(target); }
  [[gnu::always_inline]] void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    own_.write(target, to, from, size);
  }
  void flush() { own_.flush(); }
  [[gnu::always_inline]] void read(std::size_t offset, std::size_t size) { own_.read(offset, size); }
  [[gnu::always_inline]] std::uint64_t fetch_add([[maybe_unused]] std::size_t offset) {
    if constexpr (has_atomics) return own_.fetch_add(offset);
    throw std::logic_error("this suite needs fetch_add");
  }
  void meet() {
    if constexpr (requires { own_.meet(); }) {
      own_.meet();
    } else {
      site_.peers.barrier();
    }
  }
  void describe(Outcome& outcome) const { outcome.transport = site_.transport; }

 private:
  const Site& site_;
  Side side_;
  Own own_;
};

}  // namespace hetbench::detail
