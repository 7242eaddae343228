// Transports and kinds of memory that need a vendor's library live in modules, so that one build runs without it.
//
// A module carries its own copy of the internals that it uses, and objects pass freely between the two copies. That is
// why it must come from the same version, and why no state that both need may live in a static variable.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include <hetcomm/result.hpp>

#include "os/release_thread.hpp"

namespace hetcomm::detail {

struct MemoryKind;
struct Transport;

/// What a module exports, under the name `hetcomm_module`.
struct Module {
  explicit constexpr Module(std::span<const Transport> offered, const char* built_as = HETCOMM_VERSION) noexcept
      : version(built_as), transports(offered) {}
  explicit constexpr Module(std::span<const MemoryKind> offered) noexcept
      : version(HETCOMM_VERSION), memory_kinds(offered) {}

  const char* version;  ///< First in every version.
  std::span<const Transport> transports;
  std::span<const MemoryKind> memory_kinds;
  decltype(&forward_releases) forward_its_releases = forward_releases;
};

/// A scheme whose transport is in a module, or a kind of memory that is.
struct ModuleScheme {
  std::string_view scheme;
  std::string_view module;         ///< As named to `hetcomm_add_module`.
  std::string_view run_package;    ///< The Debian package of the vendor's library,
  std::string_view build_package;  ///< and of its headers.
};

/// Loads the module for good, if it is not loaded yet. `title` is what the user knows the wanted item as.
/// Throws Error with `unsupported`, naming cause and cure.
const Module& load_module(const ModuleScheme& wanted, const std::string& title);

/// The same, and finds the item whose `name` is the wanted scheme in one `list` of the module.
template <class Item>
const Item& load_item(const ModuleScheme& wanted, const std::string& title, std::span<const Item> Module::* list,
                      std::string_view Item::* name) {
  for (const Item& item : load_module(wanted, title).*list) {
    if (item.*name == wanted.scheme) return item;
  }
  throw Error(Status::unsupported,
              title + " is not available: the module '" + std::string(wanted.module) + "' does not offer it");
}

[[nodiscard]] bool has_module(std::string_view module);

}  // namespace hetcomm::detail

/// Each module defines this, and exports nothing else.
extern "C" HETCOMM_API const hetcomm::detail::Module hetcomm_module;
