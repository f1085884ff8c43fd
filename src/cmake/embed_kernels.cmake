# Turns kernels.fatbin and kernels.ptx, in the working folder, into the C file OUTPUT.

# A driver refuses PTX that is marked with a later version than its own, whatever is in it. The
# kernels use nothing new, so they get marks that every driver and GPU of CUDA 12 takes.
file(READ kernels.ptx text)
string(REGEX REPLACE "\n\\.version [0-9.]+\n\\.target sm_[0-9]+" "\n.version 7.0\n.target sm_50" text "${text}")
if(NOT text MATCHES "\n\\.version 7\\.0\n")
  message(FATAL_ERROR "kernels.ptx does not start as expected")
endif()
file(WRITE kernels.ptx "${text}")

function(array_of name path)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  set(arrays "${arrays}__attribute__((aligned(8))) const unsigned char ${name}[] = {${bytes}0};\n" PARENT_SCOPE)
endfunction()
array_of(gpumem_machine_code kernels.fatbin)
array_of(gpumem_portable_code kernels.ptx)
file(WRITE "${OUTPUT}" "${arrays}")
