// A worker program for one stack whose library hetbench does not link.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "worker/supervisor.hpp"

int main(int argc, char** argv) {
  try {
    const hetbench::Identity identity({argv + 1, argv + argc});
    if (std::getenv(hetbench::supervised_variable) != nullptr) hetbench::adopt_streams(identity);
    hetbench::serve(hetbench::linked_adapter, identity, false);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
