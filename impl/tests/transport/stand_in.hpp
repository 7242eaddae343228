// For the tests that link a stand-in for an adapter or a provider, which takes its settings from the environment.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include <gtest/gtest.h>

namespace hetcomm::test {

class WithStandIn : public testing::Test {
 protected:
  void SetUp() override { set("STAND_IN_LOG", log_); }
  void TearDown() override {
    for (const std::string& name : names_) ::unsetenv(name.c_str());
    std::filesystem::remove(log_);
  }

  void set(const std::string& name, const std::string& value) {
    ::setenv(names_.insert(name).first->c_str(), value.c_str(), 1);
  }

  /// The lines that it has logged since the last call, and that begin with `start`.
  [[nodiscard]] std::set<std::string> logged(const std::string& start = {}) const {
    std::set<std::string> lines;
    std::ifstream file(log_);
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(start)) lines.insert(line);
    }
    std::filesystem::remove(log_);
    return lines;
  }

 private:
  std::string log_ = testing::TempDir() + "hetcomm-stand-in-" + std::to_string(::getpid());
  std::set<std::string> names_;
};

}  // namespace hetcomm::test
