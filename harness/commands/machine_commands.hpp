// The commands that describe this machine, and those that hetbench itself starts on it. Each returns its exit code.
#pragma once

#include <string>
#include <vector>

namespace hetbench {

int list_command(const std::vector<std::string>& workers);

/// `draft` is the value of --write-profile.
int probe_command(const std::string& draft);

int host_command();
int cases_command();
int load_command(const std::vector<std::string>& kinds);
int worker_command(const std::vector<std::string>& identity_words);

}  // namespace hetbench
