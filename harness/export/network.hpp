// The two ways in which samples reach Prometheus.
#pragma once

#include "export/exposition.hpp"

namespace hetbench::metrics {

/// Replaces each group of `topics` in the Pushgateway at `url`, which `pushgateway_url` has checked. Throws
/// std::runtime_error, naming the cause.
void push(const std::string& url, const std::vector<Topic>& topics);

/// Answers scrapes with what `folder` then holds, until SIGINT or SIGTERM.
void serve(const std::filesystem::path& folder, const std::string& address);

}  // namespace hetbench::metrics
