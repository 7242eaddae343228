#pragma once

#include <utility>

namespace hetcomm::detail {

/// A list whose items hold their own links, so that joining and leaving it cannot fail. It owns none of them.
template <class Item>
class IntrusiveList {
 public:
  /// An item's place in at most one list, which it leaves when it is destroyed.
  class Link {
   public:
    explicit Link(Item* item) noexcept : item_(item) {}
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() { leave(); }

    [[nodiscard]] bool is_linked() const noexcept { return next_ != this; }
    void leave() noexcept {
      previous_->next_ = next_;
      next_->previous_ = previous_;
      previous_ = next_ = this;
    }

    /// For iterating. The present item must stay in the list.
    struct Iterator {
      Item& operator*() const noexcept { return *link->item_; }
      void operator++() noexcept { link = link->next_; }
      bool operator==(const Iterator&) const = default;
      const Link* link;
    };

   private:
    friend class IntrusiveList;
    Item* item_;
    Link* previous_ = this;
    Link* next_ = this;
  };

  [[nodiscard]] bool empty() const noexcept { return !head_.is_linked(); }
  /// Null if there is none.
  [[nodiscard]] Item* first() const noexcept { return head_.next_->item_; }

  /// Takes the link out of any list that it is in.
  void push_back(Link& link) noexcept {
    link.leave();
    link.next_ = &head_;
    link.previous_ = std::exchange(head_.previous_, &link);
    link.previous_->next_ = &link;
  }

  [[nodiscard]] typename Link::Iterator begin() const noexcept { return {head_.next_}; }
  [[nodiscard]] typename Link::Iterator end() const noexcept { return {&head_}; }

 private:
  Link head_{nullptr};
};

}  // namespace hetcomm::detail
