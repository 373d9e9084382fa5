# The guest is static, so that it runs in any image, and is carried inside libpaddock.

file(GLOB guest_sources CONFIGURE_DEPENDS sandbox/guest/*.c sandbox/wire/*.c sandbox/copy/*.c)
foreach(name buffer crew error filter fs glob memory path remove stream strings thread wait)
    list(APPEND guest_sources base/${name}.c)
endforeach()

find_library(ARCHIVE_STATIC libarchive.a HINTS ${ARCHIVE_LIBDIR} REQUIRED)
find_library(ZLIB_STATIC libz.a HINTS ${ZLIB_LIBDIR} REQUIRED)
add_executable(paddock-guest ${guest_sources})
set_target_properties(paddock-guest PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_include_directories(paddock-guest PRIVATE ${ARCHIVE_INCLUDE_DIRS})
target_compile_options(paddock-guest PRIVATE -O2 -ffunction-sections -fdata-sections)
# libarchive.a refers to its compressors from code that tar never reaches. Dropping that code is what
# lets it link without them.
target_link_options(paddock-guest PRIVATE -static -s -Wl,--gc-sections
    -Wl,-T,${PROJECT_SOURCE_DIR}/cmake/guest.ld)
target_link_libraries(paddock-guest PRIVATE paddock_flags ${ARCHIVE_STATIC} ${ZLIB_STATIC}
    Threads::Threads)

function(paddock_embed_guest target)
    add_dependencies(${target} paddock-guest)
    set_source_files_properties(sandbox/backends/guest_program.c PROPERTIES
        COMPILE_DEFINITIONS PD_GUEST_FILE="${PROJECT_BINARY_DIR}/paddock-guest"
        OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/paddock-guest)
endfunction()
