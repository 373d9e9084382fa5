# The program, and the man page and completions that are made from its tables of verbs.

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} api/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "^api/cli/(main\\.c|manual/)")
add_library(paddock_cli OBJECT ${cli_sources})
target_link_libraries(paddock_cli PUBLIC paddock_http)

add_executable(paddock api/cli/main.c)
target_link_libraries(paddock PRIVATE paddock_cli)

file(GLOB manual_sources CONFIGURE_DEPENDS api/cli/manual/*.c)
add_executable(paddock-manual ${manual_sources})
target_link_libraries(paddock-manual PRIVATE paddock_cli)

set(manual ${PROJECT_BINARY_DIR}/manual)
configure_file(api/cli/manual/paddock.1.in ${manual}/paddock.1.in @ONLY)

function(paddock_manual kind template name)
    add_custom_command(OUTPUT ${manual}/${name}
        COMMAND paddock-manual ${kind} ${template} ${manual}/${name}
        DEPENDS paddock-manual ${template} VERBATIM)
    target_sources(manual PRIVATE ${manual}/${name})
endfunction()

add_custom_target(manual ALL)
paddock_manual(man ${manual}/paddock.1.in paddock.1)
paddock_manual(bash ${PROJECT_SOURCE_DIR}/api/cli/manual/paddock.bash paddock.bash)
paddock_manual(zsh ${PROJECT_SOURCE_DIR}/api/cli/manual/paddock.zsh _paddock)
