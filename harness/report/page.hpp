// The report: one HTML file that needs nothing else.
#pragma once

#include "results/archive.hpp"

namespace hetbench::report {

/// The sources in dashboards/report and Chart.js, joined at build time. Empty if Chart.js was not found.
extern const std::string_view page_template;

/// Throws UsageError if this build has no template.
void require_template();

/// The template, with what its scripts draw, as dashboards/report/types.d.ts describes that.
std::string to_html(const Archive& archive);

}  // namespace hetbench::report
