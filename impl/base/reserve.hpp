#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hetcomm::detail {

/// `reserve`, which also faults the new pages in.
template <class Item>
void reserve_pages(std::vector<Item>& items, std::size_t count) {
  const std::size_t size = items.size();
  items.resize(std::max(size, count));
  items.resize(size);
}

}  // namespace hetcomm::detail
