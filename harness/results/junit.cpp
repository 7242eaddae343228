#include "results/junit.hpp"

#include <algorithm>
#include <sstream>

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <fmt/format.h>

#include "results/format.hpp"

namespace hetbench::junit {
namespace {

std::string printable_lines(const std::string& text) {
  std::istringstream stream(text);
  std::string lines;
  for (std::string line; std::getline(stream, line);) lines += printable(line) + '\n';
  return lines;
}

}  // namespace

std::string to_xml(const std::string& suite_name, const std::vector<Test>& tests) {
  boost::property_tree::ptree document;
  auto& suite = document.add("testsuites.testsuite", "");
  suite.put("<xmlattr>.name", printable(suite_name));
  suite.put("<xmlattr>.tests", tests.size());
  suite.put("<xmlattr>.failures", std::ranges::count(tests, Outcome::failed, &Test::outcome));
  suite.put("<xmlattr>.skipped", std::ranges::count(tests, Outcome::skipped, &Test::outcome));
  for (const Test& test : tests) {
    auto& element = suite.add("testcase", "");
    element.put("<xmlattr>.classname", printable(test.group));
    element.put("<xmlattr>.name", printable(test.name));
    element.put("<xmlattr>.time", fmt::format("{:.3f}", test.seconds));
    const std::string detail = printable_lines(test.detail);
    const std::string first_line = detail.substr(0, detail.find('\n'));
    if (test.outcome == Outcome::failed) {
      element.put("failure", detail).put("<xmlattr>.message", first_line);
    } else if (test.outcome == Outcome::skipped) {
      element.put("skipped.<xmlattr>.message", first_line);
    } else if (!detail.empty()) {
      element.put("system-out", detail);
    }
  }
  std::ostringstream text;
  write_xml(text, document);
  return text.str() + '\n';
}

}  // namespace hetbench::junit
