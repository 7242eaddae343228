#include "os/module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <mutex>

#include "os/signals.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

std::mutex loading;  // Two threads must not take each other's passing signal handlers for the application's.

/// The folder of libhetcomm.so. A test program that holds the library's objects itself is in a folder beside that.
std::string library_folder() {
  Dl_info symbol{};
  link_map* object = nullptr;
  ::dladdr1(&loading, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::array<char, PATH_MAX + 1> path{};
  if (object != nullptr && *object->l_name != '\0' && ::dlinfo(object, RTLD_DI_ORIGIN, path.data()) == 0) {
    return path.data();
  }
  const std::string program = ::readlink("/proc/self/exe", path.data(), PATH_MAX) > 0 ? path.data() : "";
  return program.substr(0, program.rfind('/')) + "/../lib";
}

/// Installed modules have a folder for each minor release. In a build tree they are beside the library.
std::string file_of(std::string_view module) {
  const std::string beside = library_folder();
  const std::string installed = beside + "/" HETCOMM_MODULE_FOLDER;
  return (::access(installed.c_str(), F_OK) == 0 ? installed : beside) + "/libhetcomm-" + std::string(module) + ".so";
}

}  // namespace

const Module& load_module(const ModuleScheme& wanted, const std::string& title) {
  const auto refusal = [&](const std::string& why) {
    return Error(Status::unsupported, title + " is not available: " + why);
  };
  const std::string file = file_of(wanted.module);
  const std::scoped_lock lock(loading);
  void* handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) {
    if (::access(file.c_str(), F_OK) != 0) {
      throw refusal("there is no " + file + "; install " + std::string(wanted.build_package) +
                    " and build hetcomm again");
    }
    os::require_free_descriptors(1, "load " + file);
    const os::KeptSignalHandlers kept;
    handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw refusal(std::string(::dlerror()) + "; install " + std::string(wanted.run_package));
  }

  const auto* const module = static_cast<const Module*>(::dlsym(handle, "hetcomm_module"));
  if (module != nullptr && std::string_view(module->version) == HETCOMM_VERSION) {
    module->forward_its_releases(release_later);
    return *module;
  }
  throw refusal(file + " is from " + (module != nullptr ? "hetcomm " + std::string(module->version) : "elsewhere") +
                ", and the library is " HETCOMM_VERSION "; install both from one build");
}

bool has_module(std::string_view module) { return ::access(file_of(module).c_str(), F_OK) == 0; }

}  // namespace hetcomm::detail
