// A doubly linked list through its items' own `next` and `previous`, so that it never allocates.
#pragma once

#include <cstddef>

#include "base/assert.hpp"

namespace gpumem::internal {

template <class Item>
class IntrusiveList {
 public:
  Item* front() const { return front_; }
  size_t size() const { return size_; }

  void push_back(Item& item) noexcept {
    item.next = nullptr;
    item.previous = back_;
    (back_ ? back_->next : front_) = &item;
    back_ = &item;
    ++size_;
  }

  void remove(Item& item) noexcept {
    GPUMEM_ASSERT((item.previous ? item.previous->next : front_) == &item);
    (item.previous ? item.previous->next : front_) = item.next;
    (item.next ? item.next->previous : back_) = item.previous;
    --size_;
  }

 private:
  Item* front_ = nullptr;
  Item* back_ = nullptr;
  size_t size_ = 0;
};

}  // namespace gpumem::internal
