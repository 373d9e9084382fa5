# The flags that all of our C shares, and one static library a layer.

add_library(paddock_flags INTERFACE)
target_include_directories(paddock_flags INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(paddock_flags INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64
    PD_VERSION="${PROJECT_VERSION}")
target_compile_options(paddock_flags INTERFACE
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral
    -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef -Wwrite-strings
    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
    -Wno-missing-field-initializers -fstack-protector-strong
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= $<$<BOOL:${PADDOCK_WERROR}>:-Werror>)

# Apart from the flags, since the static guest cannot carry a sanitizer.
add_library(paddock_sanitizers INTERFACE)
if(PADDOCK_SANITIZE)
    set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
elseif(PADDOCK_SANITIZE_THREADS)
    set(sanitize -fsanitize=thread)
endif()
target_compile_options(paddock_sanitizers INTERFACE ${sanitize})
target_link_options(paddock_sanitizers INTERFACE ${sanitize})
option(PADDOCK_FUZZ "Build the fuzzer, and record coverage for it. Takes clang" OFF)
if(PADDOCK_FUZZ)
    target_compile_options(paddock_sanitizers INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Makes paddock_FOLDER from all the C beneath FOLDER, less the guest's own.
function(paddock_layer folder)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" USES)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "^sandbox/guest/")
    add_library(paddock_${folder} STATIC ${sources})
    set_target_properties(paddock_${folder} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(paddock_${folder} PUBLIC paddock_flags paddock_sanitizers ${layer_USES})
endfunction()
