// A host that is reached through a launcher.
#pragma once

#include <string>
#include <vector>

namespace hetbench {

struct Remote {
  std::string host;                    ///< As the user named it, which need not resolve.
  std::vector<std::string> launcher;   ///< The words that go before a command.
  bool through_shell = false;          ///< The launcher joins the command's words, and a shell splits them again.
  std::string address{}, interface{};  ///< For data.
  std::string secret{};                ///< The run's.
  std::string machine{};               ///< The same for hosts that share a kernel.

  /// What runs `words` on the host, with each word arriving as it is.
  [[nodiscard]] std::vector<std::string> command(const std::vector<std::string>& words) const {
    std::vector<std::string> whole = launcher;
    for (const std::string& word : words) whole.push_back(through_shell ? quoted(word) : word);
    return whole;
  }

 private:
  static std::string quoted(const std::string& word) {
    std::string text = "'";
    for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
    return text + "'";
  }
};

}  // namespace hetbench
