/** @file
 *  The C++ wrappers: types and ownership on top of the C API. See docs/cpp.md. */
#ifndef GPUMEM_GPUMEM_HPP
#define GPUMEM_GPUMEM_HPP

#if __cplusplus < 201103L && !defined(_MSVC_LANG)
#error "gpumem/gpumem.hpp needs C++11; gpumem/gpumem.h works with any C or C++"
#elif !defined(__cpp_exceptions) && !defined(_CPPUNWIND) && !defined(__CUDA_ARCH__)
#error "gpumem/gpumem.hpp reports errors by exceptions, which are off; use gpumem/gpumem.h instead"
#else

#include "cpp/allocator.hpp"
#include "cpp/array_group.hpp"
#include "cpp/buffer.hpp"
#include "cpp/byte_buffer.hpp"
#include "cpp/copy.hpp"
#include "cpp/device.hpp"
#include "cpp/event.hpp"
#include "cpp/file.hpp"
#include "cpp/host_kernel.hpp"
#include "cpp/label.hpp"
#include "cpp/mirror.hpp"
#include "cpp/pointer.hpp"
#include "cpp/region.hpp"
#include "cpp/stream.hpp"
#include "cpp/vector.hpp"

#endif
#endif
