# Each targets/NAME.c is a target, whose corpus is corpus/NAME/. One program has them all: the fuzzer
# in the fuzz preset, and elsewhere one that replays the corpora.

if(PADDOCK_FUZZ)
    set(program fuzz)
    add_executable(fuzz libfuzzer.c)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    # Its loops would only blur the coverage.
    set_source_files_properties(fuzz.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
else()
    set(program fuzz_replay)
    add_executable(fuzz_replay replay.c)
    # Here it gets our warnings and linters.
    add_library(fuzz_entry OBJECT libfuzzer.c)
    target_link_libraries(fuzz_entry PRIVATE paddock_flags)
endif()

file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
target_sources(${program} PRIVATE fuzz.c loading.c targets.c trees.c ${sources})
target_link_libraries(${program} PRIVATE paddock_runner)
target_link_options(${program} PRIVATE -Wl,--wrap=recv)

foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    string(APPEND targets "TARGET(${name})")
    if(NOT PADDOCK_FUZZ)
        add_test(NAME fuzz_${name}
            COMMAND fuzz_replay ${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
        set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300)
    endif()
endforeach()
set_source_files_properties(targets.c PROPERTIES COMPILE_DEFINITIONS FUZZ_TARGETS=${targets})

if(NOT PADDOCK_FUZZ)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/empty)
    foreach(corpus empty missing)
        add_test(NAME fuzz_refuses_${corpus}_corpus COMMAND fuzz_replay wire ${corpus})
        set_tests_properties(fuzz_refuses_${corpus}_corpus PROPERTIES WILL_FAIL ON)
    endforeach()
endif()
