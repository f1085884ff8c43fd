// Mistakes that must not compile. Those that overload resolution refuses are asserted here; for
// each of the others a test defines one macro and reads the compiler's message.
#include <gpumem/gpumem.hpp>
#include <string>

using gpumem::buffer;

#if __cplusplus >= 201703L
namespace {

using gpumem::host_range;
using gpumem::span;
using gpumem::stream_view;

struct base {
  int first;
};
struct derived : base {
  int second;
};

template <class Owner>
constexpr bool is_move_only =
    !std::is_constructible_v<Owner, Owner&> && !std::is_copy_constructible_v<Owner> &&
    !std::is_copy_assignable_v<Owner> && std::is_nothrow_move_constructible_v<Owner> &&
    std::is_nothrow_move_assignable_v<Owner> && std::is_nothrow_destructible_v<Owner>;

static_assert(is_move_only<buffer<int>> && is_move_only<gpumem::pinned_buffer<int>>);
static_assert(is_move_only<gpumem::vector<int>> && is_move_only<gpumem::byte_buffer>);
static_assert(is_move_only<gpumem::mirror<int>> && is_move_only<gpumem::array_group<int>>);
static_assert(is_move_only<gpumem::stream> && is_move_only<gpumem::event>);

static_assert(std::is_convertible_v<gpumem_stream_t, stream_view>);
static_assert(std::is_convertible_v<std::nullptr_t, stream_view>);
static_assert(!std::is_constructible_v<stream_view, void*>);

static_assert(std::is_trivially_copyable_v<span<int>> && sizeof(span<int>) == 2 * sizeof(void*));
static_assert(!std::is_convertible_v<const buffer<int>&, span<int>>);
static_assert(!std::is_convertible_v<std::vector<derived>&, span<base>>);
static_assert(!std::is_convertible_v<buffer<int>&, host_range<const int>>);
static_assert(!std::is_convertible_v<gpumem::buffer_slice<int>, host_range<int>>);
static_assert(!std::is_convertible_v<buffer<int>, span<int>>);
static_assert(!std::is_convertible_v<std::vector<int>, host_range<int>>);
static_assert(std::is_convertible_v<std::vector<int>, host_range<const int>>);
static_assert(std::is_convertible_v<gpumem::buffer_slice<int>, span<int>>);
static_assert(!std::is_assignable_v<gpumem::buffer_slice<int>, gpumem::buffer_slice<int>>);
static_assert(std::is_copy_assignable_v<gpumem::buffer_slice<int>>);
static_assert(!std::is_convertible_v<std::size_t, gpumem::host_offset>);
static_assert(sizeof(gpumem::unique_ptr<int>) == sizeof(int*));

}  // namespace
#endif

// A header may hold an owner of a type that only the source file defines.
struct holder {
  buffer<struct defined_elsewhere> member;
};

void misuse(buffer<int>& device, gpumem::mirror<int>& both) {
  device.upload({1, 2}, nullptr);
  both.upload(gpumem::device_offset(1), gpumem::host_offset(0), 2);
#if defined(STRING_ELEMENT)
  buffer<std::string> words(3);
#elif defined(ZERO_AS_STREAM)
  buffer<int> zeros(10, 0);
#elif defined(BRACES_AS_VALUE)
  buffer<int> zeros(10, {0, 0, 0});
#elif defined(NUMBER_FOR_OBJECT)
  auto ambiguous = gpumem::make_shared_object<int>(0);
#elif defined(HOST_READS_DEVICE)
  device[0] = 1;
#elif defined(SWAPPED_OFFSETS)
  both.upload(gpumem::host_offset(0), gpumem::device_offset(1), 2);
#elif defined(DEVICE_ALLOCATOR)
  std::vector<int, gpumem::allocator<int, gpumem::memory_kind::device>> container;
#endif
}
