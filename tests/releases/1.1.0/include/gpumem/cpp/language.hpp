/** @file
 *  Internal: what differs between compilers and between versions of C++. No type's layout depends
 *  on it, so files that are built to different standards can be linked together. */
#ifndef GPUMEM_CPP_LANGUAGE_HPP
#define GPUMEM_CPP_LANGUAGE_HPP

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

/** @cond */
#if __cplusplus >= 201703L || (defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#define GPUMEM_HAS_CPP17 1
#define GPUMEM_NODISCARD [[nodiscard]]
#define GPUMEM_CONSTEXPR17 constexpr
#else
#define GPUMEM_HAS_CPP17 0
#define GPUMEM_NODISCARD
#define GPUMEM_CONSTEXPR17 inline
#endif

// Keeps a function from being shared with the program's other modules. Windows shares none.
#if defined(__GNUC__) && !defined(_WIN32)
#define GPUMEM_HIDDEN [[gnu::visibility("hidden")]]
#define GPUMEM_REPORTS_FAILURE [[noreturn, gnu::cold, gnu::format(printf, 2, 3)]]
#else
#define GPUMEM_HIDDEN
#define GPUMEM_REPORTS_FAILURE [[noreturn]]
#endif

#if defined(__GNUC__) || defined(__clang__) || (defined(_MSC_VER) && _MSC_VER >= 1926)
#define GPUMEM_CALLERS_FILE __builtin_FILE()
#define GPUMEM_CALLERS_LINE __builtin_LINE()
#else
#define GPUMEM_CALLERS_FILE "?"
#define GPUMEM_CALLERS_LINE 0
#endif
/** @endcond */

namespace gpumem {
namespace detail {

template <bool Condition, class T = void>
using enable_if_t = typename std::enable_if<Condition, T>::type;
template <class T>
using remove_cv_t = typename std::remove_cv<T>::type;
template <class T>
using decay_t = typename std::decay<T>::type;

// Returns `value`, and leaves it empty.
template <class T>
T take(T& value) noexcept {
  T taken = value;
  value = T();
  return taken;
}

// std::data and std::size.
template <class Range>
constexpr auto data_of(Range& range) -> decltype(range.data()) {
  return range.data();
}
template <class T, std::size_t Count>
constexpr T* data_of(T (&array)[Count]) noexcept {
  return array;
}
template <class T>
constexpr const T* data_of(std::initializer_list<T> list) noexcept {
  return list.begin();
}
template <class Range>
constexpr auto size_of(const Range& range) -> decltype(range.size()) {
  return range.size();
}
template <class T, std::size_t Count>
constexpr std::size_t size_of(const T (&/*array*/)[Count]) noexcept {
  return Count;
}

}  // namespace detail
}  // namespace gpumem

#endif
