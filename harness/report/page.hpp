// The report: one HTML file that needs nothing else.
#pragma once

#include "export/archive.hpp"

namespace hetbench::report {

/// The sources in dashboards/report and Chart.js, joined at build time. Empty if Chart.js was not found.
extern const std::string_view page_template;

/// What the page's scripts draw, as dashboards/report/types.d.ts describes it.
std::string page_data(const Archive& archive);

}  // namespace hetbench::report
