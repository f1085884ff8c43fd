// Small lock-free building blocks.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace gpumem::internal {

template <class T>
void raise_to(std::atomic<T>& value, T floor) {
  for (T seen = value.load(); seen < floor && !value.compare_exchange_weak(seen, floor);) {
  }
}

// A figure written under a lock and read without it, at the price of a plain variable.
template <class T>
class Published {
 public:
  operator T() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void operator+=(T step) { set(*this + step); }
  void operator-=(T step) { set(*this - step); }

 private:
  std::atomic<T> value_{};
};

// A list that only grows, so that it is walked without a lock. Newest first.
template <class T>
class AppendOnlyList {
  struct Node {
    template <class... Arguments>
    explicit Node(Arguments&&... arguments) : item(std::forward<Arguments>(arguments)...) {}
    T item;
    Node* next = nullptr;
  };

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node = nullptr) : node_(node) {}
    T& operator*() const { return node_->item; }
    void operator++() { node_ = node_->next; }
    bool operator!=(Iterator other) const { return node_ != other.node_; }

   private:
    Node* node_;
  };

  AppendOnlyList() = default;
  AppendOnlyList(const AppendOnlyList&) = delete;
  AppendOnlyList& operator=(const AppendOnlyList&) = delete;
  ~AppendOnlyList() {
    for (Node* node = head_; node;) node = std::unique_ptr<Node>(node)->next;
  }

  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    Node* node = new Node(std::forward<Arguments>(arguments)...);
    node->next = head_.load();
    while (!head_.compare_exchange_weak(node->next, node)) {
    }
    return node->item;
  }

  // `make` calls add() and returns the item's address. It runs only if nothing `matches`.
  template <class Matches, class Make>
  T& find_or_add(Matches matches, Make make) {
    const auto find = [&]() -> T* {
      for (T& item : *this) {
        if (matches(item)) return &item;
      }
      return nullptr;
    };
    if (T* const known = find()) return *known;
    const std::lock_guard lock(making_);
    T* const known = find();
    return known ? *known : *make();
  }

  Iterator begin() const { return Iterator(head_.load(std::memory_order_acquire)); }
  Iterator end() const { return Iterator(); }

 private:
  std::atomic<Node*> head_{nullptr};
  std::mutex making_;
};

}  // namespace gpumem::internal
