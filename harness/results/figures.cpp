#include "results/figures.hpp"

#include <algorithm>

#include "base/values.hpp"

namespace hetbench {
namespace {

std::string choose_metric(std::string_view what, std::string_view text, const std::vector<Figure>& figures) {
  const auto found = std::ranges::find(figures, trim(text), &Figure::metric);
  return std::string((found != figures.end() ? *found : choose(what, text, figures)).metric);
}

}  // namespace

std::string parse_figure(std::string_view text) { return choose_metric("figure", text, all_figures); }

std::string parse_tail(std::string_view text) {
  std::vector<Figure> tails = all_figures;
  std::erase_if(tails, [](const Figure& figure) { return figure.share <= 0.5; });
  tails.push_back({no_tail, no_tail});
  return choose_metric("tail", text, tails);
}

}  // namespace hetbench
