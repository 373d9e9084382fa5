# The defences that a compiler may not have on by default. layers.cmake has the stack protector.

include(CheckPIESupported)
include(CheckSymbolExists)

check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
target_link_options(paddock_flags INTERFACE -Wl,-z,relro,-z,now)

set(optimised $<CONFIG:Release,RelWithDebInfo,MinSizeRel>)

# Ubuntu's compiler and a packager's flags choose a level of their own, which stands.
set(CMAKE_REQUIRED_FLAGS -O2)
check_symbol_exists(_FORTIFY_SOURCE "" PADDOCK_FORTIFIED_ALREADY)
unset(CMAKE_REQUIRED_FLAGS)
if(NOT PADDOCK_FORTIFIED_ALREADY)
    target_compile_definitions(paddock_flags INTERFACE $<${optimised}:_FORTIFY_SOURCE=2>)
endif()
# Fortified headers insist on results being used, and GCC does not take `(void)` for an answer.
target_compile_options(paddock_flags INTERFACE $<${optimised}:-Wno-unused-result>)
