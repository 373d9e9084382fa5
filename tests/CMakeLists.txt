# One cmocka program a file. Those in unit/ need no engine, and CTest runs them. Those in engine/
# need Docker or bubblewrap, and the Python suite runs them once it has set these up.

add_subdirectory(fuzz)
if(PADDOCK_FUZZ)
    return()
endif()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(paddock_test_support STATIC ${support})
target_link_libraries(paddock_test_support PUBLIC paddock_runner PkgConfig::CMOCKA)
target_compile_definitions(paddock_test_support PUBLIC PD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(kind unit engine)
    file(GLOB programs CONFIGURE_DEPENDS ${kind}/test_*.c)
    foreach(source ${programs})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE paddock_test_support)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
        if(kind STREQUAL unit)
            add_test(NAME ${name} COMMAND ${name})
            set_tests_properties(${name} PROPERTIES TIMEOUT 300)
        endif()
    endforeach()
endforeach()

# The command line is no library, so a test of its parts compiles them itself.
foreach(part outlook panel ruler)
    target_sources(test_progress PRIVATE ${PROJECT_SOURCE_DIR}/api/cli/${part}.c)
endforeach()

target_link_libraries(test_api_document PRIVATE paddock_http)

# The Python suite builds this against an installed copy. Here it gets our warnings and linters.
add_library(example_objects OBJECT ${PROJECT_SOURCE_DIR}/configs/examples/library/edit_and_diff.c)
target_link_libraries(example_objects PRIVATE paddock_flags)

add_executable(fail_call tools/fail_call.c)
target_link_libraries(fail_call PRIVATE paddock_flags Threads::Threads)
set_target_properties(fail_call PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
