// For code that must secure its host memory first, so that the change which follows cannot fail.
#pragma once

#include <cstddef>
#include <vector>

namespace gpumem::internal {

// Makes room for one element more than `count`. Unlike reserve(), it grows geometrically.
template <class T>
void reserve_one_more(std::vector<T>& vector, size_t count) {
  if (count >= vector.capacity()) vector.reserve(2 * count + 4);
}

template <class T>
void reserve_one_more(std::vector<T>& vector) {
  reserve_one_more(vector, vector.size());
}

}  // namespace gpumem::internal
